"""`hybrid-mt inspect`: an HTML page that compares a model with a phrase table."""

import logging
from typing import Any

import click

from phrase_scorer.cli import running, shared

log = logging.getLogger(__name__)


@click.command("inspect", cls=running.Command)
@click.option("--model", required=True, metavar="DIR", help="The folder of the model to inspect.")
@click.option("--table", required=True, metavar="F", help="A text phrase table.")
@click.option("-o", "--output", required=True, metavar="DIR", help="Folder for the results.")
@shared.count_option(
    "--column",
    None,
    "The table's score column to compare with, counted from 0.  [default: Moses's p(t|s)]",
    least=0,
)
@click.option(
    "--phrases", metavar="F", help="Phrases to export, one a line.  [default: the top 1,000]"
)
@shared.count_option("--neighbours", 10, "Nearest neighbours to list for each exported phrase.")
@click.option("--source", metavar="F", help="Draw attention maps for sentences of this text.")
@shared.overwrite_option
@shared.seed_option
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Compare a model with a phrase table, and export its phrase vectors."""
    from phrase_scorer.report.inspect_model import inspect_model

    log.info(f"Wrote {inspect_model(**options)}.")
