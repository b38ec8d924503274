"""`hybrid-mt relocate`: repair the paths of a system that was copied from elsewhere."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("relocate", cls=running.Command, short_help="Point a copied ini at its models.")
@click.argument("ini")
@click.option("-o", "--output", required=True, metavar="F", help="The new moses.ini.")
@shared.reading_options
def main(**options: Any) -> None:
    """Write a copy of INI whose paths lead to the models that lie beside it.

    Use this when a system was copied from another folder or machine, and INI has the old paths.
    """
    from moses_bridge.formats.ini.ini_paths import relocate_ini

    relocate_ini(**options)
