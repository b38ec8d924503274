"""Starting, resuming and replacing the training run that a model's folder holds."""

from collections.abc import Callable
from pathlib import Path

from moses_bridge.io.work_folder import RECORD, WorkFolder, WorkRecord, locked_until_done
from phrase_scorer.models.storage import (
    FILES,
    MANIFEST,
    WEIGHTS,
    ModelManifest,
    model_files,
    read_manifest,
)
from phrase_scorer.training.checkpoint import CHECKPOINT, CURVE

# In the order of deletion: the manifest, which marks the folder as a model's, goes last.
_OWN_FILES = (CHECKPOINT, CURVE, *reversed(FILES))


def foreign_files(folder: Path) -> list[str]:
    return [file.name for file in folder.glob("[!.]*") if file.name not in _OWN_FILES]


def holds_run(folder: Path, manifest: ModelManifest) -> bool:
    """Whether the folder holds this run. An unfinished one may resume with another time limit."""
    if not (folder / MANIFEST).exists():
        return False
    stored = read_manifest(folder)
    same_limit = stored.max_minutes == manifest.max_minutes or not has_ended(folder)
    return stored.fingerprint == manifest.fingerprint and same_limit


def has_ended(folder: Path) -> bool:
    """Whether training ran to its end, which leaves a learning curve but no checkpoint."""
    return (folder / CURVE).exists() and not (folder / CHECKPOINT).exists()


def is_trained(folder: Path, manifest: ModelManifest) -> bool:
    """Whether the folder holds the undamaged result of this run."""
    return holds_run(folder, manifest) and _work_in(folder, manifest).has_finished()


def train_in_place(
    folder: Path, manifest: ModelManifest, fit: Callable[[WorkFolder], None]
) -> None:
    """Call `fit` unless the folder already holds its result. The caller holds the lock."""
    if not is_trained(folder, manifest):
        work = _work_in(folder, manifest)
        (work.begin if holds_run(folder, manifest) else work.restart)(_OWN_FILES)
        fit(work)
        work.finish([*model_files(folder), folder / CURVE])
        work.discard(CHECKPOINT)


def train_aside(
    folder: Path, manifest: ModelManifest, fit: Callable[[WorkFolder], None], aside: Path
) -> None:
    """Train under `aside`, so that a model in `folder` stays until the new one is complete."""
    with locked_until_done(aside, folder):
        train_in_place(aside / "model", manifest, fit)
        names = [n for n in (RECORD, *reversed(_OWN_FILES)) if (aside / "model" / n).exists()]
        outdated = [folder / name for name in _OWN_FILES if name == WEIGHTS or name not in names]
        folder.mkdir(exist_ok=True)
        _work_in(aside / "model", manifest).publish({n: folder / n for n in names}, outdated)


def _work_in(folder: Path, manifest: ModelManifest) -> WorkFolder:
    earlier = WorkRecord(manifest.fingerprint, [WEIGHTS] if has_ended(folder) else None)
    return WorkFolder(folder, manifest.fingerprint, earlier)
