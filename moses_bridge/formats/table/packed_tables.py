"""Looking phrases up in tables that `table_packing` has turned into arrays.

A phrase is known by its 64-bit hash alone, as in KenLM's and Moses's own probing tables.
"""

import math
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import USE_MOSES, InputError, StrPath
from moses_bridge.core.features import LARGEST_NUMBER
from moses_bridge.core.hashing import CODEC, Hashes
from moses_bridge.core.ragged import Integers, Mask, Reals, spread
from moses_bridge.core.words import Pair, Words
from moses_bridge.formats.alignment import Link, parse_links
from moses_bridge.formats.table.phrase_table import LOG_FLOOR, refuse_unusable_scores
from moses_bridge.io.index_files import Packed

HAS_SPARSE_FEATURES = math.nan  # stored in place of such a line's scores


def floored_logs(probabilities: Reals) -> NDArray[np.float64]:
    """Natural logs as Moses takes them when it loads a table."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(probabilities.astype(np.float32), dtype=np.float64)
    return np.fmin(np.fmax(logs, LOG_FLOOR), -LOG_FLOOR)


def pair_keys(sources: Hashes, targets: Hashes | None) -> Hashes:
    """The 16 high bits are the source's, so that its pairs lie close together when sorted."""
    if targets is None:
        return sources
    return sources ^ (targets.view(np.uint64) >> np.uint64(16)).view(np.int64)


class _StringList:
    def __init__(self, packed: Packed, name: str) -> None:
        self._packed = packed
        self._text = packed.array(f"{name} text", np.uint8).data
        self._bounds = packed.array(f"{name} bounds", np.int64)
        packed.check(len(self._bounds) > 0)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def take(self, numbers: Integers) -> list[str]:
        self._packed.check(numbers.max(initial=0) < len(self) or not len(numbers))
        starts, stops = self._bounds[numbers].tolist(), self._bounds[1:][numbers].tolist()
        try:
            return [
                str(self._text[start:stop], *CODEC)
                for start, stop in zip(starts, stops, strict=True)
            ]
        except UnicodeDecodeError:
            raise self._packed.damage() from None


class PackedPhrases:
    """A phrase table. A row is one of its entries, and a run is adjacent rows of one source."""

    def __init__(self, packed: Packed, path: StrPath) -> None:
        self.path, self._packed = path, packed
        shape = packed.array("shape", np.int64, 3)
        packed.check(shape.min() >= 0)
        self.columns, self.longest_source, self._longest_target = shape.tolist()
        self._lines = packed.array("lines", np.uint32)
        rows = len(self._lines)
        self._keys = packed.array("keys", np.int64)
        self._runs = packed.array("runs", np.uint32, 2 * len(self._keys)).reshape(-1, 2)
        self._scores = packed.array("scores", np.float32, rows * self.columns).reshape(rows, -1)
        self._bounds = packed.array("bounds", np.int64, rows + 1)
        self._words = packed.array("words", np.uint32)
        self._alignments = packed.array("alignments", np.uint32, rows)
        self.vocabulary = _StringList(packed, "word")
        self._alignment_texts = _StringList(packed, "alignment")
        self.release = partial(packed.release_after, "keys")

    def holds(self, sources: Hashes) -> Mask:
        return self._keys.take(self._keys.searchsorted(sources), mode="clip") == sources

    def rows(self, source: int) -> Integers:
        """The entries for a source phrase, in the order of the text."""
        first, stop = self._keys.searchsorted(source), self._keys.searchsorted(source, "right")
        runs, left = [], len(self._lines)
        for start, end in self._runs[first:stop].tolist():
            left -= end - start
            self._packed.check(start < end <= len(self._lines) and left >= 0)
            runs.append(np.arange(start, end))
        self._packed.check(bool(runs))
        return runs[0] if len(runs) == 1 else np.concatenate(runs)

    def log_scores(self, rows: Integers) -> NDArray[np.float64]:
        scores = self._scores.take(rows, axis=0)
        if not (scores.min(initial=0) >= 0 and scores.max(initial=0) <= LARGEST_NUMBER):
            for row, values in zip(rows.tolist(), scores.tolist(), strict=True):
                self._refuse_unusable(values, int(self._lines[row]))
        return floored_logs(scores)

    def _refuse_unusable(self, scores: list[float], line: int) -> None:
        if any(map(math.isnan, scores)):
            cause = "the built-in decoder does not support sparse features"
            raise InputError(cause, self.path, line, USE_MOSES)
        refuse_unusable_scores(scores, self.path, line)

    def target_words(self, rows: Integers) -> tuple[Integers, Integers]:
        """The rows' target words end to end, as numbers in `vocabulary`, and their bounds."""
        starts, stops = self._bounds[rows], self._bounds[1:][rows]
        is_sound = (starts >= 0) & (starts <= stops) & (stops <= len(self._words))
        self._packed.check((is_sound & (stops - starts <= self._longest_target)).all())
        places, bounds = spread(starts, stops)
        words = self._words[places].astype(np.int64)
        self._packed.check(words.max(initial=-1) < len(self.vocabulary))
        return words, bounds

    def targets(self, rows: Integers) -> list[Words]:
        numbers, bounds = self.target_words(rows)
        words = self.vocabulary.take(numbers)
        return [tuple(words[start:stop]) for start, stop in pairwise(bounds.tolist())]

    def links(self, row: int, pair: Pair) -> list[Link]:
        [text] = self._alignment_texts.take(self._alignments[row : row + 1])
        return parse_links(text.removesuffix("\r"), pair, self.path, int(self._lines[row]))


class PackedReordering:
    """A lexicalised reordering table. Of several lines for one pair, the last counts."""

    def __init__(self, packed: Packed, columns: int) -> None:
        self._packed = packed
        self._keys = packed.array("keys", np.int64)
        rows = len(self._keys)
        self._rows = packed.array("rows", np.uint32, rows)
        self._scores = packed.array("scores", np.float32, rows * columns).reshape(rows, columns)
        self.release = partial(packed.release_after, "keys")

    def find(self, keys: Hashes) -> tuple[Mask, NDArray[np.float64]]:
        """Which of the `pair_keys` are in the table, and the log scores of those."""
        places = self._keys.searchsorted(keys, "right") - 1
        is_listed = self._keys[places] == keys
        rows = self._rows[places[is_listed]]
        self._packed.check(rows.max(initial=0) < len(self._scores))
        return is_listed, floored_logs(self._scores.take(rows, axis=0))
