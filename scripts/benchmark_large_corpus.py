"""Time and memory of `build`, and of the start of `train`, on made-up corpora of given sizes.

Sentences have about 20 words, and words are drawn independently by Zipf's law with a steeper
tail, so the vocabulary keeps growing. Each word has a few translations, and some words are moved or
left without a link. With --given-links, the word aligner does not run.
"""

import re
import tempfile
from functools import cache
from pathlib import Path

import click
import numpy as np
from processes import installed, measure

from moses_bridge.io.writing import atomic_text

WORDS, CORE_WORDS, TAIL_EXPONENT = 3_000_000, 1500, 1.8
UNLINKED, MOVED = 0.1, 0.2


@cache
def spelling(rank: int, letters: str) -> str:
    """Distinct words, of which the rarer are the longer."""
    return "".join(letters[int(digit)] for digit in str(rank * (1 + rank // 50)))


def write_corpus(folder: Path, pairs: int) -> None:
    random, ranks = np.random.default_rng(1), np.arange(1, WORDS + 1)
    shares = np.cumsum(np.minimum(1, (CORE_WORDS / ranks) ** (TAIL_EXPONENT - 1)) / ranks)
    with (
        atomic_text(folder / "source") as sources,
        atomic_text(folder / "target") as targets,
        atomic_text(folder / "links") as links,
    ):
        for length in random.gamma(3.3, 6.1, pairs).clip(1, 80).round().astype(int).tolist():
            source, others = shares.searchsorted(random.random((2, length)) * shares[-1])
            is_linked, is_moved = random.random((2, length)) < [[1 - UNLINKED], [MOVED]]
            translated = np.where(is_linked, source + random.geometric(0.7, length) % 3, others)
            order = np.argsort(np.arange(length) + is_moved * random.normal(0, 6, length))
            sources.write(" ".join(spelling(word, "etaoinshrd") for word in source.tolist()) + "\n")
            target = translated[order].tolist()
            targets.write(" ".join(spelling(word, "esaitnrulo") for word in target) + "\n")
            found = (f"{i}-{j}" for j, i in enumerate(order.tolist()) if is_linked[i])
            links.write(" ".join(found) + "\n")


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1, type=int, required=True)
@click.option("--scratch", type=Path, help="Needs about 12 GB for a million pairs.")
@click.option("--given-links", is_flag=True)
@click.option("--threads", default=1)
def main(sizes: tuple[int, ...], scratch: Path | None, given_links: bool, threads: int) -> None:
    text = ["--source", "source", "--target", "target", "--threads", threads]
    jobs = {
        "train": ["--arch", "rnnsearch", "--set", "updates=1", "-o", "model"],
        "build": [*["--alignment", "links"] * given_links, "-o", "system"],
    }
    for pairs in sizes:
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            write_corpus(folder := Path(name), pairs)
            with (folder / "source").open() as lines:
                words = len({word for line in lines for word in line.split()})
            print(f"{pairs:,} pairs, {words:,} distinct source words", flush=True)
            for job, options in jobs.items():
                run = measure([installed("hybrid-mt"), job, *text, *options], cwd=folder)
                made = re.findall(r"[\d,]+ (?:phrase pairs|n-grams)(?= from|\.)", run.stderr)
                print(f"  {job} {run.summary()}  {', '.join(made)}", flush=True)


if __name__ == "__main__":
    main()
