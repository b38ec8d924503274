"""`hybrid-mt inspect`."""

import logging
from typing import Any

import click

from phrase_scorer.cli import running, shared

log = logging.getLogger(__name__)


@click.command("inspect", cls=running.Command)
@click.option("--model", required=True, metavar="DIR")
@click.option("--table", required=True, metavar="F", help="A text phrase table.")
@click.option("-o", "--output", required=True, metavar="DIR", help="For the page and the vectors.")
@shared.count_option(
    "--column",
    None,
    "The table's score to compare with, from 0.  [default: Moses's p(t|s)]",
    least=0,
)
@click.option(
    "--phrases", metavar="F", help="Export these, one a line.  [default: the most frequent 1,000]"
)
@shared.count_option("--neighbours", 10, "For each phrase.")
@click.option("--source", metavar="F", help="Draw attention maps for sentences of this text.")
@shared.seed_option
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Compare a model with a phrase table, and export its phrase vectors."""
    from phrase_scorer.jobs.inspect_model import inspect_model

    log.info(f"Wrote {inspect_model(**options)}.")
