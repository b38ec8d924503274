"""Dropping the pairs that would harm training, as Moses's `clean-corpus-n.perl` does."""

import numpy as np

from moses_bridge.core.ragged import Integers
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.text.text_kind import LONGEST_LINE, TextKind, length_of

MAX_RATIO = 9


def unfit_pairs(
    sources: Integers,
    targets: Integers,
    longest: int | None,
    max_ratio: int | None = MAX_RATIO,
    units: str = "words",
) -> dict[int, str]:
    """The row of each unfit pair, in order, and the reason, given the lengths of the two sides.

    Without `longest`, only a pair with an empty side is unfit.
    """
    shorter, longer = np.sort([sources, targets], axis=0)
    faults = {"with an empty side": shorter == 0}
    if longest:
        faults[f"of over {longest} {units}"] = longer > longest
    if longest and max_ratio:
        faults[f"with one side over {max_ratio} times the other"] = longer > max_ratio * shorter
    reasons: dict[int, str] = {}
    for reason, has_fault in faults.items():
        for row in np.flatnonzero(has_fault).tolist():
            reasons.setdefault(row, reason)
    return dict(sorted(reasons.items()))


def clean(pairs: PairList, kind: TextKind, longest: int | None = None) -> None:
    """Drop unfit pairs before a pipeline learns from them, and report all that were dropped."""
    sources = np.array([length_of(pair.source, kind) for pair in pairs.pairs])
    targets = np.array([length_of(pair.target, kind) for pair in pairs.pairs])
    units = "characters" if kind == "characters" else "words"
    unfit = unfit_pairs(sources, targets, longest or LONGEST_LINE[kind], units=units)
    for row, reason in unfit.items():
        pairs.drop(reason, pairs.pairs[row].path, pairs.pairs[row].line)
    pairs.pairs = [pair for row, pair in enumerate(pairs.pairs) if row not in unfit]
    pairs.report(len(pairs.pairs))
