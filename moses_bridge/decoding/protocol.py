"""What the tuning loop asks of a decoder."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from moses_bridge.core.features import Weights
from moses_bridge.core.words import Words
from moses_bridge.formats.nbest.nbest_lines import Hypothesis


class Decoder(Protocol):
    """A system, made from a moses.ini and Moses's flags, that decodes under any weights."""

    def decode(
        self, sentences: Sequence[Words], weights: Weights, size: int
    ) -> Iterable[Sequence[Hypothesis]]:
        """For each sentence in order, up to `size` distinct translations, best first.

        `weights` covers the columns that n-best lists print. Whatever it leaves out keeps the
        ini's weight, as the unknown-word penalty does. `Hypothesis.sentence` is the position in
        `sentences`. A failed search gives an empty list.
        """
