"""The best translations that an n-best list holds: the ceiling for any reranking."""

from collections.abc import Iterable, Sequence

import numpy as np

from moses_bridge.core.words import Words
from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics, sentence_bleu


def oracle(lists: Iterable[Sequence[Words]], references: Iterable[Sequence[Words]]) -> list[Words]:
    """One hypothesis of each sentence, such that no single change raises corpus BLEU.

    The search starts from the best by sentence BLEU. An empty list gives an empty translation.
    """
    groups = [hypotheses or [()] for hypotheses in lists]
    statistics = [bleu_statistics(*pair) for pair in zip(groups, references, strict=True)]
    chosen = [int(sentence_bleu(rows).argmax()) for rows in statistics]
    total = np.sum([rows[row] for rows, row in zip(statistics, chosen, strict=True)], axis=0)
    has_changed = True
    while has_changed:
        has_changed = False
        for sentence, rows in enumerate(statistics):
            totals = total - rows[chosen[sentence]] + rows
            scores = bleu(totals)
            if scores.max() > scores[chosen[sentence]] + 1e-9:
                chosen[sentence], has_changed = int(scores.argmax()), True
                total = totals[chosen[sentence]]
    return [group[row] for group, row in zip(groups, chosen, strict=True)]
