"""`hybrid-mt translate`."""

from typing import Any

import click

from phrase_scorer.cli import common


@click.command("translate", cls=common.Command)
@click.option(
    "--model", "models", multiple=True, required=True, metavar="DIR", help="Repeat for an ensemble."
)
@click.option("--source", default="-", metavar="F", help="The text to translate.")
@click.option("-o", "--output", default="-", metavar="F")
@click.option("--beam", type=click.IntRange(1), default=5, metavar="N", help="The beam's width.")
@click.option(
    "--length-penalty",
    default=1.0,
    metavar="A",
    help="Rank by log-probability / length^A; 0 for no normalisation.",
)
@click.option(
    "--nbest", type=click.IntRange(1), metavar="N", help="Write an N-best list in Moses's format."
)
@click.option("--sample", is_flag=True, help="Draw translations at random instead of searching.")
@click.option("--temperature", default=1.0, metavar="T", help="For --sample; lower is safer.")
@click.option("--alignments", is_flag=True, help="Append ' ||| 0-0 1-2 ...' from the attention.")
@click.option(
    "--replace-unknown/--no-replace-unknown",
    default=True,
    help="Fill in <unk> through attention or PosUnk.",
)
@click.option("--dictionary", metavar="F", help="Lines of 'source target' to fill it in from.")
@common.seed_option
@common.threads_option
@common.device_option
@common.encoding_option
@common.max_words_option
def main(**options: Any) -> None:
    """Translate text with neural models: one line out for each line in."""
    from phrase_scorer.jobs.translate import translate

    translate(**options)
