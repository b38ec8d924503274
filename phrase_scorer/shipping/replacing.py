"""Moving a new export into its folder, in place of an earlier one and of nothing else."""

from contextlib import suppress
from pathlib import Path

from moses_bridge.core.errors import InputError
from moses_bridge.io.indexing import is_index
from moses_bridge.io.json_files import read_json, write_json
from moses_bridge.io.work_folder import WorkFolder, partial_folder, visible_files
from moses_bridge.io.writing import check_output_folder
from phrase_scorer.shipping.export_folder import CARD, MANIFEST, listed_files


def check_export_folder(folder: Path) -> None:
    was_interrupted = _journal(folder).exists()
    check_output_folder(folder, "an export", "" if was_interrupted else MANIFEST)
    if (folder / MANIFEST).exists() and not was_interrupted:
        try:
            listed_files(folder)
        except InputError:
            cause = "this is damaged, or not from an export that this release can replace"
            raise InputError(cause, folder / MANIFEST, cure="Give a new or empty folder.") from None


def publish_export(work: WorkFolder, folder: Path) -> None:
    """The old manifest goes first and the new one comes last, so a mixture is never loaded."""
    names = [file.relative_to(work.path).as_posix() for file in visible_files(work.path)]
    names.sort(key=MANIFEST.__eq__)
    owned = _owned(folder)
    for name in names:
        if name not in owned and (folder / name).exists():
            cause = "the export would replace this file, which is not part of an earlier one"
            raise InputError(cause, folder / name, cure="Move it away, or give another folder.")
    write_json(_journal(folder), sorted({*owned, *names}))
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    outdated = [folder / name for name in (MANIFEST, *owned.difference(names))]
    work.publish({name: folder / name for name in names}, outdated)
    for emptied in {file.parent for file in outdated} - {folder}:
        with suppress(OSError):
            emptied.rmdir()


def _journal(folder: Path) -> Path:
    """Names an export's files while its folder has no manifest, in case the run is killed."""
    return partial_folder(folder) / "files.json"


def _owned(folder: Path) -> set[str]:
    names = {MANIFEST}
    with suppress(InputError):
        names.update(read_json(_journal(folder), list[str]))
    with suppress(InputError):
        listed = listed_files(folder)
        names.update([CARD], listed, (file.name for file in folder.iterdir() if is_index(file)))
    return names
