"""`hybrid-mt demo`."""

from typing import Any

import click

from phrase_scorer.cli import common
from phrase_scorer.cli.experiment import summarise


@click.command("demo", cls=common.Command)
@click.option("-o", "--output", required=True, metavar="DIR", help="The experiment's folder.")
@common.seed_option
@common.threads_option
@common.device_option
def main(output: str, **options: Any) -> None:
    """Run the whole comparison on a small embedded English-French corpus."""
    from phrase_scorer.experiment.run_experiment import run_demo

    summarise(run_demo(output, **options), output)
