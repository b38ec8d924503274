"""The `Metric` protocol and the registry of metrics, whose classes are imported on demand."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.errors import InputError

if TYPE_CHECKING:
    from moses_bridge.core.features import Vector

METRICS = {
    "bleu": "moses_bridge.evaluation.sacrebleu_metrics:Bleu",
    "chrf": "moses_bridge.evaluation.sacrebleu_metrics:Chrf",
    "ter": "moses_bridge.evaluation.sacrebleu_metrics:Ter",
    "accuracy": "moses_bridge.evaluation.exact_metrics:Accuracy",
    "cer": "moses_bridge.evaluation.exact_metrics:Cer",
}
TuningMetric = Literal["bleu", "chrf", "accuracy", "cer"]
METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "accuracy": "Accuracy", "cer": "CER"}
ERROR_RATES = ("ter", "cer")
"""The metrics for which lower is better."""
DEFAULT_METRICS = ("bleu", "chrf", "ter")
MAX_TER_WORDS = 200

ReferenceLines = Sequence[Sequence[str | None]]
"""One list of lines for each file. None marks a sentence that only other files translate."""


class MetricOptions(NamedTuple):
    tokenize: str = "none"
    lowercase: bool = False
    max_ter_words: int = MAX_TER_WORDS


class MetricLimitError(InputError):
    """A metric would take too long on this text. The other metrics can still be given."""


class Metric(Protocol):
    """Built from the `ReferenceLines` and the `MetricOptions`."""

    name: str
    signature: str

    def statistics(self, lines: Sequence[str]) -> "Vector":
        """`[sentences, any]`. The sum of any rows must be enough to score those sentences."""

    def score(self, total: "Vector") -> float: ...


def load_metric(key: str, references: ReferenceLines, options: MetricOptions) -> Metric:
    check_choice("metric", key, METRICS)
    return resolve_name(METRICS[key])(references, options)
