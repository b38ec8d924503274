"""Measure how times change with the cores, the table's length, and a busy neighbour."""

import statistics
import sys
import tempfile
from collections.abc import Sequence
from itertools import count, islice, product
from pathlib import Path

import click
from processes import installed, measure

from moses_bridge.core.children import child_process
from moses_bridge.io.reading import read_lines
from moses_bridge.io.writing import write_lines
from phrase_scorer.training.training_folder import read_curve


@click.group(help=__doc__)
def main() -> None:
    pass


def score(table: Path, options: Sequence[object], cores: int, label: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        output = ["-o", Path(folder, "scored.gz"), "--quiet"]
        run = measure([installed("phrase-score"), table, *output, *options], cores=cores)
    print(f"{label}: {run.wall_seconds:.1f} s, {run.peak_bytes / 1e6:.0f} MB", flush=True)
    return run.wall_seconds


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("table", type=Path)
@click.argument("options", nargs=-1)
@click.option("--cores", "number", default=2)
@click.option("--repeats", default=1, help="Runs of each setting. The ratios use their medians.")
def cores(table: Path, options: tuple[str, ...], number: int, repeats: int) -> None:
    """Time scoring on one core, on threads and on Dask workers. OPTIONS go to phrase-score."""
    ways = [("--threads", 1), ("--threads", number), ("--workers", number)]
    rounds = [
        [score(table, [*options, flag, used], used, f"{flag} {used}") for flag, used in ways]
        for _ in range(repeats)
    ]
    one, threads, workers = map(statistics.median, zip(*rounds, strict=True))
    print(f"threads are {one / threads:.2f} times as fast as one core, workers {one / workers:.2f}")


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("table", type=Path)
@click.argument("options", nargs=-1)
@click.option("--lines", default=10_000_000)
@click.option("--cores", "number", default=2)
def length(table: Path, options: tuple[str, ...], lines: int, number: int) -> None:
    """Time scoring TABLE, and TABLE repeated up to --lines lines. OPTIONS go to phrase-score.

    Nothing is shared between shards, so a repeated line costs as much as a new one.
    """
    with tempfile.TemporaryDirectory() as folder:
        long, own_lines = Path(folder, "long.gz"), sum(1 for _ in read_lines(table))
        write_lines(long, islice((line for _ in count() for _, line in read_lines(table)), lines))
        short_seconds = score(table, options, number, f"{own_lines:,} lines")
        long_seconds = score(long, options, number, f"{lines:,} lines")
    slowdown = long_seconds / short_seconds
    print(f"{lines / own_lines:.1f} times the lines take {slowdown:.1f} times as long")


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("options", nargs=-1)
@click.option("--cores", "number", default=2)
@click.option("--seeds", default=3)
def training(options: tuple[str, ...], number: int, seeds: int) -> None:
    """Train on one core, on threads and under torchrun. OPTIONS go to hybrid-mt train."""
    launcher = [installed("torchrun"), "--nproc-per-node", number, "--no-python"]
    ways = {"one core": ([], 1), "threads": ([], number), "torchrun": (launcher, 1)}
    for seed, (name, (prefix, threads)) in product(range(1, seeds + 1), ways.items()):
        with tempfile.TemporaryDirectory() as folder:
            train = [installed("hybrid-mt"), "train", *options, "--threads", threads, "-o", folder]
            seconds = measure([*prefix, *train, "--seed", seed], cores=number).wall_seconds
            end = read_curve(Path(folder))[-1]
        times = f"{end.seconds:.1f} s of updates, {seconds:.1f} s in all"
        print(f"{name}, seed {seed}: dev loss {end.dev_loss}, {times}", flush=True)


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("command", nargs=-1, required=True)
def busy(command: tuple[str, ...]) -> None:
    """Time COMMAND alone, and beside a process that never rests. Each run has an empty folder."""

    def seconds() -> float:
        with tempfile.TemporaryDirectory() as folder:
            return measure(command, cwd=Path(folder)).wall_seconds

    alone = seconds()
    with child_process([sys.executable, "-c", "while True: pass"]):
        beside = seconds()
    print(f"alone {alone:.1f} s, beside it {beside:.1f} s: {beside / alone:.2f} times as long")


if __name__ == "__main__":
    main()
