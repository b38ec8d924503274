"""`tune-weights`: MIRA, MERT or PRO, on fixed n-best lists or around a decoder."""

from typing import Any, get_args

import click

from moses_bridge.core.parallel import thread_count
from moses_bridge.evaluation.metrics import TuningMetric
from phrase_scorer.cli import running, shared

_LOOP_ONLY = ("source", "moses", "decoder_flags", "rounds", "nbest_size", "work_dir", "overwrite")


@click.command("tune-weights", cls=running.Command, many=["--nbest", "--ref"])
@click.option("--nbest", multiple=True, metavar="F...", help="Tune on these lists, pooled.")
@click.option("--source", metavar="F", help="Tune around a decoder that translates this text.")
@click.option("--ref", multiple=True, required=True, metavar="F...", help="Reference translations.")
@click.option("--ini", metavar="INI", help="The system's moses.ini, with the starting weights.")
@click.option(
    "-o", "--output", default="-", metavar="F", help="The weights file, or the tuned ini."
)
@click.option(
    "--method", type=click.Choice(["mira", "mert", "pro"]), default="mira", help="The optimiser."
)
@click.option(
    "--metric", type=click.Choice(get_args(TuningMetric)), default="bleu", help="What to tune for."
)
@click.option(
    "--freeze",
    multiple=True,
    metavar="NAME",
    help="Keep the weights of a feature, a pattern, or NAME:COLUMN (from 0); repeatable.",
)
@click.option(
    "--shrink/--no-shrink",
    default=True,
    help="Keep only as much of the change as held-out development sentences support.",
)
@click.option("--weights", metavar="F", help="With --nbest: start from these weights.")
@shared.count_option("--restarts", 20, "MERT's random restarts.", least=0)
@shared.count_option("--runs", 1, "Tune with N seeds, report the spread and keep the best.")
@click.option("--moses", metavar="BIN", help="The Moses binary.  [default: the built-in decoder]")
@click.option("--decoder-flags", metavar="FLAGS", help="Decoder switches, quoted as one argument.")
@shared.count_option("--rounds", 15, "Decode at most N times.")
@shared.count_option("--nbest-size", 100, "Translations to decode per sentence in each round.")
@click.option(
    "--work-dir",
    metavar="DIR",
    help="Keep the rounds' lists here.  [default: OUTPUT.work, removed at the end]",
)
@shared.overwrite_option
@shared.seed_option
@shared.threads_option
@shared.reading_options
def main(**given: Any) -> None:
    """Find the feature weights that give the best score on a development set.

    \b
    On fixed lists, for rescore-nbest --weights:
      tune-weights --nbest dev.nbest --ref dev.fr --ini moses.ini -o weights
    Around a decoder; the same command resumes after an interruption:
      tune-weights --ini moses.ini --source dev.en --ref dev.fr -o tuned.ini
    """
    given["threads"] = thread_count(given["threads"])
    if given["nbest"]:
        from moses_bridge.tuning.tune_lists import tune_lists

        for name, flag in running.stated_options().items():
            if name in _LOOP_ONLY:
                raise click.UsageError(f"{flag} is for tuning around a decoder, not --nbest.")
        tune_lists(**{name: value for name, value in given.items() if name not in _LOOP_ONLY})
    elif not (given["ini"] and given["source"]):
        raise click.UsageError("Give --nbest, or --ini and --source to tune around a decoder.")
    elif given["weights"]:
        raise click.UsageError("--weights goes with --nbest; a decoder starts from its ini.")
    else:
        from moses_bridge.tuning.tune_system import tune_system

        tune_system(**{name: value for name, value in given.items() if value not in (None, ())})
