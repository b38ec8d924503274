"""The first scheme for raw text: Moses's normaliser, tokeniser and truecaser, by sacremoses.

Its fixed rules cannot restore every text, so only stored models still use it.
"""

import re
import unicodedata

import msgspec

from moses_bridge.core.words import Words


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

    def prepare(self, line: str) -> Words:
        normalised = self._normaliser.normalize(unicodedata.normalize("NFC", line))
        tokens = self._tokeniser.tokenize(normalised)
        return tuple(self._truecaser.truecase(" ".join(tokens), use_known=True))

    def restore(self, words: Words) -> str:
        """Capitalise, join and unescape."""
        text = self._detokeniser.detokenize(self._detruecaser.detruecase(" ".join(words)))
        return re.sub(" +", " ", text)
