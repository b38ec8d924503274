"""The training run that a model's folder holds: its checkpoint, and how it starts and resumes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace
from torch import Tensor

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import read_lines
from moses_bridge.io.replacing import check_finished_work, refusal
from moses_bridge.io.work_folder import (
    RECORD,
    WorkFolder,
    WorkRecord,
    locked_until_done,
    read_record,
)
from moses_bridge.io.writing import check_output_folder, write_lines
from phrase_scorer.models.description import ModelManifest, read_manifest
from phrase_scorer.models.model_folder import CHECKPOINT, FILES, MANIFEST, WEIGHTS
from phrase_scorer.models.recipes import Recipe
from phrase_scorer.models.storage import load_tensors, save_tensors
from phrase_scorer.pretrained import naming
from phrase_scorer.pretrained.copies import (
    ADAPTED_FILES,
    PretrainedManifest,
    read_pretrained_manifest,
)

CURVE = "learning-curve.tsv"
_CHECKPOINT_FORMAT = "1"

Manifest = ModelManifest | PretrainedManifest


class Point(msgspec.Struct):
    """One row of the learning curve. Losses are natural logs per predicted id."""

    update: int
    epoch: float
    seconds: float
    train_loss: float
    """The loss that the optimiser sees: with dropout, label smoothing and a sampled softmax."""
    dev_loss: float | None


class Position(msgspec.Struct):
    update: int = 0
    epoch: int = 0
    batch: int = 0
    seconds: float = 0.0
    words: int = 0  # the target ids in all updates so far
    recent_loss: float = 0.0
    recent_words: int = 0
    curve: list[Point] = []

    @property
    def best(self) -> Point | None:
        """The first point with the lowest dev loss; without a dev set, the last point."""
        if self.curve and self.curve[-1].dev_loss is None:
            return self.curve[-1]
        return min(self.curve, key=lambda point: point.dev_loss or 0.0, default=None)


def save_checkpoint(work: WorkFolder, tensors: Mapping[str, Tensor], position: Position) -> None:
    metadata = {"format": _CHECKPOINT_FORMAT, "position": msgspec.json.encode(position).decode()}
    with work.making(CHECKPOINT) as file:
        save_tensors(tensors, file, metadata)


def load_checkpoint(folder: Path) -> tuple[dict[str, Tensor], Position]:
    tensors, metadata = load_tensors(folder / CHECKPOINT)
    if metadata.get("format") != _CHECKPOINT_FORMAT:
        cause = f"the checkpoint has format {metadata.get('format')}, not {_CHECKPOINT_FORMAT}"
        raise InputError(cause, folder / CHECKPOINT, cure="Upgrade phrase-scorer.")
    return tensors, msgspec.json.decode(metadata["position"], type=Position)


def write_curve(folder: Path, curve: list[Point]) -> None:
    rows = (
        f"{point.update}\t{point.epoch:.2f}\t{point.seconds:.1f}\t{point.train_loss:.5f}\t"
        + ("" if point.dev_loss is None else f"{point.dev_loss:.5f}")
        for point in curve
    )
    write_lines(folder / CURVE, ["\t".join(Point.__struct_fields__), *rows])


def read_curve(folder: Path) -> list[Point]:
    _, *rows = (line.split("\t") for _, line in read_lines(folder / CURVE))
    return [
        Point(int(update), float(epoch), float(seconds), float(loss), float(dev) if dev else None)
        for update, epoch, seconds, loss, dev in rows
    ]


def manifest_name(folder: Path) -> str:
    return naming.MANIFEST if naming.is_pretrained(folder) else MANIFEST


def holds_model(folder: Path) -> bool:
    return (folder / manifest_name(folder)).exists()


def _stored_manifest(folder: Path) -> Manifest:
    return (read_pretrained_manifest if naming.is_pretrained(folder) else read_manifest)(folder)


def _own_files(folder: Path) -> tuple[str, ...]:
    """In the order of deletion: the manifest, which marks the folder as a model's, goes last."""
    return CHECKPOINT, CURVE, *reversed(ADAPTED_FILES if naming.is_pretrained(folder) else FILES)


