"""The untuned moses.ini of a system that was built here."""

from collections.abc import Sequence

_FACTORS = "input-factor=0 output-factor=0"
_FIRST_LM_WEIGHT, _FURTHER_LM_WEIGHT = 0.5, 0.1


def ini_lines(table: str, reordering: str | None, models: Sequence[tuple[str, int]]) -> list[str]:
    """`models` holds each language model's path and order. Without `reordering`, none is done."""
    table_line = f"name=TranslationModel0 num-features=4 path={table} {_FACTORS}"
    features = ["UnknownWordPenalty", "WordPenalty", "PhrasePenalty"]
    features.append(f"PhraseDictionaryMemory {table_line}")
    weights = ["UnknownWordPenalty0= 1", "WordPenalty0= -1", "PhrasePenalty0= 0.2"]
    weights.append("TranslationModel0= 0.2 0.2 0.2 0.2")
    if reordering:
        kind = "name=LexicalReordering0 num-features=6 type=wbe-msd-bidirectional-fe-allff"
        features += f"LexicalReordering {kind} {_FACTORS} path={reordering}", "Distortion"
        weights += "LexicalReordering0= 0.3 0.3 0.3 0.3 0.3 0.3", "Distortion0= 0.3"
    for number, (path, order) in enumerate(models):
        features.append(f"KENLM name=LM{number} factor=0 path={path} order={order}")
        weights.append(f"LM{number}= {_FURTHER_LM_WEIGHT if number else _FIRST_LM_WEIGHT}")
    return [
        *("[input-factors]", "0", ""),
        *("[mapping]", "0 T 0", ""),
        *("[distortion-limit]", "6" if reordering else "0", ""),
        *("[feature]", *features, ""),
        *("[weight]", *weights),
    ]
