"""The distinct hypotheses of any number of n-best lists of one development set."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.features import FeatureLayout, Vector, differing_origins
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.evaluation.objectives import FOR_BLEU, Objective
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_groups import read_groups
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, NbestLine
from moses_bridge.formats.nbest.nbest_totals import Totals, read_sample
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, rereadable
from moses_bridge.tuning.candidates import Candidates, SparseValues
from moses_bridge.tuning.development_set import References


@dataclass(frozen=True)
class AddedList:
    """An added list: how its totals arose, its 1-best's quality, and how many lines were new."""

    totals: Totals
    quality: float
    new: int


@dataclass
class _SentenceRows:
    """One sentence's rows, packed. Only a hash of each hypothesis is kept."""

    seen: set[int] = field(default_factory=set)
    dense: "array[float]" = field(default_factory=lambda: array("d"))
    hidden: list[float] = field(default_factory=list)
    own_scores: "array[float]" = field(default_factory=lambda: array("d"))
    statistics: list[Statistics] = field(default_factory=list)
    sparse: "array[float]" = field(default_factory=lambda: array("d"))  # row, column, value


class HypothesisPool:
    """Merges n-best lists without duplicates. `candidates` returns them for an optimiser."""

    def __init__(self, references: References, objective: Objective = FOR_BLEU) -> None:
        self._references, self.objective = references, objective
        self.has_words = False
        self._sentences = [_SentenceRows() for _ in references.sentences]
        self._sparse_columns: dict[str, int] = {}
        self._first_path: StrPath | None = None
        self.dense_layout = FeatureLayout()
        self.origins: dict[str, str] = {}

    @property
    def layout(self) -> FeatureLayout:
        """The dense features, then the sparse ones seen so far."""
        return self.dense_layout.extended(self._sparse_columns)

    def add(
        self, path: StrPath, ini: MosesIni | None = None, options: ReadOptions = DEFAULT_READING
    ) -> AddedList:
        """Add the hypotheses of an n-best list. `ini`, if given, is the system that made it."""
        references = self._references
        first_lines, new = [], 0
        with rereadable(path) as path:
            head = read_sample(path, options)
            self._check_features(head[0], path)
            totals = Totals.explain([line.hypothesis for line in head], ini)
            groups = read_groups(path, references.path, len(self._sentences), options)
            for number, group in enumerate(groups):
                texts = [hypothesis.words for hypothesis in group] or [()]
                statistics = self.objective.statistics(texts, references.sentences[number])
                first_lines.append(statistics[0].copy())
                self.has_words |= any(texts)
                new += self._add_group(number, group, totals, statistics)
        return AddedList(totals, float(self.objective.score(np.sum(first_lines, axis=0))), new)

    def candidates(self) -> tuple[Candidates, Vector]:
        """All rows, and each row's hidden term. A sentence that no list has gets an empty row."""
        sentences = [
            sentence if sentence.hidden else self._untranslated(number)
            for number, sentence in enumerate(self._sentences)
        ]
        starts = np.cumsum([0, *(len(sentence.hidden) for sentence in sentences)])
        dense = np.concatenate([s.dense for s in sentences])
        entries = np.concatenate(
            [
                np.reshape(sentence.sparse, (-1, 3)) + np.array([start, 0, 0])
                for sentence, start in zip(sentences, starts, strict=False)
            ]
        )
        rows, columns = entries[:, :2].T.astype(np.int64, order="C")
        return Candidates(
            starts,
            dense.reshape(starts[-1], self.dense_layout.width),
            SparseValues(rows, columns, entries[:, 2].copy(), len(self._sparse_columns)),
            np.concatenate(list(chain.from_iterable(s.statistics for s in sentences))),
            self.objective,
        ), np.concatenate([sentence.hidden for sentence in sentences])

    def own_scores(self) -> Vector:
        """For each row of `candidates`, its score in the list that it came from."""
        return np.concatenate([sentence.own_scores or [0.0] for sentence in self._sentences])

    def _check_features(self, line: NbestLine, path: StrPath) -> None:
        layout, cure = line.hypothesis.layout, "Rescore every list with the same models."
        if self._first_path is None:
            self._first_path, self.dense_layout = path, layout
        elif layout != self.dense_layout:
            first = display_name(self._first_path)
            cause = f"the features are {layout}, but {first} has {self.dense_layout}"
            raise InputError(cause, path, line.line, cure)
        if changed := differing_origins(self.origins, line.origins):
            cause = f"an earlier list has another model or other options for {changed}"
            raise InputError(cause, path, line.line, cure)
        self.origins.update(line.origins)

    def _add_group(
        self, number: int, group: Sequence[Hypothesis], totals: Totals, statistics: Statistics
    ) -> int:
        sentence = self._sentences[number]
        new = []
        for position, hypothesis in enumerate(group):
            # Hashed as bytes, because Python gives -1.0 and -2.0 one hash.
            values = array("d", (*hypothesis.dense, *hypothesis.sparse.values())).tobytes()
            key = hash((hypothesis.words, values, *hypothesis.sparse))
            if key in sentence.seen:
                continue
            for name, value in hypothesis.sparse.items():
                column = self._sparse_columns.setdefault(name, len(self._sparse_columns))
                sentence.sparse.extend((len(sentence.seen), column, value))
            sentence.seen.add(key)
            sentence.dense.extend(hypothesis.dense)
            new.append(position)
        hidden = totals.hidden(group)
        sentence.hidden.extend(hidden[new].tolist())
        sentence.own_scores.extend(totals.own_scores(group, hidden)[new].tolist())
        sentence.statistics.append(statistics[new])
        return len(new)

    def _untranslated(self, number: int) -> _SentenceRows:
        statistics = self.objective.statistics([()], self._references.sentences[number])
        zeros = array("d", [0.0] * self.dense_layout.width)
        return _SentenceRows(dense=zeros, hidden=[0.0], statistics=[statistics])
