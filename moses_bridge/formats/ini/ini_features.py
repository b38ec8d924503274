"""What a line of `[feature]` means: the feature's kind, its size, and which columns are tuneable.

`check`, the decoder, the tuner and `phrase-score` all read features through this one class.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from moses_bridge.core.errors import InputError

TEXT_TABLE, REORDERING, KENLM = "PhraseDictionaryMemory", "LexicalReordering", "KENLM"
DISTORTION, WORD_PENALTY, PHRASE_PENALTY = "Distortion", "WordPenalty", "PhrasePenalty"
UNKNOWN_PENALTY = "UnknownWordPenalty"
PENALTIES = (DISTORTION, WORD_PENALTY, PHRASE_PENALTY, UNKNOWN_PENALTY)
NGRAM_MODELS = (KENLM, "IRSTLM", "SRILM")
TRUE, FALSE = ("1", "true", "yes", "y"), ("0", "false", "no", "n")

# For each set of orientations, the column of: monotone, swap, discontinuous left and right.
ORIENTATION_SETS = {
    "msd": (0, 1, 2, 2),
    "mslr": (0, 1, 2, 3),
    "monotonicity": (0, 1, 1, 1),
    "leftright": (0, 1, 1, 0),
}
DIRECTIONS = {
    "backward": ("backward",),
    "unidirectional": ("backward",),
    "forward": ("forward",),
    "bidirectional": ("backward", "forward"),
}
_MOST_COLUMNS = 100_000

# The keys that Moses accepts: for any feature, and for the kinds that most systems have.
COMMON_KEYS = (
    "tuneable",
    "tuneable-components",
    "filterable",
    "verbosity",
    "require-sorting-after-source-context",
)
OWN_KEYS = {
    TEXT_TABLE: ("path", "table-limit", "cache-size", "input-factor", "output-factor"),
    REORDERING: ("path", "type", "default-scores", "input-factor", "output-factor"),
    KENLM: ("path", "factor", "order", "lazyken", "load", "oov-feature"),
    "SRILM": ("path", "factor", "order", "oov-feature"),
    "IRSTLM": ("path", "factor", "order", "dub", "oov-feature"),
}


class ReorderingType(NamedTuple):
    """The meaning of a `type=` such as `wbe-msd-bidirectional-fe-allff`."""

    orientations: tuple[int, ...]
    directions: tuple[str, ...]
    has_targets: bool
    is_collapsed: bool  # the feature has one column for each direction, though the table has more

    @property
    def table_columns(self) -> int:
        return len(self.directions) * len(set(self.orientations))


@dataclass(frozen=True)
class Feature:
    """One line of `[feature]`. Without `name=`, it has a default name such as `KENLM0`."""

    ini_path: str
    line: int
    kind: str
    name: str
    arguments: Mapping[str, str]

    @property
    def is_phrase_table(self) -> bool:
        return self.kind.startswith(("PhraseDictionary", "ProbingPT", "Mmsapt", "RuleTable"))

    @cached_property
    def size(self) -> int | None:
        """The number of dense columns, or None if only Moses knows that for this kind."""
        subject = self.name
        if self.kind == REORDERING:
            kind, subject = self.reordering_type, f"type={self.arguments['type']}"
            size = len(kind.directions) if kind.is_collapsed else kind.table_columns
        elif self.kind in NGRAM_MODELS:
            size = 2 if self._is_true(self.arguments.get("oov-feature", "0")) else 1
        elif self.kind in PENALTIES:
            size = 1
        elif self.kind == TEXT_TABLE or "num-features" in self.arguments:
            if (size := self.count("num-features")) > _MOST_COLUMNS:
                raise self.error(f"num-features={size} is over the limit of {_MOST_COLUMNS:,}")
        else:
            return None
        if self.count("num-features", size) != size:
            cause = f"{subject} has {size:,} column(s), so num-features= should be {size}"
            raise InputError(cause, self.ini_path, self.line)
        return size

    @cached_property
    def reordering_type(self) -> ReorderingType:
        parts = self.required("type").split("-")
        orientations = [ORIENTATION_SETS[part] for part in parts if part in ORIENTATION_SETS]
        if not orientations:
            raise self.error(f"type= names none of {', '.join(ORIENTATION_SETS)}")
        direction = [DIRECTIONS[part] for part in ("backward", *parts) if part in DIRECTIONS][-1]
        return ReorderingType(orientations[-1], direction, "f" not in parts, "collapseff" in parts)

    @property
    def is_tuneable(self) -> bool:
        """Moses scores an untuneable feature, but leaves it out of n-best lists."""
        return self._is_true(self.arguments.get("tuneable", str(self.kind != UNKNOWN_PENALTY)))

    @property
    def is_filterable(self) -> bool:
        return self._is_true(self.arguments.get("filterable", "true"))

    def components(self, size: int) -> list[bool]:
        """The flags of `tuneable-components=`. By default, all `size` columns are tuneable."""
        listed = self.arguments.get("tuneable-components")
        return list(map(self._is_true, listed.split(","))) if listed else [True] * size

    @property
    def tuneable_columns(self) -> list[bool]:
        """For a feature of known size, which columns n-best lists print."""
        flags = self.components(self.size or 0)
        if self.size not in (None, len(flags)):
            raise self.error(f"tuneable-components= needs {self.size} value(s)")
        return [self.is_tuneable and flag for flag in flags]

    def count(self, key: str, default: int | None = None) -> int:
        """The value of a `key=` that is a whole number from 0."""
        if key not in self.arguments and default is not None:
            return default
        if not re.fullmatch("[0-9]{1,18}", text := self.required(key)):
            raise self.error(f"{key}={text} is not a whole number from 0")
        return int(text)

    def required(self, key: str) -> str:
        if not self.arguments.get(key):
            raise InputError(f"{self.name} has no {key}=", self.ini_path, self.line)
        return self.arguments[key]

    def error(self, cause: str, cure: str = "") -> InputError:
        return InputError(f"{self.name}: {cause}", self.ini_path, self.line, cure)

    def _is_true(self, text: str) -> bool:
        if text.lower() not in TRUE + FALSE:
            raise self.error(f"{text!r} is neither true nor false")
        return text.lower() in TRUE
