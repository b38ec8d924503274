"""Reading training text, and noticing files that are not what training expects."""

import hashlib
import logging
import re
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.features import Vector
from moses_bridge.core.words import SEPARATOR, UNTOKENISED, Words, looks_raw
from moses_bridge.io.reading import ReadOptions, read_lines

log = logging.getLogger(__name__)

_SAMPLE_LINES = 10_000
_TWO_TEXTS = re.compile(r"\w \w.*\t.*\w \w")
_STRETCH_LINES, _LARGEST_SHIFT = 200, 10


class TrainingFile:
    """The sentences of a file, to be read once. It keeps what `check_sides` needs to know."""

    def __init__(self, path: StrPath, options: ReadOptions) -> None:
        self.path = path
        self.sample: list[str] = []
        self.digest = hashlib.sha256()
        self.lengths = array("I")
        self._options = options

    def __iter__(self) -> Iterator[Words]:
        return (words for _, words in self.lines())

    def lines(self) -> Iterator[tuple[str, Words]]:
        for number, line in read_lines(self.path, self._options):
            words = self._options.words(line, self.path, number)
            self.digest.update(f"{' '.join(words)}\n".encode("utf-8", "surrogatepass"))
            self.lengths.append(len(line))
            if words and len(self.sample) < _SAMPLE_LINES:
                self.sample.append(line.strip(" \t"))
            yield line, words

    def mostly_holds(self, text: str) -> bool:
        return 2 * sum(text in line for line in self.sample) > len(self.sample)

    def holds_two_texts(self) -> bool:
        """Whether every line has the same columns, and most have several words in two of them."""
        has_columns = len({line.count("\t") for line in self.sample}) == 1
        with_texts = (line for line in self.sample if "\t" in line and _TWO_TEXTS.search(line))
        return has_columns and 2 * len(list(with_texts)) > len(self.sample) > 5


def check_sides(sides: Sequence[TrainingFile], raw_cure: str | None) -> None:
    """Check a source and a target file, or one file alone, after they have been read.

    `raw_cure` ends the warning about untokenised text. It is None if such text is welcome.
    """
    if len(sides) == 2 and sides[0].sample and sides[0].digest.digest() == sides[1].digest.digest():
        _report_same_text(*sides)
    if len(sides) == 2:
        _refuse_shifted_lines(*sides)
    for side in sides:
        name = display_name(side.path)
        if side.holds_two_texts():
            cure = "Give only one of its columns, or give a file of pairs as --train."
            raise InputError("the lines hold two texts, divided by a tab", side.path, cure=cure)
        if side.mostly_holds("\t") and side.mostly_holds(" "):
            log.warning(
                f"{name}: most lines hold a tab, which is read as a space. If this is a TSV file, "
                "give only one of its columns."
            )
        if raw_cure and looks_raw(side.sample):
            log.warning(f"{name}: {UNTOKENISED} {raw_cure}")


def _refuse_shifted_lines(source: TrainingFile, target: TrainingFile) -> None:
    """Refuse files in which, over a tenth of the text, lengths agree only after a shift of lines.

    The lengths of sentences and their translations correlate closely (Gale and Church 1993).
    """
    stretches = len(source.lengths) // _STRETCH_LINES
    if not stretches:
        return
    sources, targets = (np.array(side.lengths, float) for side in (source, target))

    def standardised(lengths: Vector) -> Vector:
        rows = lengths[: stretches * _STRETCH_LINES].reshape(stretches, -1)
        return (rows - rows.mean(1, keepdims=True)) / (rows.std(1, keepdims=True) + 1e-6)

    shifts, reference = range(-_LARGEST_SHIFT, _LARGEST_SHIFT + 1), standardised(sources)
    correlations = np.array(  # [shifts, stretches]
        [(reference * standardised(np.roll(targets, -shift))).mean(1) for shift in shifts]
    )
    shifted = np.flatnonzero(
        correlations.max(0) > np.maximum(correlations[_LARGEST_SHIFT], 0) + 0.5
    )
    if 10 * len(shifted) > stretches:
        shift = shifts[correlations[:, shifted[0]].argmax()]
        place = f"{abs(shift)} line(s) {'earlier' if shift > 0 else 'later'}"
        cause = f"near here, the lines fit those of {display_name(source.path)} that are {place}"
        cure = "The files must correspond line by line. Look for a lost or an added line."
        raise InputError(cause, target.path, int(shifted[0]) * _STRETCH_LINES + 1, cure)


def _report_same_text(source: TrainingFile, target: TrainingFile) -> None:
    """Refuse a file that holds both languages. Other equal texts may be meant as a copying task."""
    cause = f"the target is the same text as the source, {display_name(source.path)}"
    for separator, name in (("\t", "a tab, as in a TSV file"), (f" {SEPARATOR} ", SEPARATOR)):
        if source.mostly_holds(separator):
            cure = "Put each language's column in a file of its own."
            raise InputError(f"{cause}, and most lines hold {name}", target.path, cure=cure)
    if str(source.path) == str(target.path):
        cure = "Give the translations. For a system that only copies, give a copy of the file."
        raise InputError("this file is both the source and the target", target.path, cure=cure)
    log.warning(f"{display_name(target.path)}: {cause}, so the system will only copy its input.")
