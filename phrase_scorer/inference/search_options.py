"""The options of a neural search. They are read where torch may not be imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from moses_bridge.core.arguments import check_range
from moses_bridge.core.errors import InputError
from phrase_scorer.models.recipes import MAX_BEAM


@dataclass(frozen=True)
class SearchOptions:
    size: int = 5  # the beam's width, or the number of samples
    length_penalty: float = 1.0
    """Finished hypotheses are ranked by log-probability / (ids, END included) ** this."""
    sample: bool = False
    temperature: float = 1.0
    replace_unknown: bool = True
    dictionary: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Translations for unknown words, which add to those of the model."""
    seed: int = 1  # for sampling

    def __post_init__(self) -> None:
        check_range("beam", self.size, 1, MAX_BEAM)
        check_range("length_penalty", self.length_penalty, 0, 10)
        if not 0 < self.temperature < 1e6:
            raise InputError(f"--temperature must be positive and finite, not {self.temperature}")
        if self.temperature != 1 and not self.sample:
            raise InputError("--temperature has no effect without --sample")
        if self.dictionary and not self.replace_unknown:
            raise InputError("--dictionary has no effect with --no-replace-unknown")
