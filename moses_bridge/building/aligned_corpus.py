"""A word-aligned corpus as arrays of word ids and links."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from moses_bridge.core.ragged import Integers, Ragged
from moses_bridge.formats.alignment import Link


def encode_links(alignment: Iterable[Iterable[Link]]) -> Ragged:
    """Each sentence pair's distinct links, as rows of (source position, target position)."""
    flat = Ragged.of(chain.from_iterable(sorted(set(links))) for links in alignment)
    return Ragged(flat.values.reshape(-1, 2), flat.lengths // 2)


@dataclass(frozen=True)
class AlignedCorpus:
    source: Ragged
    target: Ragged
    links: Ragged

    def batches(self, words: int) -> Iterator["AlignedCorpus"]:
        """Consecutive parts of about `words` words, both sides together."""
        ends = self.source.starts + self.target.starts
        bounds = np.searchsorted(ends, np.arange(0, ends[-1], words))
        for first, end in pairwise(sorted({*bounds.tolist(), len(self.source)})):
            arrays = (self.source, self.target, self.links)
            yield AlignedCorpus(*(array.part(first, end) for array in arrays))

    def flat_links(self) -> tuple[Integers, Integers]:
        """The two ends of each link, as indices into `source.values` and `target.values`."""
        return (
            self.links.values[:, 0] + np.repeat(self.source.starts[:-1], self.links.lengths),
            self.links.values[:, 1] + np.repeat(self.target.starts[:-1], self.links.lengths),
        )
