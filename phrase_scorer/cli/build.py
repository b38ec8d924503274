"""`hybrid-mt build`: a phrase-based system from parallel text."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("build", cls=running.Command, many=["--train"])
@shared.pairs_option("--train", "The training text")
@click.option("--source", metavar="FILE", help="Instead of --train: source sentences.")
@click.option("--target", metavar="FILE", help="Their translations, line by line.")
@shared.columns_option
@shared.text_options
@click.option("-o", "--output", required=True, metavar="DIR", help="Folder for the system.")
@click.option(
    "--alignment", metavar="FILE", help="Word links such as 0-0 2-1.  [default: computed]"
)
@click.option(
    "--lm-text",
    multiple=True,
    metavar="FILE",
    help="Text for the language model; may be repeated.  [default: the target side]",
)
@click.option(
    "--extra-text",
    multiple=True,
    metavar="FILE",
    help="Target-side text or a word list for a further language model; may be repeated.",
)
@click.option(
    "--order", default=5, metavar="N", help="Order of the language models; for characters 10."
)
@click.option(
    "--max-phrase-length", default=7, metavar="N", help="Longest phrase; for characters 10."
)
@click.option(
    "--reordering/--no-reordering", default=True, help="Let phrases move; for characters, not."
)
@shared.count_option(
    "--max-length",
    None,
    "Drop sentence pairs with over N words on a side, or a length ratio over 9.  "
    "[default: 80, or 400 characters; with --alignment, keep them]",
)
@shared.sort_memory_option
@shared.overwrite_option
@shared.seed_option
@shared.threads_option
@shared.reading_options
def main(**options: Any) -> None:
    """Build a phrase-based system from parallel text.

    Writes phrase-table.gz, reordering-table.gz, lm.arpa.gz and an untuned moses.ini, for Moses or
    hybrid-decoder; and alignment.gz, unless --alignment is given.
    """
    from moses_bridge.building.build_system import build_from_pairs

    given = {name: options[name] for name in running.stated_options()}
    build_from_pairs(given.pop("train", ()), **given)
