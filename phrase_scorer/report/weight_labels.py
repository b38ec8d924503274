"""The tuned weights of all systems as one table, with a label for each weight."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

_MOST_ROWS = 80
_TABLE = [
    f"{kind}p({given})"
    for given in ("source | target", "target | source")
    for kind in ("", "lexical ")
]
_TURNS = ("monotone", "swap", "discontinuous")
_MEANINGS = {
    "WordPenalty": "minus the number of tokens",
    "PhrasePenalty": "the number of phrases",
    "UnknownWordPenalty": "copied unknown words",
    "UnknownCount": "minus the number of words that the CSLM lacks",
    "Distortion": "minus the length of the jumps",
    "LM": "an n-gram language model",
    "Ngram": "an n-gram language model",
    "ExtraText": "the language model of an extra text",
    "MemoryShare": "its share among this line's translations in training",
    "MemoryCount": "the log of how often training has this pair",
    "MemoryTarget": "whether training has it as any line's translation",
    "SmtFound": "whether the decoder found it",
    "OwnFound": "whether it is from the decoder or a network of this experiment",
    "SmtScore": "the decoder's score",
    "Rescored": "its score in the rescored list",
}


class WeightRow(NamedTuple):
    feature: str
    meaning: str
    values: dict[str, float]


def weight_rows(
    weights: Mapping[str, Mapping[str, Sequence[float]]], models: Sequence[str], is_built: bool
) -> list[WeightRow]:
    """`models` names the networks' features. The columns of a user's own tables are unknown."""
    rows: dict[tuple[str, int], WeightRow] = {}
    for system, features in weights.items():
        for name, values in features.items():
            for column, value in enumerate(values):
                meaning = (
                    "the network's log-probability"
                    if name in models
                    else _meaning(name, column, is_built)
                )
                label = f"{name}:{column}" if len(values) > 1 else name
                rows.setdefault((name, column), WeightRow(label, meaning, {})).values[system] = (
                    value
                )
    order = {name: at for at, name in enumerate(dict.fromkeys(name for name, _ in rows))}
    return [rows[key] for key in sorted(rows, key=lambda key: order[key[0]])][:_MOST_ROWS]


def _meaning(name: str, column: int, is_built: bool) -> str:
    stem = name.rstrip("0123456789")
    if stem == "TranslationModel" and is_built:
        return _TABLE[column] if column < len(_TABLE) else "a neural column"
    if stem == "LexicalReordering" and is_built:
        return f"{_TURNS[column % 3]}, {'after' if column >= 3 else 'before'} the phrase"
    if stem.endswith("Consensus"):
        others = {"SmtConsensus": "the decoder's list", "NeuralConsensus": "the beams"}
        return f"{column + 1}-grams shared with {others.get(stem, 'the pretrained beams')}"
    return _MEANINGS.get(stem, "")
