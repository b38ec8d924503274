"""Counting the words that a model does not know, and warning of the likely cause if many are."""

import logging
import re
from collections import Counter
from collections.abc import Callable

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import StrPath
from moses_bridge.core.scoring import WORRYING_RATE, Seen, Tally
from moses_bridge.core.words import canonical
from phrase_scorer.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_SMALL_VOCABULARY = 1000
_SWAPPED = "the wrong direction (source and target are swapped)"


class UnknownTally(Tally):
    """Counts the words of one side that its vocabulary lacks."""

    def __init__(
        self, side: str, vocabulary: Vocabulary, opposite: Vocabulary, model: StrPath | None = None
    ) -> None:
        super().__init__(model)
        self._side = side
        self._vocabulary = vocabulary
        self._opposite = opposite

    def count(self, phrases: EncodedText) -> None:
        unknown: Counter[str] = Counter()
        for word, count in zip(phrases.words, phrases.counts().tolist(), strict=True):
            if not self._vocabulary.knows(word):
                unknown[word] += count
        self.add(Seen(len(phrases.ids.values), unknown.total(), unknown))

    def warn(self, model: object) -> None:
        if self.rate > WORRYING_RATE:
            examples = ", ".join(repr(word[:30]) for word, _ in self.examples.most_common(3))
            log.warning(
                f"{self.rate:.0%} of the {self._side} words are unknown to {model} "
                f"(such as {examples}). Likely cause: {self.likely_cause()}."
            )

    def refuse_foreign_text(self) -> None:
        """A model of very little text lacks even common words of its own language."""
        is_small = len(self._vocabulary.words) < _SMALL_VOCABULARY
        if not is_small or self.likely_cause() == _SWAPPED:
            super().refuse_foreign_text()

    def likely_cause(self) -> str:
        knows = self._vocabulary.knows
        folded = {word.lower() for word in self._vocabulary.words}

        def is_known_in_parts(word: str) -> bool:
            parts = re.findall(r"\w+", word.lower())
            return parts != [word.lower()] and not folded.isdisjoint(parts)

        causes: dict[str, Callable[[str], bool]] = {
            _SWAPPED: self._opposite.knows,
            "case differs from the training text's": lambda word: word.lower() in folded,
            "the words carry factors": lambda word: "|" in word and knows(word.partition("|")[0]),
            "tokenisation differs from the training text's": is_known_in_parts,
        }
        explained = {
            cause: sum(n for word, n in self.examples.items() if explains(canonical(word)))
            for cause, explains in causes.items()
        }
        best = max(explained, key=explained.__getitem__)
        if explained[best] > 0.3 * self.examples.total():
            return best
        return "another language, domain or encoding than it was trained on, or a small shortlist"
