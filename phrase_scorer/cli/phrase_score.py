"""`phrase-score`: add neural scores to a phrase table, training a model first if need be."""

import logging
import re
from shlex import quote
from typing import TYPE_CHECKING, Any

import click

from moses_bridge.io.streams import is_stream
from phrase_scorer.cli import running, shared
from phrase_scorer.models.presets import DEFAULT_COLUMN_WEIGHT

if TYPE_CHECKING:
    from phrase_scorer.columns.model_columns import TableSummary

log = logging.getLogger(__name__)


def _parse_factor(context: click.Context, option: click.Parameter, value: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,2})(?:,([0-9]{1,2}))?", value)
    if not match:
        raise click.BadParameter(f"{value!r} is neither N nor SOURCE,TARGET")
    return int(match[1]), int(match[2] or match[1])


@click.command("phrase-score", cls=running.Command)
@click.argument("table")
@click.option("-o", "--output", metavar="OUT", help="The new table.  [default: TABLE.scored.gz]")
@click.option(
    "--model",
    multiple=True,
    metavar="DIR",
    help="Score with this model instead of training one. Each adds a column.",
)
@click.option(
    "--save-model",
    metavar="DIR",
    help="Where to save the model.  [default: TABLE.model]",
)
@click.option("--inverse", is_flag=True, help="Also train p(source | target) and add its column.")
@click.option(
    "--normalize", is_flag=True, help="Give the geometric mean per word, not the product."
)
@click.option("--unknown-count", is_flag=True, help="Add a column for unknown target words.")
@click.option(
    "--factor",
    default="0",
    callback=_parse_factor,
    metavar="N|S,T",
    help="Which factor of the words to score: N for both sides, or S,T for source and target.",
)
@click.option("--ini", metavar="IN", help="Write a copy of this moses.ini that uses the new table.")
@click.option("--ini-out", metavar="OUT", help="The new ini.  [default: moses.scored.ini]")
@click.option(
    "--weight", default=DEFAULT_COLUMN_WEIGHT, metavar="W", help="Each new column's ini weight."
)
@click.option("--filter", metavar="SOURCE", help="Keep only the lines this text can use.")
@click.option(
    "--keep",
    type=float,
    metavar="SHARE",
    help="Write only the best lines, such as 0.2 of them. With --ini, prune reordering tables too.",
)
@click.option(
    "--context",
    metavar="SOURCE",
    help="Give each sentence of this text its own lines, scored by the attention --model(s).",
)
@click.option(
    "--context-out", metavar="OUT", help="The text to decode then.  [default: SOURCE.marked]"
)
@click.option(
    "--distill",
    multiple=True,
    metavar="SOURCE",
    help="Let --model translate this text, and teach the system what it wrote; repeatable.",
)
@click.option(
    "--leave-out",
    multiple=True,
    metavar="SOURCE",
    help="A dev or test text, whose lines --distill must not learn; repeatable.",
)
@shared.pretrained_options
@shared.fast_option
@shared.training_options
@shared.overwrite_option
@shared.seed_option
@shared.threads_option
@shared.workers_option
@shared.scheduler_option
@shared.device_option
@shared.reading_options
def main(table: str, output: str | None, **options: Any) -> None:
    """Add the score of an RNN encoder-decoder (Cho et al. 2014) to a Moses phrase table.

    Without --model, a model is first trained on the table's distinct pairs. An interrupted run
    goes on where it stopped when the same command is given again.
    """
    from phrase_scorer.tables.score_table import score_table

    summary = score_table(table, output, **options)
    if not options["distill"]:
        log.info(
            f"Scored {summary.pairs:,} pairs at {summary.pairs_per_second:,.0f} a second. "
            f"Unknown words: {summary.unknown_rate:.2%}. "
            f"Scores at Moses's floor: {summary.at_floor:,}."
        )
    elif not options["leave_out"]:
        log.info("If the text holds lines of your dev or test set, name those with --leave-out.")
    for path, kept, lines in summary.pruned:
        where = "" if str(path) == "-" else f" in {path}"
        log.info(f"Kept {kept:,} of {lines:,} lines ({kept / lines:.1%}){where}.")
    if summary.marked:
        log.info(_next_steps_in_context(summary))
    elif not is_stream(summary.output):
        log.info(_next_steps(summary, options["fast"], options["keep"]))


def _next_steps_in_context(summary: "TableSummary") -> str:
    ini, marked = quote(str(summary.ini or "INI")), quote(str(summary.marked))
    return "\n".join(
        [
            f"Wrote {quote(str(summary.output))}, with {summary.columns} scores a line.",
            "",
            "Next, if this is development text, tune; then give tuned.ini as --ini for other text:",
            f"    tune-weights --ini {ini} --source {marked} --ref DEV_TARGET -o tuned.ini",
            "If the weights are already tuned, translate:",
            f"    moses -f {ini} < {marked}",
        ]
    )


def _next_steps(summary: "TableSummary", fast: bool, keep: float | None) -> str:
    table, count = quote(str(summary.output)), summary.columns
    models = " ".join(f"--model {quote(str(folder))}" for folder in summary.models)
    if fast:
        models += " --fast"
    if keep:
        models += f" --keep {keep}"
    lines = [f"Wrote {table}, with {count} scores a line.", "", "Next:"]
    if summary.ini is None:
        lines += [
            f"  Declare it in moses.ini: set path= to it and num-features={count}, and append",
            f"  {summary.added_columns} weight(s). Or, without training again:",
            f"    phrase-score TABLE {models} --ini moses.ini",
        ]
    ini = quote(str(summary.ini or "moses.scored.ini"))
    lines += [
        "  Tune the weights again:",
        f"    tune-weights --ini {ini} --source DEV_SOURCE --ref DEV_TARGET -o tuned.ini",
        "  To binarise the table, either:",
        f"    processPhraseTableMin -in {table} -out scored.minphr -nscores {count}"
        + ("" if summary.has_alignments else " -encoding None -no-alignment-info"),
        f"    CreateProbingPT --input-pt {table} --output-dir scored.probing --num-scores {count}",
    ]
    return "\n".join(lines)
