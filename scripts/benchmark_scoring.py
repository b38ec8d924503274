"""Scoring speed and memory beside Marian, plain torch and the bare matrix products.

\b
    python scripts/benchmark_scoring.py --pymarian PATH --source TEXT \\
        --table TABLE --phrase-model DIR --fast-model DIR --nbest LIST --sentence-model DIR

The workloads are the table, the part of it that TEXT can use, and TEXT's n-best list. Each
contestant is a whole process on the same cores. `pip install pymarian` provides Marian.
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import click
import numpy as np
from processes import Usage, installed, measure
from scoring_baselines import unavoidable_products

from moses_bridge.core.words import Pair
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.formats.table.phrase_table import SEPARATOR, read_table
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.io.writing import write_lines
from phrase_scorer.models.storage import Model, load_model

BASELINES = [sys.executable, Path(__file__).with_name("scoring_baselines.py")]
BATCH_SIZES = (16, 32, 64, 128)
TRIAL_WORDS = 15_000
DIFFERENCES = """
Marian's s2s has the embedding, hidden and vocabulary sizes of our model, and untrained weights. It
is a bidirectional GRU, a conditional GRU and attention twice as wide as `hidden`, so it does more
arithmetic for each word: cho has one encoder GRU, one decoder GRU and no attention, and rnnsearch
has its own, narrower encoder and attention. Marian and plain torch read uncompressed parallel text
and print bare scores, while ours reads, checks and writes the gzipped Moses file. The limit counts
only the seconds inside its products. The fast model has the same sizes."""

Command = list[object]


@dataclass(frozen=True)
class Workload:
    name: str
    pairs: list[Pair]
    model: str
    command: Command
    scores: Callable[[Path], list[float]]
    """Reads the new scores from our output."""


def table_workload(name: str, table: Path, model: str) -> Workload:
    def scores(output: Path) -> list[float]:
        return np.log([entry.scores[-1] for entry in read_table(output)]).tolist()

    pairs = [(entry.source, entry.target) for entry in read_table(table)]
    return Workload(name, pairs, model, [installed("phrase-score"), table], scores)


def filtered_workload(table: Path, source: str, model: str, folder: Path) -> Workload:
    usable = SourceFilter(read_sentences(source))
    kept = (entry for entry in read_table(table) if entry.source in usable)
    write_lines(folder / "filtered.gz", (SEPARATOR.join(entry.fields) for entry in kept))
    return table_workload("filtered table", folder / "filtered.gz", model)


def list_workload(nbest: str, source: str, model: str) -> Workload:
    def scores(output: Path) -> list[float]:
        return [line.hypothesis.dense[-1] for line in read_nbest(output)]

    sentences = list(read_sentences(source))
    hypotheses = (line.hypothesis for line in read_nbest(nbest))
    pairs = [(sentences[hypothesis.sentence], hypothesis.words) for hypothesis in hypotheses]
    command: Command = [installed("rescore-nbest"), nbest, "--source", source]
    return Workload("n-best list", pairs, model, command, scores)


def as_words(pairs: list[Pair], stem: Path) -> list[Path]:
    files = [stem.with_suffix(".source"), stem.with_suffix(".target")]
    for side, file in enumerate(files):
        write_lines(file, (" ".join(pair[side]) for pair in pairs))
    return files


def as_ids(pairs: list[Pair], model: Model, stem: Path) -> list[Path]:
    """For Marian, so that it sees our model's own words or pieces."""
    sides = (model.source.vocabulary, model.target.vocabulary)
    spelt = [
        tuple(
            tuple(f"w{n}" for n in side.encode(words))
            for side, words in zip(sides, pair, strict=True)
        )
        for pair in pairs
    ]
    return as_words(spelt, stem)


def marian_scorer(
    pymarian: str, model: Model, text: list[Path], folder: Path, threads: int
) -> Command:
    """Make a Marian model of our model's sizes, and return the command that scores with it."""
    vocabularies = [folder / "source.json", folder / "target.json"]
    for file, side in zip(vocabularies, (model.source, model.target), strict=True):
        ids = {f"w{number}": number for number in range(2, len(side.vocabulary))}
        file.write_text(json.dumps({"</s>": 0, "<unk>": 1} | ids))
    sizes = model.manifest.recipe.model
    common = ["-m", folder / "marian.npz", "-v", *vocabularies, "-w", 256, "--quiet"]
    training = f"--type s2s --after 1u --dim-emb {sizes.embedding} --dim-rnn {sizes.hidden}"
    measure([pymarian, "train", *common, *training.split(), "--cpu-threads", 1, "-t", *text], 1)
    return [pymarian, "score", *common, "--cpu-threads", threads, "--maxi-batch", 100]


