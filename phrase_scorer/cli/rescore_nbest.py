"""`rescore-nbest`: add neural and n-gram features to an n-best list, and rerank it."""

import logging
from typing import Any

import click

from moses_bridge.io.streams import is_standard_output
from phrase_scorer.cli import running, shared
from phrase_scorer.scorers.loader import SCORER_KINDS

log = logging.getLogger(__name__)


@click.command("rescore-nbest", cls=running.Command)
@click.argument("nbest")
@click.option("--source", required=True, metavar="F", help="The text that the list translates.")
@click.option(
    "--model",
    multiple=True,
    metavar="[NAME=]DIR",
    help="Add a neural model's log-probability, as Neural0 and so on; repeatable.",
)
@click.option(
    "--lm",
    multiple=True,
    metavar="[NAME=]FILE",
    help="Add an ARPA or binary KenLM model's log-probability, as Ngram0 and so on; repeatable.",
)
@click.option(
    "--feature",
    multiple=True,
    metavar="[NAME=]KIND[:PATH]",
    help=f"Add a feature of any kind ({', '.join(SCORER_KINDS)}); repeatable.",
)
@click.option(
    "--unknown-count", is_flag=True, help="Also add each neural model's unknown-word count."
)
@click.option("--normalize", is_flag=True, help="Divide neural scores by the number of words.")
@shared.pretrained_options
@shared.fast_option
@click.option("--ini", metavar="INI", help="Rerank by the weights of this moses.ini.")
@click.option("--weights", metavar="F", help="Rerank by these weights, from tune-weights or Moses.")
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
@shared.threads_option
@shared.workers_option
@shared.scheduler_option
@shared.device_option
@shared.reading_options
def main(**options: Any) -> None:
    """Append features to the n-best list NBEST, and rerank it.

    The list may come from Moses, Marian, Nematus, Sockeye or Joshua.

    \b
      rescore-nbest dev.nbest --source dev.en --model rnn -o dev.rescored
      tune-weights --nbest dev.rescored --ref dev.fr --ini moses.ini -o weights
      rescore-nbest test.nbest --source test.en --model rnn --weights weights --best test.fr

    An interrupted run goes on where it stopped when the same command is given again.
    """
    from phrase_scorer.scorers.rescore_nbest import rescore_nbest

    options["output"] = options["output"] or (None if options["best"] else "-")
    if all(is_standard_output(options[name] or "") for name in ("output", "best")):
        raise click.UsageError("The list and --best cannot both go to standard output.")
    adds_features = options["model"] or options["lm"] or options["feature"]
    if adds_features and options["best"] and not (options["weights"] or options["average"]):
        log.info("No --weights, so the decoder and the models count half each.")
        options["average"] = True
    rescore_nbest(**options)
