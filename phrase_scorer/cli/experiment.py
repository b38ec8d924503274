"""`hybrid-mt experiment`: train, tune and compare every kind of system on one corpus."""

import logging
import tomllib
from pathlib import Path
from shlex import quote
from typing import Any, get_args

import click

from moses_bridge.evaluation.metrics import METRIC_NAMES, TuningMetric
from phrase_scorer.cli import running, shared
from phrase_scorer.experiment.settings import EXPERIMENT_PRESETS, Tree, merged
from phrase_scorer.models.architectures import ARCHITECTURES

log = logging.getLogger(__name__)


def _parse_settings(context: click.Context, option: click.Parameter, given: tuple[str]) -> Tree:
    tree: Tree = {}
    for setting in given:
        name, equals, text = setting.partition("=")
        if not equals:
            raise click.BadParameter(f"{setting!r} is not NAME=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            value = text
        for key in reversed(name.split(".")):
            value = {key: value}
        tree = merged(tree, value)
    return tree


@click.command("experiment", cls=running.Command, many=["--train", "--dev", "--test"])
@shared.pairs_option("--train", "The training text")
@click.option(
    "--dev", multiple=True, metavar="PAIRS...", help="Text for tuning.  [default: split off]"
)
@click.option("--test", multiple=True, metavar="PAIRS...", help="Test sets.  [default: split off]")
@shared.columns_option
@shared.text_options
@click.option(
    "--metric",
    type=click.Choice(get_args(TuningMetric)),
    help="What to tune for and choose by.  [default: bleu; for characters cer]",
)
@click.option(
    "--extra-text",
    multiple=True,
    metavar="F",
    help="Target-side text or a word list for a further language model; repeatable.",
)
@click.option(
    "--extra-source",
    multiple=True,
    metavar="F",
    help="Source text without translations, for the system smt+distilled; repeatable.",
)
@click.option("-o", "--output", required=True, metavar="DIR", help="The experiment's folder.")
@click.option(
    "--preset", type=click.Choice(EXPERIMENT_PRESETS), default="standard", help="Size of the run."
)
@click.option(
    "--arch",
    multiple=True,
    type=click.Choice(ARCHITECTURES),
    help="Compare these architectures instead of the preset's; repeatable.",
)
@shared.pretrained_option
@click.option("--ini", metavar="INI", help="Start from this system instead of building one.")
@click.option("--moses", metavar="BIN", help="The Moses binary.  [default: the built-in decoder]")
@click.option("--alignment", metavar="F", help="Training word alignment.  [default: computed]")
@click.option("--config", metavar="TOML", help="A file of settings. Options override it.")
@click.option(
    "--set",
    multiple=True,
    callback=_parse_settings,
    metavar="NAME=VALUE",
    help="Change one setting, such as tuning.runs=1; repeatable.",
)
@shared.overwrite_option
@shared.seed_option
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(output: str, **options: Any) -> None:
    """Compare phrase-based, hybrid and pure neural systems on your data.

    The same command resumes after an interruption. After a change of settings, it redoes only what
    depends on them. Other data, or a change to a trained model, needs --overwrite.
    """
    from phrase_scorer.experiment.run_experiment import run_experiment

    given = {name: value for name, value in options.items() if name in running.stated_options()}
    summarise(run_experiment(output, **given), output)


def summarise(results: Tree, output: str) -> None:
    """Print a table of scores, and log the verdict and the next commands."""
    from phrase_scorer.experiment.verdict import holds_pairs, verdict

    columns = [("dev", results["dev"]), *results["tests"].items()]
    metric = results["settings"]["metric"]
    rows = [[METRIC_NAMES[metric], *(name for name, _ in columns)]] + [
        [system, *(f"{scores['systems'][system][metric]['score']:.2f}" for _, scores in columns)]
        for system in results["dev"]["systems"]
    ]
    rows[1:1] = [
        [baseline, *(f"{scores[baseline][metric]:.2f}" for _, scores in columns)]
        for baseline in ("copying", "lookup")
        if all(baseline in scores for _, scores in columns)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        click.echo("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    log.info("\n".join(["", *verdict(results)]))
    flag = " --with-training-pairs" if holds_pairs(results) else ""
    log.info(
        f"The report is {Path(output, 'report.html')}. Next:\n"
        f"  hybrid-mt export {quote(output)} -o translator{flag}\n"
        "  hybrid-mt translate --model translator < INPUT > OUTPUT"
    )
