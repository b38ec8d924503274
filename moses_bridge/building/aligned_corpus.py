"""A word-aligned corpus as arrays of word ids and links."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from moses_bridge.core.ragged import Integers, Ragged, stretches
from moses_bridge.formats.alignment import Link, link_rows


def encode_links(alignment: Iterable[Iterable[Link]]) -> Ragged:
    """Each sentence pair's distinct links, as rows of (source position, target position)."""
    return link_rows(sorted(set(links)) for links in alignment)


@dataclass(frozen=True)
class AlignedCorpus:
    source: Ragged
    target: Ragged
    links: Ragged

    def batches(self, words: int) -> Iterator["AlignedCorpus"]:
        """Consecutive parts of about `words` words, both sides together."""
        for first, end in stretches(self.source.starts + self.target.starts, words):
            arrays = (self.source, self.target, self.links)
            yield AlignedCorpus(*(array.part(first, end) for array in arrays))

    def flat_links(self) -> tuple[Integers, Integers]:
        """The two ends of each link, as indices into `source.values` and `target.values`."""
        return (
            self.links.values[:, 0] + np.repeat(self.source.starts[:-1], self.links.lengths),
            self.links.values[:, 1] + np.repeat(self.target.starts[:-1], self.links.lengths),
        )
