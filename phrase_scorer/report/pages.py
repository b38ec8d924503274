"""Rendering the HTML reports. Each page is one file, without scripts or external resources."""

import base64
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from moses_bridge.evaluation.metrics import ERROR_RATES, METRIC_NAMES
from moses_bridge.io.writing import write_lines
from phrase_scorer.report import plots

_DESCRIPTIONS = {
    "smt": "phrase-based, tuned",
    "smt+rnn": "with the neural column, retuned",
    "smt+rnn+cslm": "and a neural language model",
    "smt+rnn+cslm+unk": "and the unknown-word count",
    "smt+distilled": "taught by the best network's translations of the extra source text, retuned",
    "smt+context": "with columns in context from {rescored}, retuned",
    "rescored-average": "smt's lists, even average with {rescored}",
    "rescored": "smt's lists, tuned with {rescored}",
    "ensemble": "{ensemble} together",
    "neural+rescoring": "the beams, scored by every model",
    "neural": "best pure neural on dev: {neural}",
    "hybrid": "{hybrid}, scored by every model",
}
_MOST_ROWS = 80
_TABLE = [
    f"{kind}p({given})"
    for given in ("source | target", "target | source")
    for kind in ("", "lexical ")
]
_TURNS = ("monotone", "swap", "discontinuous")
_MEANINGS = {
    "WordPenalty": "minus the number of tokens",
    "PhrasePenalty": "the number of phrases",
    "UnknownWordPenalty": "copied unknown words",
    "UnknownCount": "minus the number of words that the CSLM lacks",
    "Distortion": "minus the length of the jumps",
    "LM": "an n-gram language model",
    "TeacherLM": "the language model of the teacher's translations",
    "Ngram": "an n-gram language model",
    "ExtraText": "the language model of an extra text",
    "MemoryShare": "its share among this line's translations in training",
    "MemoryCount": "the log of how often training has this pair",
    "MemoryTarget": "whether training has it as any line's translation",
    "SmtFound": "whether the decoder found it",
    "OwnFound": "whether it is from the decoder or a network of this experiment",
    "SmtScore": "the decoder's score",
    "Rescored": "its score in the rescored list",
    "Copied": "how many words that the table lacks are left untranslated",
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
    alone |= {f"{name}-adapted": f"{name}, adapted to the training text" for name in pretrained}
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
        weight_rows=_weight_rows(results["weights"], features, not settings["phrase_based"]["ini"]),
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


class _WeightRow(NamedTuple):
    feature: str
    meaning: str
    values: dict[str, float]


def _weight_rows(
    weights: Mapping[str, Mapping[str, Sequence[float]]], models: Sequence[str], is_built: bool
) -> list[_WeightRow]:
    """The tuned weights of all systems as one table. `models` names the networks' features.

    The columns of a user's own tables get no meaning, since it is unknown.
    """
    rows: dict[tuple[str, int], _WeightRow] = {}
    for system, features in weights.items():
        for name, values in features.items():
            for column, value in enumerate(values):
                meaning = _meaning(name, column, models, is_built)
                label = f"{name}:{column}" if len(values) > 1 else name
                row = rows.setdefault((name, column), _WeightRow(label, meaning, {}))
                row.values[system] = value
    order = {name: at for at, name in enumerate(dict.fromkeys(name for name, _ in rows))}
    return [rows[key] for key in sorted(rows, key=lambda key: order[key[0]])][:_MOST_ROWS]


def _meaning(name: str, column: int, models: Sequence[str], is_built: bool) -> str:
    if name in models:
        return "the network's log-probability"
    stem = name.rstrip("0123456789")
    if stem == "TranslationModel" and is_built:
        return _TABLE[column] if column < len(_TABLE) else "a neural column"
    if stem == "LexicalReordering" and is_built:
        return f"{_TURNS[column % 3]}, {'after' if column >= 3 else 'before'} the phrase"
    if stem.endswith("Consensus"):
        others = {"SmtConsensus": "the decoder's list", "NeuralConsensus": "the beams"}
        return f"{column + 1}-grams shared with {others.get(stem, 'the pretrained beams')}"
    return _MEANINGS.get(stem, "")
