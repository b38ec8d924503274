"""The files of a model's folder, and whether its training has ended. This needs no torch."""

from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.work_folder import RECORD, checksum, read_record

MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
CHECKPOINT = "checkpoint.safetensors"
DICTIONARY = "dictionary.json"
SIDES = ("source", "target")
FILES = (
    MANIFEST,
    WEIGHTS,
    DICTIONARY,
    *(f"{side}.{suffix}" for side in SIDES for suffix in ("json", "spm")),
)


def model_files(folder: StrPath) -> list[Path]:
    return [Path(folder, name) for name in FILES if Path(folder, name).exists()]


def check_trained(folder: Path) -> None:
    """Refuse a model whose training has not ended, or whose weights are not those it ended with."""
    if not (folder / WEIGHTS).exists():
        cure = "If its training was interrupted, run that command again."
        raise InputError(f"the model has no {WEIGHTS}", folder, cure=cure)
    record = read_record(folder / RECORD)
    if not record or record.files is None:
        if (folder / CHECKPOINT).exists():
            cause = "the training of this model was interrupted, or is still running"
            raise InputError(cause, folder / CHECKPOINT, cure="Its command, given again, ends it.")
        return
    for name, checksums in (record.checksums or {}).items():
        is_binary = name == WEIGHTS or name.endswith(".spm")  # people may edit the others
        if is_binary and (folder / name).exists() and checksum(folder / name) not in checksums:
            cure = f"Restore it, or train again. If the change is yours, delete {folder / RECORD}."
            raise InputError("this file is damaged, or was changed", folder / name, cure=cure)
