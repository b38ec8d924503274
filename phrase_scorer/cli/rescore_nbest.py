"""`rescore-nbest`: add neural and n-gram features to an n-best list, and rerank it."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from phrase_scorer.cli.common import (
    Command,
    device_option,
    encoding_option,
    fast_option,
    max_words_option,
    scheduler_option,
    threads_option,
    workers_option,
)

if TYPE_CHECKING:
    from phrase_scorer.scorers.neural_scorer import StoredScorer

log = logging.getLogger(__name__)


@click.command("rescore-nbest", cls=Command)
@click.argument("nbest")
@click.option("--source", required=True, metavar="F", help="The text that the list translates.")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="[NAME=]DIR",
    help="Add a neural model's log-probability, as Neural0 and so on; repeatable.",
)
@click.option(
    "--lm",
    "language_models",
    multiple=True,
    metavar="[NAME=]FILE",
    help="Add that of an ARPA or binary KenLM model, as Ngram0 and so on; repeatable.",
)
@click.option(
    "--unknown-count", is_flag=True, help="Also add each neural model's unknown-word count."
)
@click.option("--normalize", is_flag=True, help="Divide neural scores by the number of words.")
@fast_option
@click.option("--ini", metavar="INI", help="The moses.ini that made the list; rerank by it.")
@click.option("--weights", metavar="F", help="Rerank by these weights, from tune-weights.")
@click.option(
    "--average",
    is_flag=True,
    help="Rerank by the even average of the decoder's and the models' scores. "
    "Implied by --best without --weights.",
)
@click.option(
    "-o", "--output", metavar="F", help="The new list.  [default: standard output, unless --best]"
)
@click.option("--best", metavar="F", help="Write the best translation of each source line.")
@threads_option
@workers_option
@scheduler_option
@device_option
@encoding_option
@max_words_option
def main(**given: Any) -> None:
    """Append features to the Moses n-best list NBEST, and rerank it.

    \b
      rescore-nbest dev.nbest --source dev.en --model rnn -o dev.rescored
      tune-weights --nbest dev.rescored --ref dev.fr --ini moses.ini -o weights
      rescore-nbest test.nbest --source test.en --model rnn --weights weights --best test.fr

    An interrupted run goes on where it stopped when the same command is given again.
    """
    from moses_bridge.augment.rescore_list import rescore_nbest
    from moses_bridge.io.reading import ReadOptions
    from moses_bridge.io.writing import check_outputs
    from moses_bridge.lm.ngram_scorer import LanguageModelScorer

    options = ReadOptions(given["encoding"], given["max_words"])
    folders = _named(given["models"], "Neural")
    files = _named(given["language_models"], "Ngram")
    output = given["output"] or (None if given["best"] else "-")
    if output == given["best"] == "-":
        raise click.UsageError("The list and --best cannot both go to standard output.")
    for name in ("unknown_count", "fast"):
        if given[name] and not folders:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --model.")
    model_files = [file for _, folder in folders for file in Path(folder).glob("*")]
    check_outputs([output, given["best"]], [*model_files, *(file for _, file in files)])
    average = _averaged([name for name, _ in (*folders, *files)], given)
    with ExitStack() as stack:
        neural, threads = _load_neural(folders, given, stack) if folders else ([], 1)
        ngram = [LanguageModelScorer(file, name, options) for name, file in files]
        counted = neural if given["unknown_count"] else []
        rescore_nbest(
            given["nbest"],
            given["source"],
            [*neural, *ngram, *(m.unknown_counter(f"{m.names[0]}Unknown") for m in counted)],
            output=output,
            average=average,
            threads=threads,
            options=options,
            **{name: given[name] for name in ("best", "ini", "weights", "workers", "scheduler")},
        )
    for scorer in neural + ngram:
        scorer.warn_of_unknown_words()


def _named(arguments: Sequence[str], stem: str) -> list[tuple[str, str]]:
    """(name, path) for each `[NAME=]PATH`. Like Moses, it numbers those without a name."""
    named: list[tuple[str, str]] = []
    unnamed = 0
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or "/" in name or Path(argument).exists():
            name, path, unnamed = f"{stem}{unnamed}", argument, unnamed + 1
        named.append((name, path))
    return named


def _averaged(names: list[str], given: dict[str, Any]) -> list[str]:
    """The features to average with the decoder's score, if that is how to rerank."""
    if given["average"]:
        if not names:
            raise click.UsageError("--average needs --model or --lm.")
        return names
    if names and given["best"] and not given["weights"]:
        log.info("No --weights, so the decoder and the models count half each.")
        return names
    return []


def _load_neural(
    folders: Sequence[tuple[str, str]], given: dict[str, Any], stack: ExitStack
) -> tuple[list["StoredScorer"], int]:
    """The scorers, and how many batches to give them at once. Only this imports torch."""
    from phrase_scorer.compute.devices import batch_threads, find_device, torch_threads
    from phrase_scorer.scorers.neural_scorer import ScorerSettings, StoredScorer

    device, in_workers = given["device"], bool(given["workers"] or given["scheduler"])
    if not given["scheduler"]:  # else only the cluster's workers need the device
        find_device(device)
    stack.enter_context(torch_threads(1))
    settings = ScorerSettings(device, given["normalize"], given["fast"], in_workers)
    scorers = [StoredScorer(folder, name, settings) for name, folder in folders]
    return scorers, batch_threads(given["threads"], device, in_workers)
