"""`hybrid-mt lm`: an n-gram language model from text or a word list."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("lm", cls=running.Command)
@click.argument("texts", nargs=-1, required=True, metavar="TEXT...")
@click.option("-o", "--output", required=True, metavar="F", help="The ARPA file.")
@shared.count_option("--order", None, "The order.  [default: 5; for characters 10]", least=2)
@shared.units_option
@click.option("--pipeline", metavar="F", help="Tokenise like the target side of this pipeline.")
@shared.sort_memory_option
@shared.reading_options
def main(**options: Any) -> None:
    """Build a Kneser-Ney language model from texts or word lists."""
    from moses_bridge.building.build_language_model import build_language_model

    build_language_model(**options)
