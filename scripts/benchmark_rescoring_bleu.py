"""BLEU after rescoring: add models to the development list, tune, and rerank each test list.

LISTS holds moses.ini and SET.nbest.gz; TEXTS holds SET.SOURCE and SET.TARGET. Only the development
set decides the weights.
"""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from moses_bridge.augment.rescore_list import rescore_nbest
from moses_bridge.evaluation.evaluate import evaluate
from moses_bridge.tuning.optimiser import Optimiser
from moses_bridge.tuning.tune_lists import tune_lists
from phrase_scorer.compute.devices import worker_threads
from phrase_scorer.scorers.neural_scorer import load_scorer

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def report(name: str, baseline: Path, systems: Sequence[Path], reference: Path) -> None:
    result = evaluate(systems, [reference], baseline=baseline, metrics=["bleu"])
    for system in result.systems:
        print(
            f"{name:10} {Path(system.name).suffix[1:]:8} BLEU {system.scores['BLEU']}", flush=True
        )


@click.command(help=__doc__)
@click.argument("models", nargs=-1, required=True, type=FOLDER)
@click.option("--lists", type=FOLDER, required=True)
@click.option("--texts", type=FOLDER, required=True)
@click.option("--languages", nargs=2, default=("en", "fr"), metavar="SOURCE TARGET")
@click.option("--dev", default="val", metavar="SET")
@click.option("--test", "tests", multiple=True, default=("test2016", "test2017"), metavar="SET")
@click.option("--method", default=Optimiser().method)
@click.option("--threads", type=int)
@click.option("--keep", type=FOLDER, help="Leave the rescored lists and the weights here.")
def main(
    models: Sequence[Path],
    lists: Path,
    texts: Path,
    languages: tuple[str, str],
    dev: str,
    tests: Sequence[str],
    method: str,
    threads: int | None,
    keep: Path | None,
) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    scorers = [load_scorer(folder, name=f"Neural{n}") for n, folder in enumerate(models)]
    with tempfile.TemporaryDirectory() as scratch, worker_threads(threads, "cpu") as workers:
        folder, ini = keep or Path(scratch), lists / "moses.ini"
        weights = folder / "weights"
        for name in (dev, *tests):
            source, reference = (texts / f"{name}.{language}" for language in languages)
            rescored, moses, tuned = (folder / f"{name}.{end}" for end in ("gz", "moses", "tuned"))
            nbest = lists / f"{name}.nbest.gz"
            rescore_nbest(nbest, source, scorers, output=rescored, best=moses, threads=workers)
            if name == dev:
                optimiser = Optimiser(method, threads=workers)  # type: ignore[arg-type]
                tune_lists([rescored], [reference], ini=ini, output=weights, optimiser=optimiser)
            rescore_nbest(rescored, source, best=tuned, ini=ini, weights=weights)
            report(name, moses, [tuned], reference)


if __name__ == "__main__":
    main()
