"""`hybrid-mt score`: the log-probability of given translations under a model."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("score", cls=running.Command)
@click.option("--model", multiple=True, required=True, metavar="DIR", help="Model(s) to score by.")
@click.option("--source", metavar="F", help="The source text. A language model needs none.")
@click.option("--target", metavar="F", required=True, help="The translations to score.")
@click.option("-o", "--output", default="-", metavar="F", help="Where to write the scores.")
@click.option("--per-word", is_flag=True, help="Print a score per word and sentence end.")
@shared.pretrained_options
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Print each sentence pair's natural-log probability, and the perplexity.

    With --model repeated, the models score together as an ensemble.
    """
    from phrase_scorer.scorers.score_text import score_text

    score_text(**options)
