"""`hybrid-mt tokenise`: the user's text to a system's tokens, and back."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("tokenise", cls=running.Command)
@click.option("--pipeline", required=True, metavar="F", help="The system's text-pipeline.json.")
@click.option("--source", default="-", metavar="F", help="The text to translate.")
@click.option("--target", metavar="F", help="Tokenise this reference of the source instead.")
@click.option("--restore", metavar="F", help="Turn these translated tokens into text instead.")
@click.option("-o", "--output", default="-", metavar="F", help="Where to write the lines.")
@shared.reading_options
def main(**options: Any) -> None:
    """Make the tokens that a system of raw text or characters reads, or restore its output.

    hybrid-mt translate does both by itself. This is for Moses:

    \b
      hybrid-mt tokenise --pipeline text-pipeline.json --source new.en | moses -f moses.ini |
      hybrid-mt tokenise --pipeline text-pipeline.json --source new.en --restore -
    """
    from moses_bridge.text.tokenise import tokenise

    tokenise(**options)
