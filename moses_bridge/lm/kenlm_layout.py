"""Where everything lies in a model that KenLM's `build_binary` wrote (Heafield 2011).

After the header come the vocabulary's hashes, a table for each order, and the words as text. The
header gives only counts and settings, from which every size follows. A probing model has a hash
table for each order. A trie's entries are sorted, and point to those that are one word longer to
the left; it may store scores as numbers of bins, and the pointers' high bits in an array.
"""

import math
import mmap
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.streams import is_stream
from moses_bridge.lm.arpa import KENLM_MARK

_MAGIC = b"mmap lm http://kheafield.com/code format version 5\n"
_TEST_VALUES = struct.pack("<56s3f3IQ", _MAGIC, 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
_SETTINGS = "<B3xfI?3xI"  # order, buckets per entry, kind, has words, version of the kind
_PROBING, _REST_PROBING, _TRIE, _QUANTISED, _COMPRESSED, _QUANTISED_COMPRESSED = range(6)
_REBUILD = "Copy it again, or rebuild it with build_binary."


class KenlmLevel(NamedTuple):
    """The table of one order. Places count bits: `_at` from an entry's start, others the file's."""

    start: int
    size: int  # the number of entries, or of buckets
    width: int
    key_bits: int = 0  # an entry begins with its first word, or with a hash of all its words
    prob_at: int = 0
    prob_bits: int = 31  # a float without its sign
    prob_bins: int = 0  # the floats that a quantised score chooses from
    backoff_at: int = 0
    backoff_bits: int = 0
    backoff_bins: int = 0
    next_at: int = 0
    next_bits: int = 0
    highs: int = 0  # for each value of a pointer's high bits, the first entry that has it
    high_count: int = 0


def is_kenlm_binary(path: StrPath) -> bool:
    if is_stream(path) or not Path(path).is_file():
        return False
    try:
        with Path(path).open("rb") as file:
            return file.read(len(KENLM_MARK)) == KENLM_MARK.encode()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None


class KenlmLayout:
    """A mapped model whose tables all lie inside the file. What they hold is not checked."""

    def __init__(self, path: StrPath) -> None:
        self._path = path
        with Path(path).open("rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._at = 0
        self._check_version()
        order, ratio, kind, self.has_words, version = self._read(_SETTINGS)
        counts = self._read(f"<{order}Q")
        self._skip(-self._at % 8)
        self.is_trie, self.has_rest_costs = kind >= _TRIE, kind == _REST_PROBING
        self._expect(kind <= _QUANTISED_COMPRESSED and version == self.is_trie, "kind of model")
        self._expect(order >= 2 and 0 < counts[0] < 2**31 - 1, "order or number of words")
        self._expect(max(counts) <= 8 * len(self.data), "number of n-grams")
        self.levels = self._trie(counts, kind) if self.is_trie else self._probing(counts, ratio)
        self._expect(self.word_count <= counts[0] + 1, "number of words")
        if self.has_words:
            text = np.frombuffer(self.data, np.uint8, offset=self._at)
            is_whole = len(text) - np.count_nonzero(text) == self.word_count
            if text[:6].tobytes() != b"<unk>\0" or not is_whole:
                raise self._error("its list of words is incomplete or out of place")

    def _check_version(self) -> None:
        first_line = self.data[: len(_MAGIC) + 8].partition(b"\n")[0].decode("latin-1")
        if first_line.endswith("incomplete"):
            raise self._error("build_binary did not finish it")
        if self.data[: len(_MAGIC)] != _MAGIC:
            raise self._error(f"it has {first_line.partition('code ')[2]!r}, not format version 5")
        if self._read(f"{len(_TEST_VALUES)}s") != (_TEST_VALUES,):
            raise self._error("it is damaged, or from a big-endian or an old 32-bit machine")

    def _probing(self, counts: tuple[int, ...], ratio: float) -> list[KenlmLevel]:
        def table(count: int, width: int, backoff_bits: int = 0) -> KenlmLevel:
            buckets = max(count + 1, int(np.float32(ratio) * np.float32(count)))
            start = self._skip(buckets * width // 8)
            return KenlmLevel(
                start, buckets, width, 64, 64, backoff_at=96, backoff_bits=backoff_bits
            )

        self._expect(math.isfinite(ratio) and 1 <= ratio < 1e6, "size of the hash tables")
        version, self.word_count = self._read("<II")
        self._expect(version == 0, "kind of vocabulary")
        self.vocabulary = table(counts[0], 96)
        width = 96 if self.has_rest_costs else 64  # a rest cost follows the back-off weight
        start = self._skip((counts[0] + 1) * width // 8)
        return [
            KenlmLevel(start, counts[0] + 1, width, backoff_at=32, backoff_bits=32),
            *(table(count, 64 + width, 32) for count in counts[1:-1]),
            table(counts[-1], 96),
        ]

    def _trie(self, counts: tuple[int, ...], kind: int) -> list[KenlmLevel]:
        (hashes,) = self._read("<Q")
        self._expect(hashes <= counts[0], "number of words")
        self.vocabulary = KenlmLevel(self._skip(8 * counts[0]), hashes, 64)
        self.word_count = hashes + 1
        scores = self._score_fields(len(counts), kind in (_QUANTISED, _QUANTISED_COMPRESSED))
        start = self._skip(16 * (counts[0] + 2))
        levels = [
            KenlmLevel(
                start, counts[0], 128, backoff_at=32, backoff_bits=32, next_at=64, next_bits=57
            )
        ]
        for order, level in enumerate(scores, 2):
            key_bits, size = counts[0].bit_length(), counts[order - 1]
            level = level._replace(
                size=size,
                key_bits=key_bits,
                prob_at=key_bits + level.prob_at,
                backoff_at=key_bits + level.backoff_at,
                next_at=key_bits + level.prob_bits + level.backoff_bits,
            )
            if order < len(counts):
                level = self._with_pointers(level, counts[order], kind >= _COMPRESSED)
            width = level.next_at + level.next_bits
            start = self._skip(((size + 1) * width + 7) // 8 + 8)
            levels.append(level._replace(start=start, width=width))
        return levels

    def _score_fields(self, order: int, is_quantised: bool) -> list[KenlmLevel]:
        """For the orders from 2 on, how the scores lie after an entry's word."""
        empty = KenlmLevel(0, 0, 0)
        if not is_quantised:
            return [*[empty._replace(backoff_at=31, backoff_bits=32)] * (order - 2), empty]
        version, prob_bits, backoff_bits = self._read("3B5x")
        self._expect(version == 2 and 0 < prob_bits <= 25 and 0 < backoff_bits <= 25, "quantising")
        levels = []
        for length in range(2, order + 1):
            level = empty._replace(prob_bits=prob_bits, prob_bins=self._skip(4 << prob_bits))
            if length < order:
                level = level._replace(prob_at=backoff_bits, backoff_bits=backoff_bits)
                level = level._replace(backoff_bins=self._skip(4 << backoff_bits))
            levels.append(level)
        return levels

    def _with_pointers(self, level: KenlmLevel, largest: int, is_compressed: bool) -> KenlmLevel:
        bits = largest.bit_length()
        if not is_compressed:
            return level._replace(next_bits=bits)
        version, most = self._read("2B")
        self._expect(version == 0, "kind of compression")
        moved = min(  # KenLM moves as many bits into the array as save the most space
            range(min(bits, most) + 1),
            key=lambda count: (largest >> (bits - count)) * 64 - (level.size + 1) * count,
        )
        header, count = self._at - 2, (largest >> (bits - moved)) + 1
        self._skip(8 * (count + 1) + 7 - 2)  # 8 bytes of header, and 7 that allow for alignment
        highs = 8 * (header + -header % 8 + 8)
        return level._replace(next_bits=bits - moved, highs=highs, high_count=count)

    def _skip(self, size: int) -> int:
        """Pass over some bytes, and return the bit at which they begin."""
        start, self._at = self._at, self._at + size
        if self._at > len(self.data):
            raise self._error(f"it has {len(self.data):,} bytes, but needs at least {self._at:,}")
        return 8 * start

    def _read(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.data, self._skip(struct.calcsize(layout)) // 8)

    def _expect(self, is_sound: bool, what: str) -> None:
        if not is_sound:
            raise self._error(f"its {what} is not one that KenLM writes")

    def _error(self, why: str) -> InputError:
        return InputError(f"this KenLM binary cannot be read: {why}", self._path, cure=_REBUILD)
