"""`hybrid-mt score`."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("score", cls=running.Command)
@click.option(
    "--model", "models", multiple=True, required=True, metavar="DIR", help="Repeat for an ensemble."
)
@click.option("--source", metavar="F", help="Not needed for a language model.")
@click.option("--target", metavar="F", required=True)
@click.option("-o", "--output", default="-", metavar="F")
@click.option("--per-word", is_flag=True, help="A score for each word and for the sentence's end.")
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Print each sentence pair's natural-log probability, and the perplexity."""
    from phrase_scorer.jobs.score_text import score_text

    score_text(**options)
