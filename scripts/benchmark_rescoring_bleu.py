"""Rescore n-best lists with MODELS, and print BLEU before and after reranking.

The weights are tuned on the dev set's list alone.
"""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
from corpora import FOLDER, set_options

from phrase_scorer import evaluate, load_scorer, rescore_nbest, tune_lists
from phrase_scorer.compute.devices import torch_threads


def report(name: str, baseline: Path, reranked: Path, reference: Path) -> None:
    result = evaluate([reranked], [reference], baseline=baseline, metric="bleu")
    for label, system in zip(("moses", "tuned"), result.systems, strict=True):
        print(f"{name:10} {label:8} BLEU {system.scores['BLEU']}", flush=True)


@click.command(help=__doc__)
@click.argument("models", nargs=-1, required=True, type=FOLDER)
@click.option("--lists", type=FOLDER, required=True, help="Has moses.ini and SET.nbest.gz.")
@set_options
@click.option("--method", default="mira")
@click.option("--threads", default=1)
@click.option("--keep", type=FOLDER, help="Leave the rescored lists and the weights here.")
def main(
    models: Sequence[Path],
    lists: Path,
    texts: Path,
    languages: tuple[str, str],
    dev: str,
    tests: Sequence[str],
    method: str,
    threads: int,
    keep: Path | None,
) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    scorers = [load_scorer(folder, name=f"Neural{n}") for n, folder in enumerate(models)]
    with tempfile.TemporaryDirectory() as scratch, torch_threads(1):
        folder, ini = keep or Path(scratch), lists / "moses.ini"
        weights = folder / "weights"
        for name in (dev, *tests):
            source, reference = (texts / f"{name}.{language}" for language in languages)
            rescored, moses, tuned = (folder / f"{name}.{end}" for end in ("gz", "moses", "tuned"))
            nbest = lists / f"{name}.nbest.gz"
            rescore_nbest(nbest, source, scorers, output=rescored, best=moses, threads=threads)
            if name == dev:
                tune_lists(
                    rescored, reference, ini=ini, output=weights, method=method, threads=threads
                )
            rescore_nbest(rescored, source, best=tuned, ini=ini, weights=weights)
            report(name, moses, tuned, reference)


if __name__ == "__main__":
    main()