def contest(
    work: Workload,
    fast_model: str | None,
    pymarian: str | None,
    threads: int,
    repeats: int,
    folder: Path,
) -> Iterator[tuple[str, Usage]]:
    model, output = load_model(work.model), folder / "output.gz"
    products = json.dumps(unavoidable_products(model, work.pairs))
    ours = [*work.command, "--threads", threads, "--quiet", "-o"]

    def limit() -> Usage:
        return Usage(
            float(measure([*BASELINES, "limit", products, threads], threads).printed), 0, ""
        )

    quick = {
        "ours": lambda: measure([*ours, output, "--model", work.model], threads),
        "limit": limit,
    }
    if fast_model:
        fast = [*ours, folder / "fast.gz", "--model", fast_model, "--fast"]
        quick["ours, --fast"] = lambda: measure(fast, threads)
    rounds = [[run() for run in quick.values()] for _ in range(repeats)]
    for name, runs in zip(quick, zip(*rounds, strict=True), strict=True):
        yield (
            f"{name} ({', '.join(f'{run.seconds:.1f}' for run in runs)})",
            Usage(
                statistics.median(run.seconds for run in runs),
                max(run.megabytes for run in runs),
                "",
            ),
        )

    def at_best_size(
        command: Callable[[list[Path]], Command], text: Callable[..., list[Path]]
    ) -> tuple[int, Usage]:
        count = int(TRIAL_WORDS / np.mean([len(target) + 1 for _, target in work.pairs]))
        trial = text(list(islice(work.pairs, len(work.pairs) // 2, None))[:count], folder / "trial")
        size = min(BATCH_SIZES, key=lambda size: measure([*command(trial), size], threads).seconds)
        return size, measure([*command(text(work.pairs, folder / "all")), size], threads)

    size, usage = at_best_size(
        lambda text: [*BASELINES, "plain", work.model, *text, threads], as_words
    )
    difference = np.abs(np.array(usage.printed.split(), float) - work.scores(output)).max()
    yield f"plain torch (batches of {size}; scores within {difference:.0e})", usage
    if pymarian:
        seed_text = as_ids(work.pairs[:100], model, folder / "seed")
        marian = marian_scorer(pymarian, model, seed_text, folder, threads)
        size, usage = at_best_size(
            lambda text: [*marian, "-t", *text, "--mini-batch"],
            lambda pairs, stem: as_ids(pairs, model, stem),
        )
        if len(usage.printed.split()) != len(work.pairs):
            raise click.ClickException("Marian did not score every pair")
        yield f"Marian (batches of {size})", usage


@click.command(help=__doc__)
@click.option("--pymarian", metavar="PATH")
@click.option("--source", metavar="TEXT", help="For the filtered table and the list.")
@click.option("--table", type=Path)
@click.option("--phrase-model", metavar="DIR", help="A cho model, for the tables.")
@click.option("--fast-model", metavar="DIR", help="A self-normalised one.")
@click.option("--nbest", metavar="LIST")
@click.option("--sentence-model", metavar="DIR", help="An rnnsearch model, for the list.")
@click.option("--threads", default=2)
@click.option("--repeats", default=3, help="Of ours and the limit, in turn; the median counts.")
def main(
    pymarian: str | None,
    source: str | None,
    table: Path | None,
    phrase_model: str,
    fast_model: str | None,
    nbest: str | None,
    sentence_model: str,
    threads: int,
    repeats: int,
) -> None:
    def workloads(folder: Path) -> Iterator[tuple[Workload, str | None]]:
        if table and source:
            yield filtered_workload(table, source, phrase_model, folder), fast_model
        if nbest and source:
            yield list_workload(nbest, source, sentence_model), None
        if table:
            yield table_workload("whole table", table, phrase_model), fast_model

    with tempfile.TemporaryDirectory() as scratch:
        for work, fast in workloads(Path(scratch)):
            print(f"\n{work.name}: {len(work.pairs):,} pairs, {threads} thread(s)")
            folder, ours = Path(tempfile.mkdtemp(dir=scratch)), 0.0
            for name, usage in contest(work, fast, pymarian, threads, repeats, folder):
                ours = ours or usage.seconds
                memory = f"{usage.megabytes:5.0f} MB" if usage.megabytes else " " * 8
                print(
                    f"{usage.seconds:8.1f} s {usage.seconds / ours:6.2f} x ours {memory}  {name}",
                    flush=True,
                )
    print(DIFFERENCES)


if __name__ == "__main__":
    main()
