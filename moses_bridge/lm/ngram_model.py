"""An n-gram model as the decoder and the scorer see it, whichever way it is stored."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import (
    Record,
    Records,
    array_at,
    as_int64,
    call_at,
    callback,
    entry_point,
    inlined,
    record,
)
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.hashing import byte_hashes, word_hashes
from moses_bridge.core.ragged import Integers, Reals
from moses_bridge.io.index_files import Packed
from moses_bridge.lm.arpa import BEGIN, END, IMPOSSIBLE, LN_10, UNKNOWN
from moses_bridge.lm.automaton import ARC, STATE, Automaton, advance
from moses_bridge.lm.kenlm_layout import KenlmLayout
from moses_bridge.lm.kenlm_tables import (
    LEVEL,
    KenlmTables,
    add_rest_costs,
    advance_state,
    find_words,
)

# What compiled code knows of a model: its `_advance_...` function, and the addresses and lengths of
# the two arrays of its `Automaton` or its `KenlmTables`.
HANDLE = record(advance=np.int64, arrays=(np.int64, 4), state_size=np.int64, is_automaton=np.int64)


@inlined
def advance_over(model: Record, state: Integers, words: Integers) -> float:
    """ln p(words | state). The state is changed to the one after them; zeros are no context."""
    places = as_int64(state.ctypes.data), as_int64(words.ctypes.data), len(words)
    total = call_at(model.advance, (as_int64(model.arrays.ctypes.data), *places))
    return total if abs(total) < np.inf else IMPOSSIBLE * LN_10


def _advance_automaton(arrays_at: int, state_at: int, words_at: int, count: int) -> float:
    at, state = array_at(arrays_at, 4, np.int64), array_at(state_at, 1, np.int64)
    model = Automaton(array_at(at[0], at[1], ARC), array_at(at[2], at[3], STATE))
    total = 0.0
    for word in array_at(words_at, count, np.int64):
        log_prob, state[0] = advance(model, state[0], word)
        total += log_prob
    return total


def _advance_binary(arrays_at: int, state_at: int, words_at: int, count: int) -> float:
    at = array_at(arrays_at, 4, np.int64)
    model = KenlmTables(array_at(at[0], at[1], np.int64), array_at(at[2], at[3], LEVEL))
    state = array_at(state_at, len(model.levels) - 1, np.int64)
    total = 0.0
    for word in array_at(words_at, count, np.int64):
        total += advance_state(model, state, word)
    return total


@entry_point
def _score_runs(
    model: Records,
    start: Integers,
    state: Integers,
    words: Integers,
    bounds: Integers,
    scores: Reals,
) -> None:
    for run in range(len(scores)):
        for slot in range(len(state)):
            state[slot] = start[slot]
        scores[run] = advance_over(model[0], state, words[bounds[run] : bounds[run + 1]])


class NgramModel(ABC):
    """Scores are natural logs. Threads may share a model, and `handle` is valid while it lives."""

    def __init__(self, arrays: Automaton | KenlmTables, state_size: int) -> None:
        self._arrays = arrays
        places = [number for array in arrays for number in (array.ctypes.data, len(array))]
        is_automaton = isinstance(arrays, Automaton)
        self._advance = callback(_advance_automaton if is_automaton else _advance_binary)
        self.handle = np.array([(self._advance.address, places, state_size, is_automaton)], HANDLE)
        self.unknown_word, begin = self.ids([UNKNOWN, BEGIN]).tolist()
        self._no_context, self.begin_state = np.zeros((2, state_size), np.int64)
        words, bounds = np.array([begin], np.int64), np.arange(2, dtype=np.int64)
        _score_runs(self.handle, self._no_context, self.begin_state, words, bounds, np.empty(1))

    @abstractmethod
    def ids(self, words: Iterable[str]) -> NDArray[np.int64]:
        """The model's numbers for words. Those that it lacks get the number of `<unk>`."""

    def __contains__(self, word: str) -> bool:
        return bool(self.ids([word])[0] != self.unknown_word)

    def score(self, words: Iterable[str]) -> float:
        """ln p(words </s> | <s>), with unknown words scored as `<unk>`."""
        return float(self.score_all([list(words)])[0])

    def score_all(self, sentences: Sequence[Sequence[str]]) -> NDArray[np.float64]:
        text = EncodedText.of([(*words, END) for words in sentences])
        return self.score_sentences(self.ids(text.words)[text.ids.values], text.ids.starts)

    def score_sentences(self, ids: Integers, bounds: Integers) -> NDArray[np.float64]:
        """The score of each `ids[bounds[i]:bounds[i + 1]]` after `<s>`."""
        return self._scores(self.begin_state, ids, bounds)

    def estimate_phrases(self, ids: Integers, bounds: Integers) -> NDArray[np.float64]:
        """The score of each `ids[bounds[i]:bounds[i + 1]]` when what precedes it is unknown."""
        return self._scores(self._no_context, ids, bounds)

    def _scores(self, start: Integers, ids: Integers, bounds: Integers) -> NDArray[np.float64]:
        scores = np.empty(len(bounds) - 1)
        ids = np.ascontiguousarray(ids, np.int64)  # compiled code reads them by their address
        _score_runs(self.handle, start, start.copy(), ids, bounds, scores)
        return scores


