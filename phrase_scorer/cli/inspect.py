"""`hybrid-mt inspect`."""

import logging
from typing import Any

import click

from phrase_scorer.cli import common

log = logging.getLogger(__name__)


@click.command("inspect", cls=common.Command)
@click.option("--model", required=True, metavar="DIR")
@click.option("--table", required=True, metavar="F", help="A text phrase table.")
@click.option("-o", "--output", required=True, metavar="DIR", help="For the page and the vectors.")
@click.option(
    "--column",
    type=click.IntRange(0),
    metavar="N",
    help="The table's score to compare with, from 0.  [default: Moses's p(t|s)]",
)
@click.option(
    "--phrases", metavar="F", help="Export these, one a line.  [default: the most frequent 1,000]"
)
@click.option(
    "--neighbours", type=click.IntRange(1), default=10, metavar="N", help="For each phrase."
)
@click.option("--source", metavar="F", help="Draw attention maps for sentences of this text.")
@common.seed_option
@common.threads_option
@common.device_option
@common.encoding_option
@common.max_words_option
def main(**options: Any) -> None:
    """Compare a model with a phrase table, and export its phrase vectors."""
    from phrase_scorer.jobs.inspect_model import inspect_model

    log.info(f"Wrote {inspect_model(**options)}.")
