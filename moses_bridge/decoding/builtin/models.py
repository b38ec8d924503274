"""Loading the tables and the language models of a system, whole, so that any text can follow."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.hashing import Hashes, word_hashes
from moses_bridge.core.ragged import Integers
from moses_bridge.decoding.builtin.system import System, has_model
from moses_bridge.formats.ini.ini_features import KENLM, REORDERING, TEXT_TABLE, Feature
from moses_bridge.formats.ini.mapping import DecodingPath
from moses_bridge.formats.table.packed_tables import (
    PackedPhrases,
    PackedReordering,
    floored_logs,
    pair_keys,
)
from moses_bridge.formats.table.phrase_table import count_columns, refuse_unusable_scores
from moses_bridge.formats.table.table_packing import phrase_table_packing, reordering_packing
from moses_bridge.io.index_files import Packing
from moses_bridge.io.indexing import Indexing
from moses_bridge.io.reading import ReadOptions
from moses_bridge.lm.automaton import arpa_packing
from moses_bridge.lm.kenlm_layout import is_kenlm_binary
from moses_bridge.lm.ngram_loader import load_ngram_model
from moses_bridge.lm.ngram_model import NgramModel

Matrix = NDArray[np.float64]
WordCodes = NDArray[np.int64]
"""`[1 + language models, words]`: each word's hash, and its number in each language model."""


class LanguageFeature(NamedTuple):
    model: NgramModel
    columns: slice  # a second column counts the unknown words


def word_codes(words: Sequence[str], lms: Sequence[LanguageFeature]) -> WordCodes:
    return np.array([word_hashes(words), *(lm.model.ids(words) for lm in lms)])


class TableFeature:
    """A phrase table, and the codes of its target words, each worked out when first needed."""

    def __init__(
        self, phrases: PackedPhrases, columns: slice, limit: int, lms: Sequence[LanguageFeature]
    ) -> None:
        self.phrases, self.columns, self.limit, self._lms = phrases, columns, limit, lms
        self._codes = np.zeros((1 + len(lms), len(phrases.vocabulary)), np.int64)
        self._has_codes = np.zeros(len(phrases.vocabulary), np.bool_)

    def codes(self, words: Integers) -> WordCodes:
        if len(new := words[~self._has_codes[words]]):
            new = np.unique(new)
            self._codes[:, new] = word_codes(self.phrases.vocabulary.take(new), self._lms)
            self._has_codes[new] = True  # last, for the sake of other threads
        return self._codes.take(words, axis=1)


class ReorderingScores(NamedTuple):
    """One direction of one reordering model."""

    direction: str
    scores: Matrix  # [pairs, orientations]
    columns: NDArray[np.int64]  # the feature column that each orientation adds to


class ReorderingFeature:
    def __init__(self, system: System, feature: Feature, table: PackedReordering | None) -> None:
        self._kind, self._table = feature.reordering_type, table
        self._first_column = system.layout.columns[feature.name].start
        width = self._kind.table_columns
        texts = feature.arguments.get("default-scores", ",".join("1" * width)).split(",")
        if len(texts) != width:
            raise feature.error(f"default-scores= needs {width} values")
        defaults = [system.ini.number(text, feature.line) for text in texts]
        refuse_unusable_scores(defaults, system.ini.path, feature.line)
        self._defaults = floored_logs(np.array([defaults]))

    def scores(self, sources: Hashes, targets: Hashes) -> Iterator[ReorderingScores]:
        """A row for each pair, and then one of zeros for the start of the sentence."""
        kind = self._kind
        scores = self._defaults.repeat(len(sources) + 1, axis=0)
        scores[-1] = 0
        if self._table:
            is_listed, listed = self._table.find(
                pair_keys(sources, targets if kind.has_targets else None)
            )
            scores[:-1][is_listed] = listed
            self._table.release()
        for block, direction in enumerate(kind.directions):
            in_table = np.array(kind.orientations) + block * len(set(kind.orientations))
            yield ReorderingScores(direction, scores[:, in_table], self._first_column + in_table)


class LoadedModels:
    """`tables` holds the phrase tables that `paths` use, by their positions in the ini."""

    def __init__(
        self,
        system: System,
        paths: Sequence[DecodingPath],
        options: ReadOptions,
        indexing: Indexing,
    ) -> None:
        self.system, self.paths = system, paths
        self._options, self._indexing = options, indexing
        self.lms = list(map(self._language_model, system.of_kind(KENLM)))
        self.tables = {
            number: self._phrase_table(feature)
            for number, feature in enumerate(system.of_kind(TEXT_TABLE))
            if any(number in path.tables for path in paths)
        }
        self.reordering = list(map(self._reordering, system.of_kind(REORDERING)))

    def _language_model(self, feature: Feature) -> LanguageFeature:
        path, order = self.system.path(feature), _order(feature)
        model = load_ngram_model(path, self._options, order=order, indexing=self._indexing)
        return LanguageFeature(model, self.system.layout.columns[feature.name])

    def _phrase_table(self, feature: Feature) -> TableFeature:
        path = self.system.path(feature)
        if path.is_file():  # before a large table is read in vain
            _check_columns(feature, path, count_columns(path, self._options))
        phrases = PackedPhrases(self._indexing.load(_packing(feature, path, self._options)), path)
        _check_columns(feature, path, phrases.columns)
        columns, limit = self.system.layout.columns[feature.name], feature.count("table-limit", 20)
        return TableFeature(phrases, columns, limit, self.lms)

    def _reordering(self, feature: Feature) -> ReorderingFeature:
        if not has_model(feature):
            return ReorderingFeature(self.system, feature, None)
        packed = self._indexing.load(_packing(feature, self.system.path(feature), self._options))
        table = PackedReordering(packed, feature.reordering_type.table_columns)
        return ReorderingFeature(self.system, feature, table)


def text_models(system: System, options: ReadOptions) -> Iterator[Packing]:
    """The models that can have an index. A KenLM binary needs none."""
    for feature in filter(has_model, system.features):
        if not is_kenlm_binary(path := system.path(feature)):
            yield _packing(feature, path, options)


def _packing(feature: Feature, path: Path, options: ReadOptions) -> Packing:
    if feature.kind == TEXT_TABLE:
        return phrase_table_packing(path, options)
    if feature.kind == REORDERING:
        kind = feature.reordering_type
        return reordering_packing(path, options, kind.table_columns, kind.has_targets)
    return arpa_packing(path, options, _order(feature))


def _order(feature: Feature) -> int | None:
    return None if feature.kind == KENLM else feature.count("order", 0) or None  # KENLM ignores it


def _check_columns(feature: Feature, path: Path, columns: int) -> None:
    if columns != feature.size:
        raise feature.error(f"num-features={feature.size}, but {path} has {columns} scores")
