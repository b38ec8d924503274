"""The options that name a benchmark's texts, and BLEU against their references."""

from collections.abc import Callable
from pathlib import Path

import click

import phrase_scorer

FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def set_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that name the dev and test sets. The defaults are Multi30k's names."""
    options = [
        click.option("--texts", type=FOLDER, required=True, help="Has SET.SOURCE and SET.TARGET."),
        click.option("--languages", nargs=2, default=("en", "fr"), metavar="SOURCE TARGET"),
        click.option("--dev", default="val", metavar="SET"),
        click.option(
            "--test", "tests", multiple=True, default=("test2016", "test2017"), metavar="SET"
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def bleu(translation: Path, reference: Path) -> str:
    """sacreBLEU's score of tokenised text, as `hybrid-mt evaluate` prints it."""
    (system,) = phrase_scorer.evaluate(translation, reference, metric="bleu").systems
    return str(system.scores["BLEU"])
