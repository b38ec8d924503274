"""A translation memory: exact matches, and the corrections that a translator has been given."""

import operator
import re
import threading
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from moses_bridge.core.words import Words, split_words
from moses_bridge.decoding.offers import Offer
from moses_bridge.formats.alignment import Link
from moses_bridge.formats.corrections import (
    Correction,
    append_correction,
    check_appendable,
    read_corrections,
)
from moses_bridge.formats.pairs.pair_list import TextPair

if TYPE_CHECKING:
    from phrase_scorer.translators.learned_phrases import LearnedPhrases

MEMORY = "the memory"

_TRAINING, _GIVEN, _CORRECTED = range(3)
_PLURAL_FORM = re.compile(r"\[\d+\]$")  # as `gettext_po.context_of` ends a context


class _Remembered(NamedTuple):
    source: str
    target: str
    context: str
    authority: int


class Memory:
    """Several threads may use it at once.

    `training` and `given` are pairs, the earliest first, and `files` is where they came from. The
    file `corrections` is read now, and gets each new correction. Without `learned`, a correction
    is only an exact match.
    """

    def __init__(
        self,
        training: Iterable[TextPair | Correction] = (),
        given: Iterable[TextPair] = (),
        files: Sequence[Path] = (),
        corrections: Path | None = None,
        learned: "LearnedPhrases | None" = None,
    ) -> None:
        self.files = [*files, corrections] if corrections else list(files)
        self._corrections, self._learned, self._lock = corrections, learned, threading.Lock()
        self._entries: dict[str, dict[tuple[str, str], _Remembered]] = {}
        for authority, pairs in ((_TRAINING, training), (_GIVEN, given)):
            for pair in pairs:
                self._add(_Remembered(pair.source, pair.target, pair.context, authority))
        if corrections:
            check_appendable(corrections)
            for _, correction in read_corrections(corrections):
                self._take(correction)

    def find(self, text: str, context: str = "") -> str | None:
        """The translation of `text`. Where only the white space differs, the text keeps its own.

        Pairs that have this context or none come first. Of those, a correction beats a given pair,
        and that a training pair. Then the very context counts, and last the latest pair.
        """

        def fit(entry: _Remembered) -> tuple[int, ...]:
            return (
                _PLURAL_FORM.findall(entry.context) == _PLURAL_FORM.findall(context),
                entry.context in (context, ""),
                entry.authority,
                entry.context == context,
                entry.source == text or entry.authority == _CORRECTED,
            )

        with self._lock:
            entries = list(self._entries.get(_key(text), {}).values())
        if not entries:
            return None
        source, target, *_ = max(reversed(entries), key=fit)
        return target if source == text else text.replace(text.strip(), target.strip(), 1)

    def learn(
        self, source: str, target: str, context: str = "", links: Sequence[Link] = ()
    ) -> None:
        """The correction is on disk when this returns. `links` join words as spaces divide them."""
        whole_numbers = [(operator.index(i), operator.index(j)) for i, j in links]
        correction = Correction(source, target, context, whole_numbers)
        correction.check()
        with self._lock:
            if self._corrections:
                append_correction(self._corrections, correction)
            self._take(correction)

    def phrases(self, words: Words) -> tuple[Offer, ...]:
        """What the corrections suggest for spans of a sentence in the system's tokens."""
        return tuple(self._learned.offers(words)) if self._learned else ()

    def _take(self, correction: Correction) -> None:
        self._add(_Remembered(correction.source, correction.target, correction.context, _CORRECTED))
        if self._learned:
            self._learned.add(correction)

    def _add(self, entry: _Remembered) -> None:
        if (key := _key(entry.source)) and entry.target:
            entries = self._entries.setdefault(key, {})
            entries.pop((entry.source, entry.context), None)
            entries[entry.source, entry.context] = entry


def in_order_of_time(pairs: Iterable[TextPair]) -> list[TextPair]:
    """A pair without a date counts as later than all that come before it."""
    dated, latest = [], ""
    for pair in pairs:
        latest = max(latest, pair.date)
        dated.append(pair._replace(date=pair.date or latest))
    return sorted(dated, key=lambda pair: pair.date)


def _key(text: str) -> str:
    return " ".join(split_words(unicodedata.normalize("NFC", text.strip())))
