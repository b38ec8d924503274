"""`tune-weights`: MIRA, MERT or PRO, on fixed n-best lists or around a decoder."""

import shlex
from typing import Any

import click

from phrase_scorer.cli.common import (
    Command,
    encoding_option,
    max_words_option,
    seed_option,
    threads_option,
    was_given,
)

_LOOP_ONLY = ("source", "moses", "decoder_flags", "rounds", "nbest_size", "work")


class _ManyFiles(Command):
    many = ("--nbest", "--ref")


@click.command("tune-weights", cls=_ManyFiles)
@click.option("--nbest", multiple=True, metavar="F...", help="Tune on these lists, pooled.")
@click.option("--source", metavar="F", help="Tune around a decoder that translates this text.")
@click.option("--ref", multiple=True, required=True, metavar="F...", help="Reference(s).")
@click.option("--ini", metavar="INI", help="The system's moses.ini, with the starting weights.")
@click.option(
    "-o", "--output", default="-", metavar="F", help="The weights; with --source, the tuned ini."
)
@click.option("--method", type=click.Choice(["mira", "mert", "pro"]), default="mira")
@click.option(
    "--freeze",
    multiple=True,
    metavar="NAME",
    help="Keep the weights of a feature, a pattern, or NAME:COLUMN (from 0); repeatable.",
)
@click.option("--weights", metavar="F", help="With --nbest: start from these weights.")
@click.option(
    "--restarts", type=click.IntRange(0), default=20, metavar="N", help="MERT's random restarts."
)
@click.option(
    "--runs",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Tune with N seeds, report the spread and keep the best.",
)
@click.option("--moses", metavar="BIN", help="The Moses binary.  [default: the built-in decoder]")
@click.option("--decoder-flags", metavar="FLAGS", help="Moses's flags, as one argument.")
@click.option(
    "--rounds", type=click.IntRange(1), default=15, metavar="N", help="Decode at most N times."
)
@click.option(
    "--nbest-size", type=click.IntRange(1), default=100, metavar="N", help="Hypotheses per round."
)
@click.option(
    "--work-dir",
    "work",
    metavar="DIR",
    help="Keep the rounds' lists here.  [default: OUTPUT.work, removed at the end]",
)
@seed_option
@threads_option
@encoding_option
@max_words_option
@click.pass_context
def main(ctx: click.Context, /, **given: Any) -> None:
    """Find the feature weights that give the best BLEU on a development set.

    \b
    On fixed lists, for rescore-nbest --weights:
      tune-weights --nbest dev.nbest --ref dev.fr --ini moses.ini -o weights
    Around a decoder; the same command resumes after an interruption:
      tune-weights --ini moses.ini --source dev.en --ref dev.fr -o tuned.ini
    """
    _check_usage(ctx)
    from moses_bridge.core.parallel import thread_count
    from moses_bridge.io.reading import ReadOptions
    from moses_bridge.tuning.optimiser import Optimiser

    threads = thread_count(given["threads"])
    shared = {
        "optimiser": Optimiser(given["method"], given["freeze"], given["restarts"], threads),
        "options": ReadOptions(given["encoding"], given["max_words"]),
        **{name: given[name] for name in ("ini", "output", "seed", "runs")},
    }
    if given["nbest"]:
        from moses_bridge.tuning.tune_lists import tune_lists

        tune_lists(given["nbest"], given["ref"], start=given["weights"], **shared)
    else:
        from moses_bridge.tuning.tune_system import tune_system

        given["decoder_flags"] = _split_flags(given["decoder_flags"] or "")
        tune_system(references=given["ref"], **shared, **{name: given[name] for name in _LOOP_ONLY})


def _check_usage(ctx: click.Context) -> None:
    given = ctx.params
    if not given["nbest"]:
        if not (given["ini"] and given["source"]):
            raise click.UsageError("Give --nbest, or --ini and --source to tune around a decoder.")
        if given["weights"]:
            raise click.UsageError("--weights goes with --nbest; a decoder starts from its ini.")
        return
    for option in ctx.command.params:
        name = option.name or ""
        if name in _LOOP_ONLY and was_given(ctx, name):
            raise click.UsageError(f"{option.opts[0]} is for tuning around a decoder, not --nbest.")


def _split_flags(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--decoder-flags") from None
