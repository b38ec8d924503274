"""Figures as SVG. They go into pages as images, in which no script can run."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from moses_bridge.core.words import unescape
from moses_bridge.evaluation.metrics import METRIC_NAMES

_STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, so every script has its glyphs
    "svg.hashsalt": "phrase-scorer",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_COLOURS = {"smt": "#0072b2", "neural": "#e69f00", "hybrid": "#009e73"}
_OTHER_COLOURS = ("#cc79a7", "#d55e00", "#56b4e9", "#777777", "#000000", "#8c564b", "#6a3d9a")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def readable(text: object) -> str:
    """Unescape Moses's entities, and replace the characters that XML cannot hold."""
    return printable(unescape(str(text)))


def printable(text: object) -> str:
    return _UNPRINTABLE.sub("\ufffd", str(text))


@contextmanager
def _drawing(svg: io.StringIO, width: float, height: float) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # missing glyphs, which the browser supplies
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure.subplots()
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})


def colours_of(names: Sequence[str]) -> dict[str, str]:
    """A colour for each system and model, which all the figures of a page share."""
    others = [name for name in names if name not in _COLOURS]
    return _COLOURS | {n: _OTHER_COLOURS[i % len(_OTHER_COLOURS)] for i, n in enumerate(others)}


def breakdown(
    subsets: Mapping[str, Any],
    systems: Sequence[str],
    colours: Mapping[str, str],
    metric: str,
    label: str,
) -> str:
    """The scores of some systems on each subset of a test set."""
    scores = {name: [subset[metric][name] for subset in subsets.values()] for name in systems}
    ticks = [f"{n.split()[0]}\n({s['sentences']})" for n, s in subsets.items()]
    return score_lines(scores, ticks, colours, metric, f"{label} (lines)")


def score_lines(
    scores: Mapping[str, Sequence[float]],
    ticks: Sequence[str],
    colours: Mapping[str, str],
    metric: str,
    label: str,
) -> str:
    """Each system's scores, one at each tick."""
    with _drawing(svg := io.StringIO(), 6.4, 3.4) as axes:
        for name, values in scores.items():
            axes.plot(values, "o-" if name in _COLOURS else ".--", color=colours[name], label=name)
        axes.set_xticks(range(len(ticks)), ticks)
        axes.set(xlabel=label, ylabel=METRIC_NAMES[metric])
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return svg.getvalue()


def learning_curves(
    curves: Mapping[str, Sequence[Mapping[str, Any]]], colours: Mapping[str, str]
) -> str:
    """Dev loss, or training loss for a model that has no dev set."""
    with _drawing(svg := io.StringIO(), 6.4, 3.4) as axes:
        for name, points in curves.items():
            kind = "train_loss" if points[0]["dev_loss"] is None else "dev_loss"
            label = name if kind == "dev_loss" else f"{name} (training)"
            minutes = [point["seconds"] / 60 for point in points]
            axes.plot(minutes, [p[kind] for p in points], ".-", color=colours[name], label=label)
        axes.set(xlabel="minutes of training", ylabel="dev loss per predicted unit")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return svg.getvalue()


def attention(source: Sequence[str], target: Sequence[str], weights: Any) -> str:
    size = (min(1.6 + 0.24 * len(words), 12) for words in (source, target))
    with _drawing(svg := io.StringIO(), *size) as axes:
        axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.set_xticks(range(len(source)), [readable(word)[:20] for word in source], rotation=90)
        axes.set_yticks(range(len(target)), [readable(word)[:20] for word in target])
        axes.xaxis.tick_top()
        axes.spines[:].set_visible(False)
    return svg.getvalue()


def scatter(table: Sequence[float], neural: Sequence[float]) -> str:
    with _drawing(svg := io.StringIO(), 6.4, 4) as axes:
        axes.scatter(neural, table, s=6, alpha=0.3, linewidths=0, rasterized=True)
        axes.set(xlabel="neural score (natural log)", ylabel="table score (natural log)")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return svg.getvalue()


def text_map(points: Sequence[tuple[str, float, float]]) -> str:
    """Plot every point, and label each one whose label would not overlap an earlier label."""
    labels, xs, ys = zip(*points, strict=True)
    with _drawing(svg := io.StringIO(), 10, 7) as axes:
        axes.scatter(xs, ys, s=5, color="#56b4e9")
        axes.margins(0.06)
        axes.set_axis_off()
        taken: list[Any] = []
        for label, x, y in zip(labels, xs, ys, strict=True):
            text = axes.text(x, y, readable(label)[:40], fontsize=7.5, ha="center", va="bottom")
            text.set_in_layout(False)
            box = text.get_window_extent()
            if box.count_overlaps(taken):
                text.remove()
            else:
                taken.append(box)
    return svg.getvalue()
