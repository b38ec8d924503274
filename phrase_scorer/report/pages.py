"""Rendering the HTML reports. Each page is one file, without scripts or external resources."""

import base64
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from moses_bridge.evaluation.metrics import ERROR_RATES, METRIC_NAMES
from moses_bridge.io.writing import write_lines
from phrase_scorer.report import plots
from phrase_scorer.report.weight_labels import weight_rows

_DESCRIPTIONS = {
    "smt": "phrase-based, tuned",
    "smt+rnn": "with the neural column, retuned",
    "smt+rnn+cslm": "and a neural language model",
    "smt+rnn+cslm+unk": "and the unknown-word count",
    "smt+context": "with columns in context from {rescored}, retuned",
    "rescored-average": "smt's lists, even average with {rescored}",
    "rescored": "smt's lists, tuned with {rescored}",
    "ensemble": "{ensemble} together",
    "neural+rescoring": "the beams, scored by every model",
    "neural": "best pure neural on dev: {neural}",
    "hybrid": "{hybrid}, scored by every model",
}


def write_report(
    path: Path, results: Mapping[str, Any], features: Sequence[str], maps: Any, phrases: Any
) -> None:
    """`features` are the names under which the models have weights."""
    choices, models = results["choices"], results["settings"]["models"]
    parts = {
        "rescored": choices["rescored"],
        "ensemble": " and ".join(choices["ensemble"]),
        **{name: choices[name]["chosen"] for name in ("neural", "hybrid")},
    }
    pretrained = results["settings"].get("pretrained", {})
    alone = dict.fromkeys(models, "one neural model") | dict.fromkeys(pretrained, "pretrained")
    systems = {
        name: (alone | _DESCRIPTIONS)[name].format(**parts) for name in results["dev"]["systems"]
    }
    if not any(results["weights"]["hybrid"]["WordPenalty0"]):
        systems["hybrid"] = "as rescored, which no combination beat on dev"
    plotted = ["smt", "neural", "hybrid", *filter(alone.__contains__, systems)]
    settings = results["settings"]
    is_tokens = not settings["raw"] and settings["units"] == "words"
    _write(
        path,
        "report.html",
        **results,
        systems=systems,
        plotted=plotted,
        colours=plots.colours_of(
            [*dict.fromkeys([*plotted, *results["timing"]["learning_curves"]])]
        ),
        weight_rows=weight_rows(results["weights"], features, not settings["phrase_based"]["ini"]),
        metric_names=METRIC_NAMES,
        is_error_rate=settings["metric"] in ERROR_RATES,
        as_typed=plots.readable if is_tokens else plots.printable,
        maps=maps,
        phrases=phrases,
    )


def write_inspection(path: Path, model: str, table: str, maps: Any, phrases: Any) -> None:
    _write(path, "inspection.html", model=model, table=table, maps=maps, phrases=phrases)


def _write(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("phrase_scorer.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["plots"] = plots
    environment.filters |= {
        "readable": plots.readable,
        "image": lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}",
        "fixed": "{:.2f}".format,
        "p": lambda value: "" if value is None else f"{value:.3f}",
        "thousands": "{:,}".format,
        "mean": statistics.fmean,
        "duration": lambda s: f"{s:.0f} s" if s < 100 else f"{s / 60:,.1f} min",
    }
    write_lines(path, [environment.get_template(template).render(values)])
