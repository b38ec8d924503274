"""Print the README's SVG figure for the test set TEST, from an experiment's results.json.

Groups of fewer than 20 sentences are left out.
"""

import json
from pathlib import Path

import click

from phrase_scorer.report.plots import breakdown, colours_of


@click.command(help=__doc__)
@click.argument("results", type=click.Path(exists=True, path_type=Path))
@click.argument("test")
def main(results: Path, test: str) -> None:
    groups = json.loads(results.read_bytes())["tests"][test]["by_frequency"]
    subsets = {name: group for name, group in groups.items() if group["sentences"] >= 20}
    label = "training count of the rarest source word"
    systems = ["smt", "neural", "hybrid"]
    click.echo(breakdown(subsets, systems, colours_of(systems), "bleu", label), nl=False)


if __name__ == "__main__":
    main()
