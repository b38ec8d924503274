"""An n-gram language model as a `Scorer` of the target side."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.scoring import WORRYING_RATE, Scores, Seen, Tally, usual_cause
from moses_bridge.core.words import Pair, canonical, escape
from moses_bridge.io.fingerprint import check_unchanged, fingerprint
from moses_bridge.io.reading import ReadOptions, rereadable
from moses_bridge.io.streams import is_stream
from moses_bridge.lm.arpa import UNKNOWN
from moses_bridge.lm.ngram_loader import KenlmModel, load_for_scoring

if TYPE_CHECKING:
    from moses_bridge.lm.ngram_model import NgramModel


class LanguageModelScorer:
    """ln p(target) under an ARPA file or a KenLM binary: the value of Moses's KENLM feature."""

    def __init__(self, path: StrPath, name: str, *, encoding: str = "utf-8") -> None:
        self.names: tuple[str, ...] = (name,)
        self._path = path
        self._file, self._options = Path(path).absolute(), ReadOptions(encoding)
        self._stamp = _stamp(path)
        self._open(path, self._options)

    def _open(self, path: StrPath, options: ReadOptions) -> None:
        self._model = self._load(path, options)
        self._spelling = lru_cache(maxsize=1 << 16)(self._find_spelling)
        self._tally = Tally(path, self._warning, usual_cause)

    def _load(self, path: StrPath, options: ReadOptions) -> "NgramModel | KenlmModel":
        with rereadable(path) as readable:
            return load_for_scoring(readable, options)

    @property
    def word_tallies(self) -> tuple[Tally]:
        return (self._tally,)

    @cached_property
    def fingerprint(self) -> str | None:
        """The model's digest, or None in a subclass, whose scores may depend on more than it."""
        return self._digest if type(self) is LanguageModelScorer else None

    @cached_property
    def _digest(self) -> str | None:
        """The file's digest, or None if it is a stream or has changed since it was loaded."""
        is_there = self._stamp and self._stamp == _stamp(self._file)
        return fingerprint([self._file], self._options.encoding) if is_there else None

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the model, which the receiving process loads from the file."""
        if self._digest is None:
            cure = "Give a file that stays as it is."
            raise InputError("other processes cannot read this again", self._path, cure=cure)
        return {k: v for k, v in vars(self).items() if k not in ("_model", "_spelling", "_tally")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        check_unchanged(self._file, fingerprint([self._file], self._options.encoding), self._digest)
        self._open(self._file, self._options.silent())

    def score(self, pairs: Sequence[Pair]) -> Scores:
        targets = [list(map(self._spelling, target)) for _, target in pairs]
        unknown: Counter[str] = Counter()
        for (source, words), spellings in zip(pairs, targets, strict=True):
            if UNKNOWN in spellings:  # a word that the decoder copied says nothing about the model
                translated = (word for word in words if word not in source)
                unknown.update(word for word in translated if self._spelling(word) == UNKNOWN)
        self._tally.add(Seen(sum(map(len, targets)), unknown.total(), unknown))
        return np.array(self._model.score_all(targets)).reshape(-1, 1)

    def _warning(self, tally: Tally) -> str:
        if tally.rate <= WORRYING_RATE:
            return ""
        return (
            f"{display_name(self._path)}: {tally.rate:.0%} of the words "
            "are unknown to this model. Is its language, case or tokenisation another?"
        )

    def _find_spelling(self, word: str) -> str:
        """The word as the model writes it: escaped or not, with accents composed or not."""
        plain = canonical(word)
        forms = (plain, unicodedata.normalize("NFD", plain))
        spellings = (word, *map(escape, forms), *forms)
        return next((spelling for spelling in spellings if spelling in self._model), UNKNOWN)


class SharedModelScorer(LanguageModelScorer):
    """Scores with a model that a decoder has loaded from `path` already."""

    def __init__(self, model: "NgramModel", path: StrPath, name: str) -> None:
        self._shared = model
        super().__init__(path, name)

    def _load(self, path: StrPath, options: ReadOptions) -> "NgramModel":
        return self._shared


def _stamp(path: StrPath) -> tuple[int, ...] | None:
    if is_stream(path) or not Path(path).is_file():
        return None
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
