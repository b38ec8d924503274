"""Exact scoring against plain padded torch batches: same model, same threads, one run.

    python scripts/benchmark_scoring.py --model DIR --table TABLE
    python scripts/benchmark_scoring.py --model DIR --nbest LIST --source TEXT

Both sides start from words in memory and end with one score a pair. The plain side sorts by
length, pads, runs the same network's `unroll` and a full log-softmax, and gets its best batch size.
"""

import time
from itertools import islice

import click
import numpy as np
import torch

from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.nbest import read_nbest
from moses_bridge.formats.phrase_table import read_table
from moses_bridge.parallel import chunks, ordered_map
from moses_bridge.text import Pair
from phrase_scorer.inference.scorer import NeuralScorer, load_scorer
from phrase_scorer.runtime import torch_threads, worker_threads
from phrase_scorer.sequences import Ragged
from phrase_scorer.storage import Model

BATCH_SIZES = (16, 32, 64, 128, 256, 512)


@torch.inference_mode()
def plain(model: Model, pairs: list[Pair], batch_size: int, threads: int) -> np.ndarray:
    network = model.network
    sources = Ragged.of(model.source.vocabulary.encode(source) for source, _ in pairs)
    targets = Ragged.of(model.target_ids(target) for _, target in pairs)
    order = np.lexsort((sources.lengths, targets.lengths))
    scores = np.empty(len(pairs))
    with torch_threads(threads):
        for rows in np.split(order, range(batch_size, len(order), batch_size)):
            source, target = (side.padded(rows, network.device) for side in (sources, targets))
            features = network.unroll(network.encode(source), target.ids.roll(1, 1))
            words = network.log_probs(features).gather(2, target.ids[..., None])[..., 0]
            scores[rows] = (words * target.mask).sum(1).numpy()
    return scores


def ours(scorer: NeuralScorer, pairs: list[Pair], chunk: int, threads: int) -> np.ndarray:
    with worker_threads(threads, "cpu") as workers:
        return np.vstack(list(ordered_map(scorer.score, chunks(pairs, chunk), workers)))[:, 0]


@click.command(help=__doc__)
@click.option("--model", required=True)
@click.option("--table")
@click.option("--nbest")
@click.option("--source")
@click.option("--skip", default=0, help="Lines to pass over first.")
@click.option("--lines", default=50_000)
@click.option("--chunk", default=8000, help="Pairs that each thread of ours takes at a time.")
@click.option("--threads", default=2)
def main(
    model: str, table: str, nbest: str, source: str, skip: int, lines: int, chunk: int, threads: int
) -> None:
    if table:
        every_pair = ((entry.source, entry.target) for entry in read_table(table))
    else:
        sentences = list(read_sentences(source))
        hypotheses = (line.hypothesis for line in read_nbest(nbest))
        every_pair = ((sentences[h.sentence], h.words) for h in hypotheses)
    pairs, scorer = list(islice(every_pair, skip, skip + lines)), load_scorer(model)

    def trial_seconds(size: int) -> float:
        started = time.perf_counter()
        plain(scorer.model, pairs[: max(len(pairs) // 8, 1)], size, threads)
        return time.perf_counter() - started

    trial_seconds(BATCH_SIZES[0])  # warms up
    trials = {size: trial_seconds(size) for size in BATCH_SIZES}
    print("plain, an eighth of the pairs:", {size: round(s, 2) for size, s in trials.items()})
    plain_seconds = {}
    for size in sorted(trials, key=trials.__getitem__)[:2]:
        started = time.perf_counter()
        expected = plain(scorer.model, pairs, size, threads)
        plain_seconds[size] = time.perf_counter() - started
        print(f"plain, batches of {size}: {plain_seconds[size]:.2f} s")
    started = time.perf_counter()
    scores = ours(scorer, pairs, chunk, threads)
    seconds = time.perf_counter() - started
    print(f"ours: {seconds:.2f} s for {len(pairs):,} pairs on {threads} thread(s)")
    print(f"speed-up: {min(plain_seconds.values()) / seconds:.2f}x")
    print(f"largest difference: {np.abs(scores - expected).max():.1e}")


if __name__ == "__main__":
    main()
