"""Print the manual's SVG figures, from experiments' results.json."""

import json
from collections.abc import Sequence
from pathlib import Path

import click
from corpora import FILE

from phrase_scorer.report.plots import breakdown, colours_of, score_lines

SYSTEMS = ["smt", "neural", "hybrid"]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("test")
@click.argument("results", type=FILE)
def by_frequency(test: str, results: Path) -> None:
    """BLEU by a sentence's rarest word. Groups of fewer than 20 sentences are left out."""
    groups = json.loads(results.read_bytes())["tests"][test]["by_frequency"]
    subsets = {name: group for name, group in groups.items() if group["sentences"] >= 20}
    label = "training count of the rarest source word"
    click.echo(breakdown(subsets, SYSTEMS, colours_of(SYSTEMS), "bleu", label), nl=False)


@main.command()
@click.argument("test")
@click.argument("results", type=FILE, nargs=-1, required=True)
def by_size(test: str, results: Sequence[Path]) -> None:
    """BLEU by the size of the training text, with one experiment for each size."""
    runs = [json.loads(file.read_bytes()) for file in results]
    tested = [run["tests"][test]["systems"] for run in runs]
    scores = {name: [systems[name]["bleu"]["score"] for systems in tested] for name in SYSTEMS}
    ticks = [f"{run['data'][0]['pairs']:,}" for run in runs]
    click.echo(score_lines(scores, ticks, colours_of(SYSTEMS), "bleu", "training pairs"), nl=False)


if __name__ == "__main__":
    main()
