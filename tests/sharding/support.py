import numpy as np

from tests.support import ROOT, SAMPLE

TABLE, NBEST, SOURCE = (SAMPLE / name for name in ("phrase-table.gz", "dev.nbest.gz", "dev.en"))
MODELS = ROOT / "tests" / "frozen" / "models-1"


class Length:
    """A scorer that can be resumed, and remembers the sources that it was asked about."""

    names = ("Length",)
    fingerprint = "length"

    def __init__(self):
        self.sources = set()

    def score(self, pairs):
        self.sources.update(source for source, _ in pairs)
        return np.array([[len(target)] for _, target in pairs], float)
