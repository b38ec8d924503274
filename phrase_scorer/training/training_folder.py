"""Training into a model folder: starting, resuming, or finding the work already done."""

from pathlib import Path

from moses_bridge.core.errors import InputError
from moses_bridge.io.work_folder import LOCK
from phrase_scorer.models.storage import FILES, MANIFEST, ModelManifest, read_manifest
from phrase_scorer.training.checkpoint import CHECKPOINT, CURVE

# In the order of deletion: the manifest, which marks the folder as ours, goes last.
_OWN_FILES = (CHECKPOINT, CURVE, *reversed(FILES))


def check_model_folder(folder: Path) -> None:
    """Refuse a place for a model where writing one could destroy something else."""
    if folder == Path("-"):
        raise InputError("a model is a folder, so it cannot go to standard output")
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file, and a model is a folder", folder)
    visible = (file.name for file in folder.glob("*") if not file.name.startswith("."))
    if not (folder / MANIFEST).exists() and next(visible, None):
        cause = "this folder holds files but no model"
        raise InputError(cause, folder, cure="Give a new or empty folder.")


def foreign_files(folder: Path) -> list[str]:
    return [file.name for file in folder.glob("*") if file.name not in (*_OWN_FILES, LOCK)]


def is_finished(folder: Path) -> bool:
    """A run keeps its checkpoint from before its first validation until its end."""
    return (folder / CURVE).exists() and not (folder / CHECKPOINT).exists()


def holds_same_run(folder: Path, manifest: ModelManifest) -> bool:
    """Whether the folder holds this run, whole or in part. An unfinished one may be recapped."""
    if not (folder / MANIFEST).exists():
        return False
    stored = read_manifest(folder)
    same_cap = stored.max_minutes == manifest.max_minutes or not is_finished(folder)
    return stored.fingerprint == manifest.fingerprint and same_cap


def clear(folder: Path) -> None:
    for name in _OWN_FILES:
        (folder / name).unlink(missing_ok=True)