class ArpaModel(NgramModel):
    """The automaton that `arpa_packing` made of an ARPA file."""

    def __init__(self, packed: Packed) -> None:
        self._vocabulary = packed.array("vocabulary", np.int64)
        automaton = Automaton(packed.array("arcs", ARC), packed.array("states", STATE))
        packed.check(len(self._vocabulary) > 0 and 0 < len(automaton.arcs) <= 2**31)
        self._unknown = self._vocabulary.searchsorted(word_hashes([UNKNOWN]))
        super().__init__(automaton, 1)

    def ids(self, words: Iterable[str]) -> NDArray[np.int64]:
        return _positions(self._vocabulary, word_hashes(words), self._unknown)


class BinaryModel(NgramModel):
    """A KenLM binary, up to `order`, whose words are in `encoding`."""

    def __init__(self, layout: KenlmLayout, encoding: str, order: int | None = None) -> None:
        self._layout, self._encoding = layout, encoding
        # Memory is mapped in whole pages, so a last few bytes can be read as 8.
        whole = np.frombuffer(layout.data, np.int64, len(layout.data) // 8)
        data = np.lib.stride_tricks.as_strided(whole, (-(-len(layout.data) // 8),))
        self._tables = KenlmTables(data, np.array(layout.levels[:order], LEVEL))
        super().__init__(self._tables, len(self._tables.levels) - 1)

    def ids(self, words: Iterable[str]) -> NDArray[np.int64]:
        hashes, table = byte_hashes(list(map(self._bytes, words))), self._layout.vocabulary
        if self._layout.is_trie:
            known = self._tables.data[table.start // 64 :][: table.size].view(np.uint64)
            ids = _positions(known, hashes.view(np.uint64), -1) + 1 if len(known) else 0 * hashes
        else:
            ids = np.empty(len(hashes), np.int64)
            find_words(self._tables.data, np.array([table], LEVEL), hashes, ids)
        return np.where(ids < self._layout.word_count, ids, 0)

    def estimate_phrases(self, ids: Integers, bounds: Integers) -> NDArray[np.float64]:
        scores = super().estimate_phrases(ids, bounds)
        if self._layout.has_rest_costs:
            add_rest_costs(self._tables, ids, bounds, scores)
        return scores

    def _bytes(self, word: str) -> bytes:
        with suppress(UnicodeEncodeError):
            return word.encode(self._encoding, "surrogateescape")
        return UNKNOWN.encode()


def _positions(ascending: NDArray[Any], keys: NDArray[Any], missing: Any) -> NDArray[np.int64]:
    places = ascending.searchsorted(keys)
    return np.where(ascending.take(places, mode="clip") == keys, places, missing)
