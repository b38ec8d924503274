"""`hybrid-mt translate`: translate text with neural models, or with an experiment's hybrid."""

from pathlib import Path
from typing import Any

import click

from phrase_scorer.cli import running, shared

_FOR_HYBRIDS = ("source", "output", "threads", "device", "encoding", "max_words")


@click.command("translate", cls=running.Command)
@click.option(
    "--model",
    "models",
    multiple=True,
    required=True,
    metavar="DIR",
    help="A model, repeated for an ensemble; or an experiment's folder.",
)
@click.option("--source", default="-", metavar="F", help="The text to translate.")
@click.option("-o", "--output", default="-", metavar="F", help="Where to write the translations.")
@shared.count_option("--beam", 5, "The beam's width.")
@click.option(
    "--length-penalty",
    default=1.0,
    metavar="A",
    help="Rank by log-probability / length^A; 0 for no normalisation.",
)
@shared.count_option("--nbest", None, "Write an N-best list in Moses's format.")
@click.option("--sample", is_flag=True, help="Draw translations at random instead of searching.")
@click.option("--temperature", default=1.0, metavar="T", help="Of --sample; lower is less random.")
@click.option("--alignments", is_flag=True, help="Append ' ||| 0-0 1-2 ...' from the attention.")
@click.option(
    "--replace-unknown/--no-replace-unknown",
    default=True,
    help="Replace each <unk> by the source word it stands for, or by that word's translation.",
)
@click.option("--dictionary", metavar="F", help="Lines of 'source target' for replacing <unk>.")
@shared.seed_option
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Translate with neural models or an experiment's hybrid: one line out for each line in."""
    first, *others = options["models"]
    if not Path(first, "experiment.json").exists():
        from phrase_scorer.jobs.translate import translate

        translate(**options)
        return
    if others:
        raise click.UsageError("An experiment cannot join an ensemble.")
    for name, flag in running.stated_options().items():
        if name not in ("models", *_FOR_HYBRIDS):
            raise click.UsageError(f"{flag} is for neural models, not an experiment.")
    from phrase_scorer.experiment.run_experiment import translate_hybrid

    translate_hybrid(first, **{name: options[name] for name in _FOR_HYBRIDS})
