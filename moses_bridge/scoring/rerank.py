"""Reranking n-best lists: new totals from feature weights, or from an average of scores."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from moses_bridge.core.errors import InputError, RunError, StrPath, display_name
from moses_bridge.core.features import FeatureLayout, Vector, Weights, differing_origins, is_sparse
from moses_bridge.core.scoring import Scorer, Scores, feature_names, feature_origins, score_all
from moses_bridge.core.words import Pair, Words
from moses_bridge.formats.ini.ini_weights import list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.formats.nbest.nbest_totals import LIST_SCORE, Totals, read_sample, weighted_sums
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.reading import ReadOptions

log = logging.getLogger(__name__)

_UNKNOWN_PENALTIES = ("UnknownWordPenalty", "OOVPenalty")  # Moses's and Joshua's
_UNKNOWN_MARK = "UNK"


@dataclass(frozen=True)
class Reranker:
    """Computes new totals, keeping the part that a list does not print (see `nbest_totals`).

    `printed` holds the weights of the list's own features, and `added` those of the new ones. If
    `printed` is None, the list's own features contribute half of the decoder's score.
    """

    totals: Totals
    printed: Weights | None
    added: Vector

    @classmethod
    def averaging(cls, totals: Totals, added: Sequence[str], models: Sequence[str]) -> Self:
        """Half the decoder's score and half the mean of `models` (Sutskever et al. 2014, 3.2)."""
        halves = Weights({name: [0.5 / len(models)] for name in models})
        return cls(totals, None, halves.vector(FeatureLayout().extended(added)))

    @classmethod
    def weighing(cls, totals: Totals, added: Sequence[str], weights: Weights) -> Self:
        return cls(totals, weights, weights.vector(FeatureLayout().extended(added)))

    @property
    def settings(self) -> object:
        """Everything that the new totals depend on, to be included in a fingerprint."""
        printed = None if self.printed is None else dict(self.printed)
        settings = dict(self.totals.weights), self.totals.step, printed, self.added.tolist()
        return (*settings, "costs") if self.totals.are_costs else settings

    def effective_weights(self, layout: FeatureLayout) -> Weights:
        """What each feature of a rescored list counts, with its part in the decoder's own score."""
        printed = self.printed or Weights()
        share = printed[LIST_SCORE][0] if LIST_SCORE in printed else 0.0
        vector = printed.vector(layout) + share * self.totals.weights.vector(layout)
        return Weights.from_vector(layout, vector)

    def new_totals(self, group: Sequence[Hypothesis], scores: Scores) -> Vector:
        """The totals of one sentence's hypotheses, given their added features."""
        hidden = self.totals.hidden(group)
        if self.printed is None:
            decoder = self.totals.own_scores(group, hidden) / 2
        else:
            decoder = weighted_sums(group, self.printed)
            if LIST_SCORE in self.printed and LIST_SCORE not in group[0].layout.columns:
                decoder += self.printed[LIST_SCORE][0] * self.totals.own_scores(group, hidden)
        return decoder + scores @ self.added + hidden

    def totals_of(self, group: Sequence[Hypothesis]) -> Vector:
        """The totals of hypotheses to which nothing is added."""
        return self.new_totals(group, np.empty((len(group), 0)))


