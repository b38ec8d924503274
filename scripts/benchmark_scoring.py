"""Compare our scoring's time and memory with Marian's, plain torch's and a lower bound.

The workloads are the table, the part of it that TEXT can use, and TEXT's n-best list. Every scorer
runs as a whole process on the same cores. The lower bound is the time of the unavoidable matrix
products alone. Of a long workload, plain torch scores an even sample, and its time is scaled up.
`pip install pymarian` provides Marian.
"""

import json
import math
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from processes import Run, installed, measure
from scoring_baselines import unavoidable_products

from moses_bridge.core.words import SEPARATOR, Pair
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.io.writing import write_lines
from phrase_scorer.models.storage import StoredModel, load_model

BASELINES = [sys.executable, Path(__file__).with_name("scoring_baselines.py")]
BATCH_SIZES = (16, 32, 64, 128)
TRIAL_WORDS = 15_000
BASELINE_WORDS = 250_000
AS_AVX2 = ["env", "NUMBA_CPU_NAME=haswell", "NUMBA_CPU_FEATURES=+avx2,+fma"]
CAVEATS = """
Marian's model has our embedding, hidden and vocabulary sizes, but does more arithmetic for each
word. Marian and plain torch read plain text and print bare scores, while our commands read, check
and write gzipped Moses files. See docs/results.md."""

Command = list[object]


@dataclass(frozen=True)
class Workload:
    name: str
    pairs: list[Pair]
    model: str
    command: Command
    scores: Callable[[Path], list[float]]
    """Reads the new scores from our output."""
    has_fast_mode: bool = False


def table_workload(name: str, table: Path, model: str) -> Workload:
    def scores(output: Path) -> list[float]:
        return np.log([entry.scores[-1] for entry in read_table(output)]).tolist()

    pairs = [(entry.source, entry.target) for entry in read_table(table)]
    return Workload(
        name, pairs, model, [installed("phrase-score"), table], scores, has_fast_mode=True
    )


def filter_table(table: Path, source: str, output: Path) -> Path:
    usable = SourceFilter(read_sentences(source))
    kept = (entry for entry in read_table(table) if entry.source in usable)
    write_lines(output, (SEPARATOR.join(entry.fields) for entry in kept))
    return output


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


def as_ids(pairs: list[Pair], model: StoredModel, stem: Path) -> list[Path]:
    """Write the pairs as our model's ids, so that Marian scores the same words or subwords."""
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
    pymarian: str, model: StoredModel, text: list[Path], folder: Path, threads: int
) -> Command:
    """Make a Marian model of our model's sizes, and return the command that scores with it."""
    vocabularies = [folder / "source.json", folder / "target.json"]
    for file, side in zip(vocabularies, (model.source, model.target), strict=True):
        ids = {f"w{number}": number for number in range(2, len(side.vocabulary))}
        file.write_text(json.dumps({"</s>": 0, "<unk>": 1} | ids))
    sizes = model.manifest.recipe.model
    common = ["-m", folder / "marian.npz", "-v", *vocabularies, "-w", 256, "--quiet"]
    training = f"--type s2s --after 1u --dim-emb {sizes.embedding} --dim-rnn {sizes.hidden}"
    command = [pymarian, "train", *common, *training.split(), "--cpu-threads", 1, "-t", *text]
    measure(command, cores=1)
    return [pymarian, "score", *common, "--cpu-threads", threads, "--maxi-batch", 100]


def at_best_batch_size(
    command: Callable[[list[Pair]], Command], pairs: list[Pair], cores: int
) -> tuple[int, Run]:
    """Find the fastest batch size on a sample of the pairs, then score them all with it.

    `command` writes the pairs and returns a command line that lacks only the batch size.
    """
    count = int(TRIAL_WORDS / np.mean([len(target) + 1 for _, target in pairs]))
    middle = len(pairs) // 2
    trial = command(pairs[middle : middle + count])
    size = min(BATCH_SIZES, key=lambda size: measure([*trial, size], cores=cores).wall_seconds)
    return size, measure([*command(pairs), size], cores=cores)


def print_agreement(name: str, exact: list[float], fast: list[float]) -> None:
    ranks = [np.argsort(np.argsort(scores)) for scores in (exact, fast)]
    errors = np.abs(np.subtract(exact, fast))
    print(
        f"{name}: rank correlation {np.corrcoef(*ranks)[0, 1]:.5f} with exact scores. The logs are "
        f"off by {errors.mean():.3f} on average, and by at most {errors.max():.2f}."
    )


