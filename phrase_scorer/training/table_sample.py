"""The distinct pairs of a phrase table, or a uniform sample of them if they are too many."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import chain, compress

import numpy as np

from moses_bridge.core.encoded_text import PairBatch
from moses_bridge.core.words import Words, canonical, split_words

MAX_PAIRS = 1_000_000


class PairSample:
    """Keeps the pairs with the smallest seeded hashes.

    Equal pairs hash alike, so counts play no part (Cho et al., section 3.1), and neither does the
    order of the lines. Memory is bounded by `size`.
    """

    def __init__(
        self, batches: Iterable[PairBatch], seed: int, max_length: int, size: int = MAX_PAIRS
    ) -> None:
        self.lines = 0
        salt, threshold = seed.to_bytes(8), b"\xff" * 9
        kept: dict[bytes, bytes] = {}
        for data in chain.from_iterable(self._spelt(batch, max_length) for batch in batches):
            key = blake2b(data, digest_size=8, salt=salt).digest()
            if key < threshold:
                kept[key] = data
                if len(kept) > size * 1.25:
                    threshold = sorted(kept)[size]
                    kept = {key: data for key, data in kept.items() if key < threshold}
        self._pairs = [kept[key] for key in sorted(kept)[:size]]

    def _spelt(self, batch: PairBatch, max_length: int) -> Iterator[bytes]:
        """Yield each pair of a trainable length as bytes, with its escapes normalised."""
        self.lines += len(batch)
        sides = (batch.sources, batch.targets)
        texts = (s.respelled(lambda w: canonical(w).replace("&", "&amp;")).texts() for s in sides)
        shorter = np.minimum(batch.sources.lengths, batch.targets.lengths)
        longer = np.maximum(batch.sources.lengths, batch.targets.lengths)
        fit = (shorter > 0) & (longer <= max_length)
        for source, target in compress(zip(*texts, strict=True), fit.tolist()):
            yield f"{source}\t{target}".encode("utf-8", "surrogatepass")

    def __len__(self) -> int:
        return len(self._pairs)

    def side(self, index: int) -> Iterator[Words]:
        """The sources (0) or targets (1), spelt so that `canonical` gives the table's words."""
        for data in self._pairs:
            yield split_words(data.decode("utf-8", "surrogatepass").split("\t")[index])