def choose_reranker(
    nbest: StrPath,
    scorers: Sequence[Scorer],
    ini: MosesIni | None,
    weights: StrPath | Weights | None,
    average: Sequence[str],
    options: ReadOptions,
    normalised: bool = False,
) -> Reranker | None:
    """The reranker that the options ask for, or None to leave totals and order alone."""
    if average and weights is not None:
        raise InputError("give either weights or the even average, not both")
    if not (ini or average) and weights is None:
        return None
    names, lines = feature_names(scorers), read_sample(nbest, options)
    sample = [line.hypothesis for line in lines]
    totals = Totals.explain(sample, ini)
    is_doubtful = not totals.is_sum and not any(hypothesis.sparse for hypothesis in sample)
    doubt = "the totals are not a weighted sum of the printed features"
    ini_cure = "If features had tuneable=false, give the --ini that made the list."
    if average:
        if is_doubtful and not normalised:
            cure = f"If they are divided by length, give --normalize too. {ini_cure}"
            raise InputError(doubt, nbest, cure=cure)
        return Reranker.averaging(totals, names, average)
    if weights is None or isinstance(weights, Weights):
        tuned, path = weights, None
    else:
        layout = sample[0].layout.extended(names)
        tuned, path = read_weights(weights, options, layout=layout), weights
    origins = {**lines[0].origins, **feature_origins(scorers)}
    if tuned and (changed := differing_origins(tuned.origins, origins)):
        cause = f"the weights were tuned with another model or other options for {changed}"
        cure = "Give the same models in the same order, with the same --normalize and --fast"
        raise InputError(cause, path, cure=f"{cure}, or tune again.")
    merged = _reranking_weights(sample, names, ini, tuned, path)
    if is_doubtful and LIST_SCORE not in merged:
        is_from_moses = "Distortion0" in sample[0].layout.names
        if is_from_moses and path and not ini and any(map(any, merged.values())):
            cure = f"{ini_cure} To drop their part, add '{LIST_SCORE}= 0' to the weights."
            raise InputError(doubt, nbest, cure=cure)
        log.warning(f"{display_name(nbest)}: {doubt}. {ini_cure}")
    return Reranker.weighing(totals, names, merged)


def _reranking_weights(
    sample: Sequence[Hypothesis],
    added: Sequence[str],
    ini: MosesIni | None,
    tuned: Weights | None,
    path: StrPath | None,
) -> Weights:
    """Override the ini's weights with `tuned` (read from `path`), and check they fit the list."""
    layout = sample[0].layout
    weights = (list_weights(ini, layout) if ini else Weights()).updated(tuned or {})
    whole = layout.extended(added)
    check_weights(tuned or Weights(), whole, path, {name for h in sample for name in h.sparse})
    if missing := [name for name in whole.names if name not in weights]:
        if tuned is not None:
            cure = f"Tune on a list that has the same features, or add '{missing[0]}= 0'."
            raise InputError(f"no weight for {', '.join(missing)}", path, cure=cure)
        if ini and not weights.keys() & layout.names:
            cause = f"the ini knows none of the list's features ({layout})"
            raise InputError(cause, ini.path, cure="Give the ini that made the list.")
        log.warning(f"No weight for {', '.join(missing)}, so it counts 0; tune-weights finds one.")
    return weights


def check_weights(
    weights: Weights, layout: FeatureLayout, path: StrPath | None, sparse: Collection[str] = ()
) -> None:
    """Refuse weights whose names or sizes do not match a list's dense and `sparse` features."""
    sizes = dict.fromkeys([LIST_SCORE, *sparse], 1) | dict(layout.features)
    for name, values in weights.items():
        if name in sizes and len(values) != sizes[name]:
            cause = f"{name} has {len(values)} weight(s), but {sizes[name]} value(s) in the list"
            raise InputError(cause, path)
        may_be_absent = name.startswith(_UNKNOWN_PENALTIES) or is_sparse(name, len(values))
        if name not in sizes and any(values) and not may_be_absent:
            cause = f"{name} has a weight, but the features are {layout}"
            raise InputError(cause, path, cure="Add the same models, under the same names.")


def score_translations(
    scorers: Sequence[Scorer], sources: Sequence[Words], groups: Sequence[Sequence[Words]]
) -> list[Scores]:
    """Each sentence's `[translations, features]` scores. Equal pairs are scored once."""
    distinct: dict[Pair, int] = {}
    rows = [
        [distinct.setdefault((source, _unmarked(words, source)), len(distinct)) for words in group]
        for source, group in zip(sources, groups, strict=True)
    ]
    scores = score_all(scorers if distinct else (), list(distinct))
    if not np.isfinite(scores).all():
        raise RunError("a model gave a score that is not finite; its weights may be damaged")
    return [scores[positions] for positions in rows]


def _unmarked(words: Words, source: Words) -> Words:
    """Remove the prefix that Moses's `-mark-unknown` puts on copied source words."""
    if _UNKNOWN_MARK not in "".join(words):
        return words
    copies = {_UNKNOWN_MARK + word: word for word in source}
    return tuple(word if word in source else copies.get(word, word) for word in words)