def with_fingerprint(
    manifest: ModelManifest,
    fingerprint_of: Callable[[object], str],
    folders: Iterable[Path],
    other_recipes: Sequence[Recipe] = (),
) -> ModelManifest:
    """The manifest with its fingerprint. `fingerprint_of` hashes a recipe with the run's data.

    If a folder holds this run under another spelling of its recipe, or by one of `other_recipes`,
    the run keeps that recipe and fingerprint.
    """
    for folder in folders:
        with suppress(InputError):  # no model is there
            stored = read_manifest(folder)
            spelling = stored.fingerprinted_recipe
            if stored.recipe in (manifest.recipe, *other_recipes):
                kept = replace(manifest, recipe=stored.recipe, fingerprinted_recipe=spelling)
                kept = replace(kept, fingerprint=fingerprint_of(spelling or stored.recipe))
                if holds_run(folder, kept):
                    return kept
    return replace(manifest, fingerprint=fingerprint_of(manifest.recipe))


def check_model_folder(folder: Path, manifest: Manifest, overwrite: bool) -> None:
    """Refuse to train in a folder that holds anything but this run's own, unchanged files."""
    check_output_folder(folder, "a model", manifest_name(folder))
    if holds_model(folder) and not overwrite:
        check_finished_work(folder, read_record(folder / RECORD))
        if not holds_run(folder, manifest):
            _stored_manifest(folder)  # says so if it is damaged, or of a later release
            raise refusal(folder, "this folder holds a model of other data or settings")


def holds_run(folder: Path, manifest: Manifest) -> bool:
    """Whether the folder holds this run. An unfinished one may resume with another time limit."""
    if not holds_model(folder):
        return False
    try:
        stored = _stored_manifest(folder)
    except InputError:  # if the record shows that this run wrote it, it will be written again
        return WorkFolder(folder, manifest.fingerprint).resumes
    same_limit = stored.max_minutes == manifest.max_minutes or not has_ended(folder)
    return stored.fingerprint == manifest.fingerprint and same_limit


def has_ended(folder: Path) -> bool:
    """Whether training ran to its end, which leaves a learning curve but no checkpoint."""
    return (folder / CURVE).exists() and not (folder / CHECKPOINT).exists()


def is_trained(folder: Path, manifest: Manifest) -> bool:
    """Whether the folder holds the undamaged result of this run."""
    return _has_result(folder, manifest) and not (folder / CHECKPOINT).exists()


def _has_result(folder: Path, manifest: Manifest) -> bool:
    return holds_run(folder, manifest) and _work_in(folder, manifest).has_finished()


def train_in_place(folder: Path, manifest: Manifest, fit: Callable[[WorkFolder], None]) -> None:
    """Call `fit` unless the folder already holds its result. The caller holds the lock."""
    if not _has_result(folder, manifest):
        work = _work_in(folder, manifest)
        (work.begin if holds_run(folder, manifest) else work.restart)(_own_files(folder))
        fit(work)
        results = (folder / name for name in _own_files(folder) if name != CHECKPOINT)
        work.finish(filter(Path.exists, results))
    (folder / CHECKPOINT).unlink(missing_ok=True)


def run_aside(aside: Path) -> Path:
    return aside / "model"


def train_aside(
    folder: Path, manifest: Manifest, fit: Callable[[WorkFolder], None], aside: Path
) -> None:
    """Train under `aside`, so that a model in `folder` stays until the new one is complete."""
    with locked_until_done(aside, folder):
        train_in_place(new := run_aside(aside), manifest, fit)
        names = [name for name in (RECORD, *reversed(_own_files(new))) if (new / name).exists()]
        outdated = [folder / n for n in _own_files(folder) if n == WEIGHTS or n not in names]
        folder.mkdir(exist_ok=True)
        _work_in(new, manifest).publish({n: folder / n for n in names}, outdated)


def discard_aside(aside: Path) -> None:
    """Delete what `train_aside` left if it was killed after publishing. Unfinished runs stay."""
    if aside.exists() and not (run_aside(aside) / CHECKPOINT).exists():
        with suppress(InputError), locked_until_done(aside, aside):
            pass


def _work_in(folder: Path, manifest: Manifest) -> WorkFolder:
    earlier = WorkRecord(manifest.fingerprint, [WEIGHTS] if has_ended(folder) else None)
    return WorkFolder(folder, manifest.fingerprint, earlier)
