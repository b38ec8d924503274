"""Checkpoints, from which a training run resumes exactly, and the run's learning curve."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from torch import Tensor

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import read_lines
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.io.writing import write_lines
from phrase_scorer.models.storage import CHECKPOINT, load_tensors, save_tensors

CURVE = "learning-curve.tsv"
_FORMAT = "1"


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
    metadata = {"format": _FORMAT, "position": msgspec.json.encode(position).decode()}
    with work.making(CHECKPOINT) as file:
        save_tensors(tensors, file, metadata)


def load_checkpoint(folder: Path) -> tuple[dict[str, Tensor], Position]:
    tensors, metadata = load_tensors(folder / CHECKPOINT)
    if metadata.get("format") != _FORMAT:
        cause = f"the checkpoint has format {metadata.get('format')}, not {_FORMAT}"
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
