"""Compare our optimisers on one n-best list, against Moses's or by cross-validation."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click
import numpy as np
from corpora import FILE
from processes import installed, measure, moses_root_option

from moses_bridge.core.features import Weights
from moses_bridge.evaluation.bleu_stats import bleu
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.optimiser import Method, Optimiser, PoolTuner
from moses_bridge.tuning.pool import HypothesisPool

# The weight that train-model.perl gives to each column of a feature.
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


def report(name: str, command: Sequence[object], folder: Path, bleu_pattern: str = "") -> None:
    """Run a command, and print its usage and the last BLEU that the pattern finds in its output."""
    run = measure(command, cwd=folder)
    line = f"{name:18} {run.summary()}"
    if bleu_pattern:
        score = float(re.findall(bleu_pattern, run.stdout + run.stderr)[-1])
        percent = score * 100 if score < 1 else score  # Moses's programs print a fraction
        line += f"  BLEU {percent:.2f}"
    print(line, flush=True)


@main.command()
@click.argument("nbest", type=FILE)
@click.argument("reference", type=FILE)
@moses_root_option
def against_moses(nbest: Path, reference: Path, moses_root: Path) -> None:
    """Tune from Moses's default weights, on one thread. Our times include reading the list."""
    layout = next(read_nbest(nbest)).hypothesis.layout
    columns = [(n, UNTUNED.get(n, 0.0)) for n, size in layout.features for _ in range(size)]
    start = np.array([weight for _, weight in columns])
    programs = moses_root / "bin"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_weights(folder / "start", Weights.from_vector(layout, start))
        for method in get_args(Method):
            command = [installed("tune-weights"), "--nbest", nbest]
            command += ["--ref", reference, "--weights=start", "--threads=1", "--method", method]
            report(f"tune-weights {method}", command, folder, r"after ([0-9]+\.[0-9]+)")

        start /= np.abs(start).sum()  # as mert-moses.pl does
        lines = (f"{name}= {weight}\n" for (name, _), weight in zip(columns, start, strict=True))
        Path(folder, "dense").write_text("".join(lines))
        bounds = [" ".join(map(str, row)) for row in (start, start * 0, start * 0 + 1)]
        Path(folder, "init.opt").write_text("\n".join(bounds) + "\n")
        data = ["--ffile", "features", "--scfile", "scores"]
        report("extractor", [programs / "extractor", *data, "-r", reference, "-n", nbest], folder)
        mert = [programs / "mert", *data, "--ifile", "init.opt"]
        mert += ["-d", len(start), "-n", 20, "-r", 1]
        report("mert -n 20", mert, folder, r"Best point:.*=> ([0-9.]+)")
        kbmira = [programs / "kbmira", *data, "--dense-init", "dense", "-r", 1, "-o", "tuned"]
        report("kbmira", kbmira, folder, r"Best BLEU = ([0-9.]+)")


@main.command()
@click.argument("nbest", type=FILE)
@click.argument("reference", type=FILE)
@click.option("--splits", default=4, help="The number of random splits into halves.")
def cross_validate(nbest: Path, reference: Path, splits: int) -> None:
    """Tune on each half of the sentences, from the list's own weights, and rerank the other."""
    pool = HypothesisPool(References.read([reference]))
    added = pool.add(nbest)
    start = added.totals.weights.vector(pool.layout)
    candidates, hidden = pool.candidates()
    sentences = len(candidates.starts) - 1
    print(f"before BLEU {added.quality:.2f}")
    for method in get_args(Method):
        tuner, scores = PoolTuner(Optimiser(method), candidates, hidden, pool.layout), []
        for seed in range(splits):
            random = np.random.default_rng(seed)
            half = random.permutation(sentences) < sentences // 2
            total = np.zeros(candidates.statistics.shape[1])
            for seen in (half, ~half):
                weights = tuner.on_sentences(seen).optimise(start, random)
                total += tuner.statistics(weights)[~seen].sum(axis=0)
            scores.append(float(bleu(total)))
        spread = f"from {min(scores):.2f} to {max(scores):.2f}"
        print(f"{method:6} BLEU {np.mean(scores):.2f} held out, {spread}", flush=True)


if __name__ == "__main__":
    main()
