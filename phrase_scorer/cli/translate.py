"""`hybrid-mt translate`."""

from pathlib import Path
from typing import Any

import click

from phrase_scorer.cli import common

_FOR_HYBRIDS = ("source", "output", "threads", "device", "encoding", "max_words")


@click.command("translate", cls=common.Command)
@click.option(
    "--model",
    "models",
    multiple=True,
    required=True,
    metavar="DIR",
    help="A model, repeated for an ensemble; or an experiment's folder.",
)
@click.option("--source", default="-", metavar="F", help="The text to translate.")
@click.option("-o", "--output", default="-", metavar="F")
@click.option("--beam", type=click.IntRange(1), default=5, metavar="N", help="The beam's width.")
@click.option(
    "--length-penalty",
    default=1.0,
    metavar="A",
    help="Rank by log-probability / length^A; 0 for no normalisation.",
)
@click.option(
    "--nbest", type=click.IntRange(1), metavar="N", help="Write an N-best list in Moses's format."
)
@click.option("--sample", is_flag=True, help="Draw translations at random instead of searching.")
@click.option("--temperature", default=1.0, metavar="T", help="For --sample; lower is safer.")
@click.option("--alignments", is_flag=True, help="Append ' ||| 0-0 1-2 ...' from the attention.")
@click.option(
    "--replace-unknown/--no-replace-unknown",
    default=True,
    help="Fill in <unk> through attention or PosUnk.",
)
@click.option("--dictionary", metavar="F", help="Lines of 'source target' to fill it in from.")
@common.seed_option
@common.threads_option
@common.device_option
@common.encoding_option
@common.max_words_option
@click.pass_context
def main(context: click.Context, /, **options: Any) -> None:
    """Translate with neural models or an experiment's hybrid: one line out for each line in."""
    first, *others = options["models"]
    if not Path(first, "experiment.json").exists():
        from phrase_scorer.jobs.translate import translate

        translate(**options)
        return
    if others:
        raise click.UsageError("An experiment cannot join an ensemble.")
    for option in context.command.params:
        name = option.name or ""
        is_given = common.was_given(context, name)
        if name in options and name not in ("models", *_FOR_HYBRIDS) and is_given:
            raise click.UsageError(f"{option.opts[0]} is for neural models, not an experiment.")
    from phrase_scorer.experiment.run_experiment import translate_hybrid

    translate_hybrid(first, **{name: options[name] for name in _FOR_HYBRIDS})
