"""The best translations that an n-best list holds: the ceiling for any reranking."""

from collections.abc import Iterable, Sequence

import numpy as np

from moses_bridge.core.words import Words
from moses_bridge.evaluation.objectives import FOR_BLEU, Objective


def oracle(
    lists: Iterable[Sequence[Words]],
    references: Iterable[Sequence[Words]],
    objective: Objective = FOR_BLEU,
) -> list[Words]:
    """One hypothesis of each sentence, such that no single change betters the whole text's score.

    The search starts from the best of each sentence. An empty list gives an empty translation.
    """
    groups = [hypotheses or [()] for hypotheses in lists]
    statistics = [objective.statistics(*pair) for pair in zip(groups, references, strict=True)]
    chosen = [int(objective.sentence_scores(rows).argmax()) for rows in statistics]
    total = np.sum([rows[row] for rows, row in zip(statistics, chosen, strict=True)], axis=0)
    has_changed = True
    while has_changed:
        has_changed = False
        for sentence, rows in enumerate(statistics):
            totals = total - rows[chosen[sentence]] + rows
            scores = objective.score(totals)
            if scores.max() > scores[chosen[sentence]] + 1e-9:
                chosen[sentence], has_changed = int(scores.argmax()), True
                total = totals[chosen[sentence]]
    return [group[row] for group, row in zip(groups, chosen, strict=True)]
