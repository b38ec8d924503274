"""The `Metric` protocol and the registry of metrics, whose classes are imported on demand."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple, Protocol

from moses_bridge.core.arguments import check_choice

if TYPE_CHECKING:
    from moses_bridge.core.features import Vector

METRICS = {
    "bleu": "moses_bridge.evaluation.sacrebleu_metrics:Bleu",
    "chrf": "moses_bridge.evaluation.sacrebleu_metrics:Chrf",
    "ter": "moses_bridge.evaluation.sacrebleu_metrics:Ter",
}
DEFAULT_METRICS = ("bleu", "chrf", "ter")


class MetricOptions(NamedTuple):
    tokenize: str = "none"
    lowercase: bool = False


class Metric(Protocol):
    """Built from the references, as one list of lines for each file, and the `MetricOptions`."""

    name: str
    signature: str

    def statistics(self, lines: Sequence[str]) -> "Vector":
        """`[sentences, any]`. The sum of any rows must be enough to score those sentences."""

    def score(self, total: "Vector") -> float: ...


def load_metric(key: str, references: Sequence[Sequence[str]], options: MetricOptions) -> Metric:
    check_choice("metric", key, METRICS)
    return resolve_name(METRICS[key])(references, options)
