"""Reading the two sides of a training text, and noticing those that are not what they should be."""

import logging
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import numpy as np

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.features import Vector
from moses_bridge.core.words import SEPARATOR, UNTOKENISED, looks_raw
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.io.reading import ReadOptions, read_lines

log = logging.getLogger(__name__)

_SAMPLE_LINES = 10_000
_TWO_TEXTS = re.compile(r"\w \w.*\t.*\w \w")
_STRETCH_LINES, _LARGEST_SHIFT = 200, 10


class _Side:
    """What the checks need to know of a side: its first lines, and the lengths of all."""

    def __init__(self, path: StrPath) -> None:
        self.path = path
        self.sample: list[str] = []
        self.lengths = array("I")

    def add(self, line: str) -> None:
        self.lengths.append(len(line))
        if line and len(self.sample) < _SAMPLE_LINES:
            self.sample.append(line)

    def read(self, options: ReadOptions) -> Iterator[str]:
        for number, line in read_lines(self.path, options):
            if len(line) > options.max_words:  # a shorter line cannot have too many words
                options.words(line, self.path, number)
            self.add(line := line.strip(" \t"))
            yield line

    def mostly_holds(self, text: str) -> bool:
        return 2 * sum(text in line for line in self.sample) > len(self.sample)

    def holds_two_texts(self) -> bool:
        """Whether every line has the same columns, and most have several words in two of them."""
        has_columns = len({line.count("\t") for line in self.sample}) == 1
        with_texts = (line for line in self.sample if "\t" in line and _TWO_TEXTS.search(line))
        return has_columns and 2 * len(list(with_texts)) > len(self.sample) > 5


def read_sides(
    source: StrPath | None, target: StrPath, options: ReadOptions, is_tokenised: bool = True
) -> Iterator[tuple[str, str]]:
    """Yield the lines of two files, and then check them. Without `source`, the sources are empty.

    Silent `options` are for a text that has been checked before.
    """
    sides = [_Side(path) for path in (source, target) if path]
    sources: Iterable[str] = sides[0].read(options) if source else ()
    yield from zip_longest(sources, sides[-1].read(options), fillvalue="")
    check_parallel([side.path for side in sides], [side.lengths for side in sides])
    if options.warn:
        _check(sides, is_tokenised)


def check_pairs(pairs: PairList, side_files: Sequence[StrPath], is_tokenised: bool) -> None:
    """Check pairs in memory. `side_files` is empty unless they come from two files."""
    names = side_files or [f"{display_name(pairs.name)} ({side})" for side in ("source", "target")]
    source, target = map(_Side, names)
    for pair in pairs.pairs:
        source.add(pair.source)
        target.add(pair.target)
    _check([source, target], is_tokenised)


def _check(sides: Sequence[_Side], is_tokenised: bool) -> None:
    if len(sides) == 2:
        source, target = sides
        if source.sample and source.sample == target.sample and source.lengths == target.lengths:
            _report_same_text(source, target)
        _refuse_shifted_lines(source, target)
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
        if is_tokenised and looks_raw(side.sample):
            log.warning(f"{name}: {UNTOKENISED} For raw text, give --raw.")


def _refuse_shifted_lines(source: _Side, target: _Side) -> None:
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


def _report_same_text(source: _Side, target: _Side) -> None:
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
