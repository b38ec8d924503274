"""`hybrid-mt demo`: a small experiment on the sample corpus that ships with the package."""

from pathlib import Path
from typing import Any

import click

from phrase_scorer.cli import running, shared
from phrase_scorer.cli.experiment import summarise


@click.command("demo", cls=running.Command)
@click.option("-o", "--output", required=True, metavar="DIR", help="The experiment's folder.")
@shared.pretrained_option
@shared.overwrite_option
@shared.seed_option
@shared.threads_option
@shared.device_option
def main(output: str, **options: Any) -> None:
    """Run the whole comparison on a small embedded English-French corpus."""
    from phrase_scorer.experiment.run_experiment import run_experiment

    sample = Path(__file__).parent.parent / "experiment" / "sample"
    options |= {name: sample / name for name in ("train", "dev", "test")}
    options |= {"source_lang": "en", "target_lang": "fr", "alignment": sample / "train.align.gz"}
    summarise(run_experiment(output, preset="demo", **options), output)
