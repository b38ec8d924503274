"""An n-gram language model as a `Scorer` of the target side."""

import logging
import math
import re
import tempfile
import unicodedata
from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.scoring import Scores
from moses_bridge.core.tally import Seen, Tally
from moses_bridge.core.words import Pair, canonical, escape
from moses_bridge.io.fingerprint import check_unchanged, fingerprint
from moses_bridge.io.reading import (
    DEFAULT_READING,
    ReadOptions,
    open_binary,
    read_lines,
    rereadable,
)
from moses_bridge.io.writing import is_stream, write_lines

log = logging.getLogger(__name__)

_UNKNOWN = "<unk>"
_BINARY_MAGIC = b"mmap lm "
_WORRYING_RATE = 0.2


class _Model(Protocol):
    def __contains__(self, word: str) -> bool: ...

    def score(self, words: Sequence[str]) -> float:
        """ln p(words </s> | <s>)."""


class LanguageModelScorer:
    """ln p(target) under an ARPA file or a KenLM binary: the value of Moses's KENLM feature."""

    def __init__(self, path: StrPath, name: str, options: ReadOptions = DEFAULT_READING) -> None:
        self.names: tuple[str, ...] = (name,)
        self._path = path
        self._file, self._options = Path(path).absolute(), options
        self._stamp = _stamp(path)
        self._open(path, options)

    def _open(self, path: StrPath, options: ReadOptions) -> None:
        with rereadable(path) as readable:
            self._model = _load(readable, options)
        self._spelling = lru_cache(maxsize=1 << 16)(self._find_spelling)
        self._tally = Tally()

    @property
    def word_tallies(self) -> tuple[Tally]:
        return (self._tally,)

    @cached_property
    def fingerprint(self) -> str | None:
        """None for a subclass, whose scores may depend on more than the file."""
        return self._digest if type(self) is LanguageModelScorer else None

    @cached_property
    def _digest(self) -> str | None:
        """Of what was loaded, if the file still holds it. Large files make this slow."""
        is_there = self._stamp and self._stamp == _stamp(self._file)
        return fingerprint([self._file], self._options.encoding) if is_there else None

    def __getstate__(self) -> dict[str, Any]:
        """Another process opens the file for itself."""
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
        unknown = sum(target.count(_UNKNOWN) for target in targets)
        self._tally.add(Seen(sum(map(len, targets)), unknown, {}))
        return np.array([self._model.score(target) for target in targets]).reshape(-1, 1)

    def warn_of_unknown_words(self) -> None:
        """After a run, warn if the model does not seem to be one of this text."""
        if self._tally.rate > _WORRYING_RATE:
            log.warning(
                f"{display_name(self._path)}: {self._tally.rate:.0%} of the words "
                "are unknown to this model. Is its language, case or tokenisation another?"
            )

    def _find_spelling(self, word: str) -> str:
        """The word as the model writes it: escaped or not, with accents composed or not."""
        plain = canonical(word)
        forms = (plain, unicodedata.normalize("NFD", plain))
        spellings = (word, *map(escape, forms), *forms)
        return next((spelling for spelling in spellings if spelling in self._model), _UNKNOWN)


def _stamp(path: StrPath) -> tuple[int, int] | None:
    if is_stream(path) or not Path(path).is_file():
        return None
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns


def _load(path: StrPath, options: ReadOptions) -> _Model:
    with open_binary(path) as stream:
        try:
            is_binary = stream.read(len(_BINARY_MAGIC)) == _BINARY_MAGIC
        except Exception:  # a broken archive, which the reader of its text will describe
            is_binary = False
    if find_spec("kenlm"):
        return _Kenlm(path, options, is_binary)
    if is_binary:
        cure = "Give the ARPA file, or install kenlm."
        raise InputError("only kenlm reads a binary language model", path, cure=cure)
    from moses_bridge.lm.automaton import NgramModel

    return NgramModel.read(path, options)


class _Kenlm:
    def __init__(self, path: StrPath, options: ReadOptions, is_binary: bool) -> None:
        self._encoding = options.output_encoding
        try:
            self._model = _open_kenlm(Path(path), path)
        except InputError:
            if is_binary:
                raise
            # KenLM reads only the compressions it was built with, and only clean text.
            with tempfile.TemporaryDirectory() as folder:
                plain = Path(folder, "model.arpa")
                lines = (line.rstrip(" \t") for _, line in read_lines(path, options))
                write_lines(plain, lines, self._encoding)
                self._model = _open_kenlm(plain, path)

    def __contains__(self, word: str) -> bool:
        try:
            return word.encode(self._encoding, "surrogateescape") in self._model
        except UnicodeEncodeError:
            return False

    def score(self, words: Sequence[str]) -> float:
        text = " ".join(words).encode(self._encoding, "surrogateescape")
        return self._model.score(text) * math.log(10)


def _open_kenlm(file: Path, shown: StrPath) -> Any:
    import kenlm

    config = kenlm.Config()
    config.show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    try:
        return kenlm.Model(bytes(file), config)
    except (OSError, UnicodeError) as error:
        reason = re.sub(r".* threw \w+( because `.*?')?\.\s*", "", " ".join(str(error).split()))
        cause = f"KenLM cannot read this as a language model: {reason.removesuffix(')')[:300]}"
        raise InputError(cause, shown) from None
