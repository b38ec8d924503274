"""Compare `phrase-score --fast` with exact scoring, by the scores and by BLEU.

The table is scored three ways: by the default model, and by the self-normalised model with and
without --fast. Each time, the system is tuned on the dev set, starting from the weights of --ini,
and the built-in decoder translates the test sets.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from corpora import bleu, set_options
from scipy.stats import spearmanr

from moses_bridge.formats.table.phrase_table import read_table
from phrase_scorer import BuiltinDecoder, score_table, tune_system


def compare_scores(table: Path, model: str, folder: Path) -> None:
    columns = []
    for fast in (False, True):
        output = score_table(table, folder / "whole.gz", models=model, fast=fast).output
        columns.append(np.log([entry.scores[-1] for entry in read_table(output)]))
    exact, estimate = columns
    print(
        f"{len(exact):,} pairs: rank correlation {spearmanr(exact, estimate)[0]:.4f}, mean exact "
        f"log score {exact.mean():.2f}, mean absolute error {np.abs(exact - estimate).mean():.2f}",
        flush=True,
    )


@click.command(help=__doc__)
@click.option("--table", type=Path, required=True)
@click.option("--ini", type=Path, required=True)
@click.option("--model", required=True, metavar="DIR", help="A model trained without --fast.")
@click.option("--fast-model", required=True, metavar="DIR", help="A model trained with --fast.")
@set_options
@click.option("--seeds", default=3)
@click.option("--rounds", default=4)
def main(
    table: Path,
    ini: Path,
    model: str,
    fast_model: str,
    texts: Path,
    languages: tuple[str, str],
    dev: str,
    tests: Sequence[str],
    seeds: int,
    rounds: int,
) -> None:
    sets = {name: [texts / f"{name}.{side}" for side in languages] for name in (dev, *tests)}
    columns = {
        "default model, exact": (model, False),
        "self-normalised, exact": (fast_model, False),
        "self-normalised, fast": (fast_model, True),
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        compare_scores(table, fast_model, folder)
        every_source, scored, tuned, output = (folder / n for n in ("all", "in", "tuned", "out"))
        every_source.write_bytes(b"".join(source.read_bytes() for source, _ in sets.values()))
        for name, (scorer, fast) in columns.items():
            options = {"ini": ini, "ini_out": scored, "filter_source": every_source}
            score_table(table, folder / "table.gz", models=scorer, fast=fast, **options)
            for seed in range(1, seeds + 1):
                tune_system(
                    scored, sets[dev][0], sets[dev][1:], output=tuned, rounds=rounds, seed=seed
                )
                decoder, results = BuiltinDecoder(tuned, flags=["-threads", "all"]), []
                for test in tests:
                    decoder.translate_file(sets[test][0], output)
                    results.append(f"{test} {bleu(output, sets[test][1])}")
                print(f"{name}, seed {seed}: {', '.join(results)}", flush=True)


if __name__ == "__main__":
    main()
