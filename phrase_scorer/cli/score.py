"""`hybrid-mt score`."""

import logging
from itertools import chain
from typing import Any

import click

from phrase_scorer.cli import common

log = logging.getLogger(__name__)


@click.command("score", cls=common.Command)
@click.option(
    "--model", "models", multiple=True, required=True, metavar="DIR", help="Repeat for an ensemble."
)
@click.option("--source", metavar="F", help="Not needed for a language model.")
@click.option("--target", metavar="F", required=True)
@click.option("-o", "--output", default="-", metavar="F")
@click.option("--per-word", is_flag=True, help="A score for each word and for the sentence's end.")
@common.threads_option
@common.device_option
@common.encoding_option
@common.max_words_option
def main(output: str, per_word: bool, **options: Any) -> None:
    """Print each sentence pair's natural-log probability, and the perplexity."""
    from moses_bridge.io.writing import check_outputs, write_lines
    from phrase_scorer.jobs.score_text import score_text
    from phrase_scorer.models.storage import model_files

    stored = chain.from_iterable(map(model_files, options["models"]))
    check_outputs([output], [options["source"], options["target"], *stored])
    scores = score_text(**options)
    rows = scores.words if per_word else ([total] for total in scores.sentences)
    write_lines(output, (" ".join(f"{score:.6f}" for score in row) for row in rows))
    log.info(f"Perplexity: {scores.perplexity:.3f} over {sum(map(len, scores.words)):,} words.")
