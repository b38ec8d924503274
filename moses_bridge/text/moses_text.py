"""The first scheme for raw text: Moses's normaliser, tokeniser and truecaser, by sacremoses.

Its fixed rules cannot restore every text, so only models that were begun with it still use it.
"""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence

import msgspec

from moses_bridge.core.words import Words

log = logging.getLogger(__name__)


class Casing(msgspec.Struct, frozen=True):
    """What a truecaser learned: each lower-cased word's usual form, and the other forms seen."""

    language: str
    best: dict[str, str]
    known: list[str]


class MosesText:
    def __init__(self, casing: Casing) -> None:
        import sacremoses  # takes a second, and most models do without it

        self._normaliser = sacremoses.MosesPunctNormalizer(casing.language)
        self._tokeniser = sacremoses.MosesTokenizer(casing.language)
        self._detokeniser = sacremoses.MosesDetokenizer(casing.language)
        self._detruecaser = sacremoses.MosesDetruecaser()
        self._truecaser = sacremoses.MosesTruecaser()
        self._truecaser.model = {"best": casing.best, "known": set(casing.known)}

    @classmethod
    def learn(cls, language: str, lines: Iterable[str]) -> Casing:
        from sacremoses.corpus import NonbreakingPrefixes

        if language not in NonbreakingPrefixes().available_langs:
            log.warning(f"sacremoses does not know the language {language!r}; using English rules.")
        untrained = cls(Casing(language, {}, []))
        sentences = [untrained._tokenise(line) for line in lines]
        model = untrained._truecaser.train(sentences, possibly_use_first_token=True)
        return Casing(language, model["best"], sorted(model["known"]))

    def prepare(self, line: str) -> Words:
        return self._truecase(self._tokenise(line))

    def restore(self, words: Words) -> str:
        """Capitalise, join and unescape."""
        text = self._detokeniser.detokenize(self._detruecaser.detruecase(" ".join(words)))
        return re.sub(" +", " ", text)

    def _tokenise(self, line: str) -> list[str]:
        normalised = self._normaliser.normalize(unicodedata.normalize("NFC", line))
        return self._tokeniser.tokenize(normalised)

    def _truecase(self, tokens: Sequence[str]) -> Words:
        return tuple(self._truecaser.truecase(" ".join(tokens), use_known=True))