def compare(
    work: Workload, pymarian: str | None, plain: bool, threads: int, repeats: int, folder: Path
) -> None:
    """Print a row for each scorer. A repeated one has its median time and its largest memory."""
    model, output, stem = load_model(work.model), folder / "output.gz", folder / "text"
    products = json.dumps(unavoidable_products(model, work.pairs))
    ours = [*work.command, "--threads", threads, "--quiet", "-o"]
    scoring = {"ours": [*ours, output]}
    if work.has_fast_mode:
        scoring["ours, --fast"] = [*ours, folder / "fast.gz", "--fast"]
        scoring["ours, compiled for AVX2"] = [*AS_AVX2, *ours, folder / "avx2.gz"]
        scoring["ours, --fast, compiled for AVX2"] = [*AS_AVX2, *ours, folder / "avx2.gz", "--fast"]
    runs: dict[str, list[Run]] = {name: [] for name in scoring}
    exact, bounds = runs["ours"], []
    for _ in range(repeats):
        for name, command in scoring.items():
            runs[name].append(measure([*command, "--model", work.model], cores=threads))
        bound = measure([*BASELINES, "lower-bound", products, threads], cores=threads)
        bounds.append(float(bound.stdout))

    def print_row(name: str, seconds: list[float], memory: str = "") -> None:
        median = statistics.median(seconds)
        ratio = median / statistics.median(run.wall_seconds for run in exact)
        each = f" ({', '.join(f'{value:.1f}' for value in seconds)})" if len(seconds) > 1 else ""
        print(f"{median:8.1f} s {ratio:6.2f} x ours {memory:>8}  {name}{each}", flush=True)

    def print_runs(name: str, *runs: Run) -> None:
        peak = max(run.peak_bytes for run in runs)
        print_row(name, [run.wall_seconds for run in runs], f"{peak / 1e6:.0f} MB")

    for name, repeated in runs.items():
        print_runs(name, *repeated)
    print_row("lower bound", bounds)
    for name, file in (("--fast", "fast.gz"), ("--fast for AVX2", "avx2.gz")) * work.has_fast_mode:
        print_agreement(name, *map(work.scores, (output, folder / file)))

    def print_baseline(name: str, command: Callable[[list[Pair]], Command], step: int = 1) -> Run:
        sample = work.pairs[::step]
        size, run = at_best_batch_size(command, sample, threads)
        if len(run.stdout.split()) != len(sample):
            raise click.ClickException(f"{name} did not score every pair")
        whole = run._replace(wall_seconds=run.wall_seconds * len(work.pairs) / len(sample))
        print_runs(f"{name} (batches of {size}, one pair in {step})", whole)
        return run

    if plain:
        torch = [*BASELINES, "plain", work.model]
        step = math.ceil(sum(len(target) + 1 for _, target in work.pairs) / BASELINE_WORDS)
        run = print_baseline(
            "plain torch", lambda pairs: [*torch, *as_words(pairs, stem), threads], step
        )
        difference = np.abs(np.array(run.stdout.split(), float) - work.scores(output)[::step]).max()
        print(f"Its scores are within {difference:.0e} of ours.")
    if pymarian:
        seed_text = as_ids(work.pairs[:100], model, stem)
        marian = [*marian_scorer(pymarian, model, seed_text, folder, threads), "-t"]
        print_baseline(
            "Marian", lambda pairs: [*marian, *as_ids(pairs, model, stem), "--mini-batch"]
        )


@click.command(help=__doc__)
@click.option("--pymarian", metavar="PATH")
@click.option("--plain/--no-plain", default=True, help="Also run our models in plain torch.")
@click.option("--source", metavar="TEXT", help="The text to filter by, and the list's source.")
@click.option("--table", type=Path)
@click.option("--phrase-model", metavar="DIR", help="A cho model, for the tables.")
@click.option("--nbest", metavar="LIST")
@click.option("--sentence-model", metavar="DIR", help="An rnnsearch model, for the list.")
@click.option("--threads", default=2)
@click.option("--repeats", default=3, help="Runs of our commands and of the lower bound.")
def main(
    pymarian: str | None,
    plain: bool,
    source: str | None,
    table: Path | None,
    phrase_model: str,
    nbest: str | None,
    sentence_model: str,
    threads: int,
    repeats: int,
) -> None:
    def workloads(folder: Path) -> Iterator[Workload]:
        if table and source:
            filtered = filter_table(table, source, folder / "filtered.gz")
            yield table_workload("filtered table", filtered, phrase_model)
        if nbest and source:
            yield list_workload(nbest, source, sentence_model)
        if table:
            yield table_workload("whole table", table, phrase_model)

    with tempfile.TemporaryDirectory() as scratch:
        for work in workloads(Path(scratch)):
            print(f"\n{work.name}: {len(work.pairs):,} pairs, {threads} thread(s)")
            compare(work, pymarian, plain, threads, repeats, Path(tempfile.mkdtemp(dir=scratch)))
    print(CAVEATS)


if __name__ == "__main__":
    main()
