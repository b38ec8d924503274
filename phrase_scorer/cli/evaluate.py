"""`hybrid-mt evaluate`: BLEU and other metrics, with significance, oracles and subsets."""

import dataclasses
import json
from typing import Any

import click

from moses_bridge.evaluation.metrics import DEFAULT_METRICS, MAX_TER_WORDS, METRICS
from phrase_scorer.cli import running, shared


@click.command("evaluate", cls=running.Command, short_help="Score translations against references.")
@click.argument("translations", nargs=-1, metavar="[TRANSLATION]...")
@click.option("--ref", multiple=True, required=True, metavar="F", help="Reference; repeatable.")
@click.option("--baseline", metavar="F", help="Test significance against this translation.")
@click.option("--nbest", metavar="F", help="Also score this n-best list's 1-best and oracle.")
@click.option("--source", metavar="F", help="The source text; adds BLEU by sentence length.")
@click.option("--model", metavar="DIR", help="Also give BLEU where this model knows every word.")
@click.option(
    "--train-source", metavar="F", help="Also give BLEU where this text has every source word."
)
@click.option(
    "--metric",
    type=click.Choice(METRICS),
    multiple=True,
    default=DEFAULT_METRICS,
    help="A metric to report; repeatable.",
)
@click.option(
    "--tokenize",
    type=click.Choice(["auto", "none", "13a", "intl", "char", "zh"]),
    default="auto",
    help="BLEU's tokeniser. auto: none for tokenised text, 13a for raw, zh or char if unspaced.",
)
@click.option("--lowercase", is_flag=True, help="Ignore case.")
@shared.count_option("--length-step", 10, "Width in words of each sentence-length group.")
@shared.count_option("--samples", 1000, "Bootstrap samples for the significance test.", most=10**5)
@shared.count_option(
    "--max-ter-words", MAX_TER_WORDS, "Leave out TER, which is slow, for longer lines."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@shared.seed_option
@shared.reading_options
def main(translations: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Score each TRANSLATION (by default, standard input) against references."""
    from moses_bridge.io.writing import write_lines
    from phrase_scorer.report.evaluate import evaluate

    result = evaluate(translations or (() if options["nbest"] else "-"), **options)
    text = json.dumps(dataclasses.asdict(result), indent=2) if as_json else result.table()
    write_lines("-", [text])
