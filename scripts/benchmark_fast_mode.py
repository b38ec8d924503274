"""What the fast mode costs: its agreement with exact scores, and BLEU with each column.

TEXTS holds SET.SOURCE and SET.TARGET. Each system starts from the tuned INI, is tuned again on the
development set, and is decoded by the built-in decoder.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from scipy.stats import spearmanr

from moses_bridge.formats.table.phrase_table import read_table
from phrase_scorer import BuiltinDecoder, evaluate, score_table, tune_system


def compare(table: Path, model: str, folder: Path) -> None:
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
@click.option("--model", required=True, metavar="DIR", help="The default model.")
@click.option("--fast-model", required=True, metavar="DIR", help="The self-normalised one.")
@click.option("--texts", type=Path, required=True)
@click.option("--languages", nargs=2, default=("en", "fr"), metavar="SOURCE TARGET")
@click.option("--dev", default="val", metavar="SET")
@click.option("--test", "tests", multiple=True, default=("test2016", "test2017"), metavar="SET")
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
        compare(table, fast_model, folder := Path(scratch))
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
                    (system,) = evaluate([output], sets[test][1:], metrics=["bleu"]).systems
                    results.append(f"{test} {system.scores['BLEU']}")
                print(f"{name}, seed {seed}: {', '.join(results)}", flush=True)


if __name__ == "__main__":
    main()
