"""Compare the optimisers on one n-best list: with Moses's own, or by cross-validation."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click
import numpy as np

from moses_bridge.core.features import Weights
from moses_bridge.evaluation.bleu_stats import bleu
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.pool import HypothesisPool, References

FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
# What train-model.perl writes for each column.
UNTUNED = {
    "LexicalReordering0": 0.3,
    "Distortion0": 0.3,
    "LM0": 0.5,
    "WordPenalty0": -1.0,
    "PhrasePenalty0": 0.2,
    "TranslationModel0": 0.2,
}


@click.group(help=__doc__)
def main() -> None:
    pass


def measure(name: str, command: Sequence[object], folder: str, pattern: str = "") -> None:
    """Print a command's times, and the BLEU that `pattern` finds in its messages."""
    started, before = time.perf_counter(), os.times()
    result = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    wall, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
    if result.returncode:
        raise click.ClickException(f"{name}:\n{result.stderr[-2000:]}")
    score = float(re.findall(pattern, result.stdout + result.stderr)[-1]) if pattern else 0
    shown = f"  BLEU {score * (100 if score < 1 else 1):.2f}" if pattern else ""
    print(f"{name:18} {wall:6.1f} s wall {cpu:6.1f} s CPU{shown}", flush=True)


@main.command()
@click.argument("nbest", type=FILE)
@click.argument("reference", type=FILE)
@click.option("--moses-root", type=click.Path(exists=True), envvar="MOSES_ROOT", required=True)
def against_moses(nbest: Path, reference: Path, moses_root: str) -> None:
    """Tune from untuned weights, on one thread. Our times include reading the list."""
    layout = next(read_nbest(nbest)).hypothesis.layout
    columns = [(n, UNTUNED.get(n, 0.0)) for n, size in layout.features for _ in range(size)]
    start = np.array([weight for _, weight in columns])
    programs = Path(moses_root).resolve() / "bin"
    with tempfile.TemporaryDirectory() as folder:
        write_weights(Path(folder, "start"), Weights.from_vector(layout, start))
        for method in get_args(Method):
            command = [Path(sys.executable).with_name("tune-weights"), "--nbest", nbest]
            command += ["--ref", reference, "--weights=start", "--threads=1", "--method", method]
            measure(f"tune-weights {method}", command, folder, r"after ([0-9]+\.[0-9]+)")

        start /= np.abs(start).sum()  # as mert-moses.pl does
        lines = (f"{name}= {weight}\n" for (name, _), weight in zip(columns, start, strict=True))
        Path(folder, "dense").write_text("".join(lines))
        bounds = [" ".join(map(str, row)) for row in (start, start * 0, start * 0 + 1)]
        Path(folder, "init.opt").write_text("\n".join(bounds) + "\n")
        data = ["--ffile", "features", "--scfile", "scores"]
        measure("extractor", [programs / "extractor", *data, "-r", reference, "-n", nbest], folder)
        mert = [
            programs / "mert",
            *data,
            "-d",
            len(start),
            "--ifile",
            "init.opt",
            "-n",
            20,
            "-r",
            1,
        ]
        measure("mert -n 20", mert, folder, r"Best point:.*=> ([0-9.]+)")
        kbmira = [programs / "kbmira", *data, "--dense-init", "dense", "-r", 1, "-o", "tuned"]
        measure("kbmira", kbmira, folder, r"Best BLEU = ([0-9.]+)")


@main.command()
@click.argument("nbest", type=FILE)
@click.argument("reference", type=FILE)
@click.option("--splits", default=4, help="Random splits into halves.")
def cross_validate(nbest: Path, reference: Path, splits: int) -> None:
    """Tune on each half of the sentences from the list's own weights, and translate the other."""
    pool = HypothesisPool(References.read([reference]))
    added = pool.add(nbest)
    start = added.weights.vector(pool.layout)
    candidates, hidden = pool.candidates()
    sentences = len(candidates.starts) - 1
    print(f"before BLEU {added.bleu:.2f}")
    for method in get_args(Method):
        scores = []
        for seed in range(splits):
            random = np.random.default_rng(seed)
            half = random.permutation(sentences) < sentences // 2
            total = np.zeros(candidates.statistics.shape[1])
            for seen in (half, ~half):
                rows = seen[candidates.sentences]
                problem = (candidates.selected(rows), hidden[rows], pool.layout, start)
                weights = Optimiser(method).optimise(*problem, random)
                chosen = candidates.best_rows(candidates.scores(weights) + hidden)
                total += candidates.statistics[chosen[~seen]].sum(axis=0)
            scores.append(float(bleu(total)))
        spread = f"from {min(scores):.2f} to {max(scores):.2f}"
        print(f"{method:6} BLEU {np.mean(scores):.2f} held out, {spread}", flush=True)


if __name__ == "__main__":
    main()
