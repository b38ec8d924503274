"""`hybrid-mt build`: a phrase-based system from parallel text."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("build", cls=running.Command)
@click.option("--source", required=True, metavar="FILE", help="Tokenised source sentences.")
@click.option("--target", required=True, metavar="FILE", help="Their translations, line by line.")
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
@click.option("--order", default=5, metavar="N", help="Order of the language model, 2 to 6.")
@click.option(
    "--max-phrase-length", default=7, metavar="N", help="Longest phrase to extract, in words."
)
@shared.count_option(
    "--max-length",
    None,
    "Drop sentence pairs with over N words on a side, or a length ratio over 9.  "
    "[default: 80; with --alignment, keep them]",
)
@click.option(
    "--sort-memory",
    type=click.IntRange(1),
    default=256,
    metavar="MIB",
    help="Memory for sorting phrase pairs; the rest is done on disk, in DIR.",
)
@shared.seed_option
@shared.threads_option
@shared.reading_options
def main(**options: Any) -> None:
    """Build a phrase-based system from parallel text.

    Writes phrase-table.gz, reordering-table.gz, lm.arpa.gz and an untuned moses.ini, for Moses or
    hybrid-decoder; and alignment.gz, unless --alignment is given.
    """
    from moses_bridge.building.build_system import build_system

    build_system(**options)
