"""`hybrid-mt export`: write one system to a folder that can be shipped."""

from typing import Any

import click

from phrase_scorer.cli import running, shared


@click.command("export", cls=running.Command, short_help="Write one system to a folder of its own.")
@click.argument("source")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder to write.")
@click.option("--system", metavar="NAME", help="Such as hybrid or smt.  [default: the best on dev]")
@click.option(
    "--model",
    multiple=True,
    metavar="DIR",
    help="A model to join a moses.ini with. Repeatable.",
)
@click.option("--dev-source", metavar="F", help="With --model, the text to tune on.")
@click.option("--dev-target", multiple=True, metavar="F", help="Its translation. Repeatable.")
@click.option(
    "--decoder-flags", default="", metavar="FLAGS", help="Moses's switches, to write into the ini."
)
@click.option(
    "--with-training-pairs", is_flag=True, help="Ship the whole training pairs, for exact matches."
)
@click.option(
    "--as-tested",
    is_flag=True,
    help="Keep the tested settings, and add no split-off pairs and no exact matches.",
)
@shared.pretrained_options
@shared.overwrite_option
@shared.seed_option
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Export a system of SOURCE, which is an experiment, a model, or a tuned moses.ini.

    The folder holds all that the system needs, and works wherever it is moved.
    """
    from phrase_scorer.shipping.export import export

    export(**options)
