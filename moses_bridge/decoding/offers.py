"""Translations that come with a sentence, and compete with those of the tables."""

from typing import NamedTuple

from moses_bridge.core.words import Words
from moses_bridge.formats.alignment import Link

FORGIVEN = 0.6
"""The share of the language models' cost that an offer gets back, as they have not seen it."""


class Offer(NamedTuple):
    """A translation of the source words from `start` up to `stop`, which the search may pass over.

    It scores like a table's entry whose columns all hold exp(`score`), and is `FORGIVEN` in the
    same columns. `links` count from the starts of the two phrases.
    """

    start: int
    stop: int
    target: Words
    score: float
    links: tuple[Link, ...] = ()
    is_term: bool = False  # the caller should also force it, unless the user's own terms object
