"""The one loader of n-gram models, so that every command accepts the same files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.indexing import IN_MEMORY, Indexing
from moses_bridge.io.reading import ReadOptions, read_blocks
from moses_bridge.lm.arpa import END, LN_10, read_counts
from moses_bridge.lm.kenlm_layout import KenlmLayout, is_kenlm_binary

if TYPE_CHECKING:
    from moses_bridge.lm.ngram_model import NgramModel

# kenlm reads control characters in words, and unusual numbers, in its own way. So it gets only
# files whose lines are n-grams as the toolkits write them, headings, counts, comments or blank.
_CONTROLS = "\0\v\f"
_LONE_CR = re.compile(r"\r(?!\n)")
_FRACTION = r"(?:\.[0-9]*+)?+(?:e-[0-9]++)?+"
_NGRAM = rf"(?:-[0-9]{{1,9}}+|0){_FRACTION}\t[^\t\n]++(?:\t-?[0-9]{{1,2}}+{_FRACTION})?+"
_USUAL_LINES = re.compile(rf"(?:(?:{_NGRAM}|(?:\\|ngram |#).*+)?\r?\n)*+")
_SPLITS_IN_KENLM = re.compile(rb"[\v\f\r]")


def load_ngram_model(
    path: StrPath, options: ReadOptions, *, order: int | None = None, indexing: Indexing = IN_MEMORY
) -> "NgramModel":
    """Load an ARPA file or map a KenLM binary, up to `order`."""
    # These import numba, which takes a second.
    from moses_bridge.lm.automaton import arpa_packing
    from moses_bridge.lm.ngram_model import ArpaModel, BinaryModel

    if is_kenlm_binary(path):
        return BinaryModel(KenlmLayout(path), options.output_encoding, order)
    return ArpaModel(indexing.load(arpa_packing(path, options, order)))


def load_for_scoring(path: StrPath, options: ReadOptions) -> "NgramModel | KenlmModel":
    """Load a model that only scores sentences. The file must be one that can be read twice.

    An ARPA file goes to the kenlm package if that is installed, as it needs less memory and no
    compiler. What kenlm refuses is left to our reader, which loads it or names its fault.
    """
    if find_spec("kenlm") and not is_kenlm_binary(path) and _suits_kenlm(path, options):
        with suppress(OSError, UnicodeError):
            return KenlmModel(path, options.output_encoding)
    return load_ngram_model(path, options)


def _suits_kenlm(path: StrPath, options: ReadOptions) -> bool:
    """Skim an ARPA file: kenlm has no limit on lines, and allocates what the header asks for."""
    missing = sum(read_counts(path, options))
    for start, end, text in read_blocks(path, options):
        missing -= end - start
        has_controls = any(c in text for c in _CONTROLS) or _LONE_CR.search(text)
        if has_controls or not _USUAL_LINES.fullmatch(text):
            return False
    return missing < 0


class KenlmModel:
    """A model in the kenlm package, with `NgramModel`'s methods for scoring."""

    def __init__(self, path: StrPath, encoding: str) -> None:
        import kenlm

        config = kenlm.Config()
        config.show_progress = False
        config.arpa_complain = kenlm.ARPALoadComplain.NONE
        self._model = kenlm.Model(bytes(Path(path)), config)
        self._path, self._encoding, self._new_state = path, encoding, kenlm.State

    def __contains__(self, word: str) -> bool:
        try:
            return "\0" not in word and self._bytes(word) in self._model
        except UnicodeEncodeError:
            return False

    def score(self, words: Sequence[str]) -> float:
        """ln p(words </s> | <s>), with unknown words scored as `<unk>`."""
        text = self._bytes(" ".join(words))
        if _SPLITS_IN_KENLM.search(text):
            return self._score_word_by_word(words) * LN_10
        return self._model.score(text) * LN_10

    def score_all(self, sentences: Sequence[Sequence[str]]) -> list[float]:
        return list(map(self.score, sentences))

    def _score_word_by_word(self, words: Sequence[str]) -> float:
        """Slower, and kenlm takes single words only in UTF-8, but it does not split them again."""
        state, following, total = self._new_state(), self._new_state(), 0.0
        self._model.BeginSentenceWrite(state)
        for word in (*words, END):
            try:
                total += self._model.BaseScore(state, self._bytes(word).decode(), following)
            except UnicodeDecodeError:
                cause = "kenlm cannot score words with control characters unless they are UTF-8"
                raise InputError(cause, self._path, cure="Convert it to UTF-8.") from None
            state, following = following, state
        return total

    def _bytes(self, text: str) -> bytes:
        return text.encode(self._encoding, "surrogateescape")
