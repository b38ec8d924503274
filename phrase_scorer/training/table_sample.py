"""The distinct pairs of a phrase table, or a uniform sample of them if they are too many."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

from moses_bridge.text import Pair, Words, canonical, split_words

MAX_PAIRS = 1_000_000


class PairSample:
    """Keeps the pairs with the smallest seeded hashes.

    Equal pairs hash alike, so counts play no part (Cho et al., section 3.1), and neither does the
    order of the lines. Memory is bounded by `size`.
    """

    def __init__(
        self, pairs: Iterable[Pair], seed: int, max_length: int, size: int = MAX_PAIRS
    ) -> None:
        self.lines = 0
        salt, threshold = seed.to_bytes(8), b"\xff" * 9
        kept: dict[bytes, bytes] = {}
        for source, target in pairs:
            self.lines += 1
            if not (0 < len(source) <= max_length and 0 < len(target) <= max_length):
                continue
            text = f"{' '.join(map(canonical, source))}\t{' '.join(map(canonical, target))}"
            data = text.replace("&", "&amp;").encode("utf-8", "surrogatepass")
            key = blake2b(data, digest_size=8, salt=salt).digest()
            if key < threshold:
                kept[key] = data
                if len(kept) > size * 1.25:
                    threshold = sorted(kept)[size]
                    kept = {key: data for key, data in kept.items() if key < threshold}
        self._pairs = [kept[key] for key in sorted(kept)[:size]]

    def __len__(self) -> int:
        return len(self._pairs)

    def side(self, index: int) -> Iterator[Words]:
        """The sources (0) or targets (1), spelt so that `canonical` gives the table's words."""
        for data in self._pairs:
            yield split_words(data.decode("utf-8", "surrogatepass").split("\t")[index])
