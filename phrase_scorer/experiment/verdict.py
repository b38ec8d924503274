"""The few plain lines that end an experiment: what to ship, what it gains, and what it costs."""

from collections.abc import Iterator, Mapping
from typing import Any

from moses_bridge.evaluation.metrics import ERROR_RATES, METRIC_NAMES
from phrase_scorer.experiment.system_specs import has_column

Results = Mapping[str, Any]

_SIGNIFICANT = 0.05
_FAR_BEHIND = 0.15  # as a share of the baseline's score


def ranking(compared: Results, metric: str) -> list[str]:
    """The systems without a column, from the best on a text. Of equals, the simplest is first."""
    sign, systems = 1 if metric in ERROR_RATES else -1, compared["systems"]
    names = (name for name in systems if not has_column(name))
    return sorted(names, key=lambda name: sign * systems[name][metric]["score"])


def verdict(results: Results) -> Iterator[str]:
    """`results` is what `results.json` holds."""
    metric = results["settings"]["metric"]
    best = ranking(results["dev"], metric)[0]
    columns = ", columns apart" if any(map(has_column, results["dev"]["systems"])) else ""
    yield f"Ship {best}, the best system on dev{columns}."
    if best != "smt":
        for name, test in results["tests"].items():
            yield _gain(name, test["systems"], best, metric)
        yield _cost(results, best)
    for name in _undertrained(results, metric):
        yield (
            f"The network {name} is undertrained: it is far behind smt on dev, and was still "
            "learning when it stopped. Give it more epochs, or take a larger --preset."
        )


def holds_pairs(results: Results) -> bool:
    """Whether the system to ship has a memory of the training pairs."""
    best = ranking(results["dev"], results["settings"]["metric"])[0]
    return best == "hybrid" and results["settings"]["hybrid"]["memory"]


def _gain(text: str, systems: Results, best: str, metric: str) -> str:
    ours, baseline = systems[best][metric], systems["smt"][metric]
    change, p_value = ours["score"] - baseline["score"], ours["p_value"]["smt"]
    judgement = "is significant" if p_value < _SIGNIFICANT else "may be chance"
    return (
        f"On {text} its {METRIC_NAMES[metric]} is {ours['score']:.1f}, against "
        f"{baseline['score']:.1f} for smt: {change:+.1f}, which {judgement} (p = {p_value:.3f})."
    )


def _cost(results: Results, best: str) -> str:
    ours, baseline = (results["timing"]["systems"][name] for name in (best, "smt"))
    sentences = next(iter(results["tests"].values()))["sentences"]
    return (
        f"On one core it takes {ours['translating']:,.1f} s to translate {sentences:,} sentences "
        f"and {ours['training'] / 60:,.1f} minutes to train; smt takes "
        f"{baseline['translating']:,.1f} s and {baseline['training'] / 60:,.1f} minutes."
    )


def _undertrained(results: Results, metric: str) -> Iterator[str]:
    """Only the lead is judged: a network without attention is behind however long it trains."""
    lead = results["choices"]["rescored"]
    ours, baseline = (results["dev"]["systems"][name][metric]["score"] for name in (lead, "smt"))
    deficit = ours - baseline if metric in ERROR_RATES else baseline - ours
    losses = [point["dev_loss"] for point in results["timing"]["learning_curves"][lead]]
    if deficit > _FAR_BEHIND * baseline and losses[-1] == min(losses):
        yield lead
