"""Loading the phrase pairs for a text, with the feature values that need no search context."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import UNKNOWN_WORD_SCORE
from moses_bridge.core.scoring import WORRYING_RATE
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.switches import USE_MOSES, DecoderSettings
from moses_bridge.decoding.builtin.system import System, has_model
from moses_bridge.formats.ini.ini_features import (
    KENLM,
    PHRASE_PENALTY,
    REORDERING,
    TEXT_TABLE,
    UNKNOWN_PENALTY,
    WORD_PENALTY,
    Feature,
)
from moses_bridge.formats.table.phrase_table import LOG_FLOOR, read_table, refuse_unusable_scores
from moses_bridge.formats.table.reordering_table import read_reordering_table
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.io.reading import ReadOptions
from moses_bridge.lm.automaton import NgramModel

log = logging.getLogger(__name__)

Matrix = NDArray[np.float64]

_DIGIT = re.compile("[0-9]")


class PhrasePair(NamedTuple):
    """A line of the table, or with `line` 0 the stand-in for an unknown word."""

    source: Words
    target: Words
    alignment: str
    line: int


class ReorderingScores(NamedTuple):
    """One direction of one reordering model."""

    direction: str
    scores: Matrix  # [pairs, orientations]
    columns: NDArray[np.int64]  # the feature column that each orientation adds to


class PairArrays(NamedTuple):
    """Arrays with a row per pair. The last pair is empty and serves as the start of a sentence."""

    pairs: Sequence[PhrasePair]
    sources: Mapping[Words, int]  # numbers the source phrases
    source_ids: NDArray[np.int64]
    features: Matrix  # [pairs, all columns]; 0 where the value depends on context
    reordering: Sequence[ReorderingScores]
    reordering_states: NDArray[np.int64]
    lm_estimates: Matrix  # the target's score without context
    word_bounds: NDArray[np.int64]  # where each target lies in `words` and `lm_words`
    words: NDArray[np.int32]
    lm_words: NDArray[np.int32]


def load_phrases(
    system: System,
    settings: DecoderSettings,
    lm: NgramModel,
    sentences: Sequence[Words],
    options: ReadOptions,
) -> PairArrays:
    """Read the tables once, keeping the lines whose source occurs in `sentences`."""
    pairs, table_scores = _read_pairs(system, sentences, options)
    pairs += _unknown_words(pairs, sentences, settings.drop_unknown)
    pairs.append(PhrasePair((), (), "", 0))
    sources = {source: i for i, source in enumerate(dict.fromkeys(p.source for p in pairs))}
    reordering = [
        scores
        for feature in system.of_kind(REORDERING)
        for scores in _read_reordering(system, feature, pairs, sources, options)
    ]
    words = list(chain.from_iterable(pair.target for pair in pairs))
    vocabulary = {word: index for index, word in enumerate(dict.fromkeys(words))}
    word_ids = np.array([vocabulary[word] for word in words], np.int32)
    lm_words = lm.ids(vocabulary)[word_ids]
    bounds = np.cumsum([0, *(len(pair.target) for pair in pairs)])
    return PairArrays(
        pairs=pairs,
        sources=sources,
        source_ids=np.array([sources[pair.source] for pair in pairs]),
        features=_features(system, table_scores, bounds, lm_words == lm.unknown_word),
        reordering=reordering,
        reordering_states=_reordering_states(pairs, reordering),
        lm_estimates=lm.score_runs(lm_words, bounds),
        word_bounds=bounds,
        words=word_ids,
        lm_words=lm_words,
    )


def _read_pairs(
    system: System, sentences: Sequence[Words], options: ReadOptions
) -> tuple[list[PhrasePair], Matrix]:
    [feature] = system.of_kind(TEXT_TABLE)
    path, columns = system.path(feature), feature.count("num-features")
    entries = read_table(path, options)
    first = next(entries)
    if len(first.scores) != columns:
        cause = f"num-features={columns}, but {path} has {len(first.scores)} scores"
        raise feature.error(cause)
    needed = SourceFilter(sentences)
    pairs: list[PhrasePair] = []
    scores: list[float] = []
    for source, lines in groupby(chain([first], entries), attrgetter("source")):
        for entry in lines if source and source in needed else ():
            alignment, _, sparse, *_ = *entry.fields[3:], "", "", ""
            if sparse.strip(" \t\r"):
                cause = "the built-in decoder does not support sparse features"
                raise InputError(cause, path, entry.line, USE_MOSES)
            pairs.append(PhrasePair(entry.source, entry.target, alignment, entry.line))
            scores += entry.scores
    return pairs, _floored_logs(scores, columns, path, [pair.line for pair in pairs])


def _floored_logs(
    probabilities: Sequence[float], columns: int, path: StrPath, lines: Sequence[int]
) -> Matrix:
    """Convert probabilities to floored natural logs as Moses does: `[lines, columns]`."""
    with np.errstate(over="ignore", divide="ignore"):
        values = np.array(probabilities).astype(np.float32).reshape(-1, columns)
        for row in np.flatnonzero(((values < 0) | np.isinf(values)).any(axis=1)).tolist():
            scores = probabilities[row * columns : (row + 1) * columns]
            refuse_unusable_scores(scores, path, lines[row])
        return np.maximum(np.log(values, dtype=np.float64), LOG_FLOOR)


def _unknown_words(
    pairs: Sequence[PhrasePair], sentences: Sequence[Words], drop: bool
) -> Iterator[PhrasePair]:
    """A pair for each word that has no translation of its own."""
    known = {pair.source[0] for pair in pairs if len(pair.source) == 1}
    unknown = [word for sentence in sentences for word in sentence if word not in known]
    total = sum(map(len, sentences))
    if len(unknown) > max(WORRYING_RATE * total, 3):
        log.warning(
            f"{len(unknown) / total:.0%} of the input's words are not in the phrase table, such as "
            f"{unknown[0]!r}. Check the language, case, tokenisation and escaping, and that the "
            "table was not filtered for another text."
        )
    return (
        PhrasePair((word,), (), "", 0)
        if drop and not _DIGIT.search(word)
        else PhrasePair((word,), (word,), "0-0", 0)
        for word in dict.fromkeys(unknown)
    )


def _features(
    system: System,
    table_scores: Matrix,
    bounds: NDArray[np.int64],
    unknown_to_lm: NDArray[np.bool_],
) -> Matrix:
    features = np.zeros((len(bounds) - 1, system.layout.width))
    features[: len(table_scores), system.columns(TEXT_TABLE)] = table_scores
    features[len(table_scores) : -1, system.columns(UNKNOWN_PENALTY)] = UNKNOWN_WORD_SCORE
    features[:-1, system.columns(PHRASE_PENALTY)] = 1
    features[:, system.columns(WORD_PENALTY)] = -np.diff(bounds)[:, None]
    unknown_counts = np.diff(np.concatenate([[0], np.cumsum(unknown_to_lm)])[bounds])
    features[:, system.columns(KENLM)][:, 1:] = unknown_counts[:, None]  # with oov-feature=1
    return features


def _read_reordering(
    system: System,
    feature: Feature,
    pairs: Sequence[PhrasePair],
    sources: Mapping[Words, int],
    options: ReadOptions,
) -> Iterator[ReorderingScores]:
    kind, path, entries = feature.reordering_type, Path(system.ini.path), []
    width = kind.table_columns
    if has_model(feature):
        path = system.path(feature)
        reader = read_reordering_table(path, width, sources, options, has_targets=kind.has_targets)
        entries = list(reader)
    probabilities = [score for entry in entries for score in entry.scores]
    listed = _floored_logs(probabilities, width, path, [entry.line for entry in entries])
    rows = {(entry.source, entry.target): row for row, entry in enumerate(entries)}
    chosen = [rows.get((p.source, p.target if kind.has_targets else ()), -1) for p in pairs]
    scores = np.vstack([listed, _default_scores(system, feature, width)])[chosen]
    scores[-1] = 0
    first_column = system.layout.columns[feature.name].start
    for block, direction in enumerate(kind.directions):
        in_table = np.array(kind.orientations) + block * len(set(kind.orientations))
        yield ReorderingScores(direction, scores[:, in_table], first_column + in_table)


def _default_scores(system: System, feature: Feature, width: int) -> Matrix:
    """What a pair scores if the reordering table lacks it."""
    texts = feature.arguments.get("default-scores", ",".join("1" * width)).split(",")
    if len(texts) != width:
        raise feature.error(f"default-scores= needs {width} values")
    probabilities = [system.ini.number(text, feature.line) for text in texts]
    return _floored_logs(probabilities, width, system.ini.path, [feature.line])


def _reordering_states(
    pairs: Sequence[PhrasePair], reordering: Sequence[ReorderingScores]
) -> NDArray[np.int64]:
    """Number the pairs by what the next phrase's reordering scores depend on."""
    if not reordering:
        return np.zeros(len(pairs), np.int64)
    lengths = np.array([len(pair.source) for pair in pairs])
    forward = (part.scores for part in reordering if part.direction == "forward")
    rows = np.ascontiguousarray(np.column_stack([lengths, *forward]))
    return np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]
