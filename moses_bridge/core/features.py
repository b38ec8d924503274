"""Feature layouts and weights, which map Moses's named features to the columns of a vector."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import NUMBER

Vector = NDArray[np.float64]

Origins = Mapping[str, str]
"""For each feature that a model added, a digest of that model's contents and options."""

UNKNOWN_WORD_SCORE = -100.0
"""Moses's UnknownWordPenalty for each source word that it copies."""

LARGEST_NUMBER = 3.4e38
"""Moses computes in float32, so anything larger is infinite to it."""

MOST_DENSE_VALUES = 10_000
"""The limit for a line of an n-best list. Real systems have a few dozen."""

TUNEABLE_LABEL = re.compile(r"[A-Za-z][A-Za-z0-9]*")
"""The dense labels that all of Moses's tuning programs accept."""


def is_finite_number(text: str) -> bool:
    """Whether Moses reads the text as a number that its float32 can hold."""
    return NUMBER.fullmatch(text) is not None and abs(float(text)) <= LARGEST_NUMBER


def is_sparse(name: str, size: int = 1) -> bool:
    """Moses's rule: a label with an underscore names a sparse feature, which has one value."""
    return size == 1 and "_" in name


def differing_origins(first: Origins, second: Origins) -> str:
    """The names of the features that are known to have been made differently, for a message."""
    return ", ".join(name for name, origin in first.items() if second.get(name, origin) != origin)


@dataclass(frozen=True)
class FeatureLayout:
    """Features in a fixed order, as (name, number of columns): the meaning of a vector."""

    features: tuple[tuple[str, int], ...] = ()

    @cached_property
    def columns(self) -> Mapping[str, slice]:
        """The slice of a vector that each feature occupies."""
        columns, start = {}, 0
        for name, size in self.features:
            columns[name] = slice(start, start + size)
            start += size
        return columns

    @cached_property
    def width(self) -> int:
        return sum(size for _, size in self.features)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def extended(self, names: Iterable[str]) -> Self:
        """This layout followed by one column for each of `names`."""
        return type(self)((*self.features, *((name, 1) for name in names)))

    def __str__(self) -> str:
        return " ".join(f"{name}({size})" for name, size in self.features) or "no dense feature"


class Weights(Mapping[str, tuple[float, ...]]):
    """Immutable weights by feature name, dense or sparse: `Weights({"LM0": [0.5]})`.

    `origins` are those of the features that the weights were tuned on, where they are known.
    """

    def __init__(
        self, values: Mapping[str, Iterable[float]] | None = None, origins: Origins | None = None
    ) -> None:
        self.origins = dict(origins or {})
        self._values = {name: tuple(map(float, row)) for name, row in (values or {}).items()}

    @classmethod
    def from_vector(cls, layout: FeatureLayout, vector: Vector) -> Self:
        return cls({name: vector[columns] for name, columns in layout.columns.items()})

    def vector(self, layout: FeatureLayout) -> Vector:
        """The weights in the layout's order. A feature that has none gets zeros."""
        vector = np.zeros(layout.width)
        for name, size in layout.features:
            values = self.get(name, (0.0,) * size)
            if len(values) != size:
                raise InputError(f"{name} has {size} value(s) but {len(values)} weight(s)")
            vector[layout.columns[name]] = values
        return vector

    def sparse_score(self, values: Mapping[str, float]) -> float:
        """The weighted sum of sparse features. One that has no weight counts nothing."""
        return sum(value * self.get(name, (0.0,))[0] for name, value in values.items())

    def updated(self, other: Mapping[str, Iterable[float]]) -> Self:
        """A copy in which the weights of `other` are added, replacing any of the same name."""
        return type(self)({**self, **other}, self.origins)

    def __getitem__(self, name: str) -> tuple[float, ...]:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Weights({self._values})"
