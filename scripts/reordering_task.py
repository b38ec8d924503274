"""A synthetic language pair: every word has one translation, and the order changes.

A source sentence is a subject, a verb and an object. A noun phrase is up to two adjectives and then
a noun. The translation moves the verb to the end and reverses each noun phrase.
"""

import random
from pathlib import Path

from moses_bridge.io.writing import write_lines


def write_task(folder: Path, sizes: dict[str, int], words: int = 8, seed: int = 0) -> None:
    """Write NAME.source and NAME.target with `sizes[NAME]` lines each. No source occurs twice."""
    generator = random.Random(seed)

    def noun_phrase() -> list[str]:
        adjectives = [f"a{generator.randrange(words)}" for _ in range(generator.randrange(3))]
        return [*adjectives, f"n{generator.randrange(words)}"]

    translations: dict[str, str] = {}
    while len(translations) < sum(sizes.values()):
        subject, verb, thing = noun_phrase(), f"v{generator.randrange(words)}", noun_phrase()
        target = " ".join([*subject[::-1], *thing[::-1], verb]).upper()
        translations[" ".join([*subject, verb, *thing])] = target
    sources = list(translations)
    generator.shuffle(sources)
    for name, size in sizes.items():
        part, sources = sources[:size], sources[size:]
        write_lines(folder / f"{name}.source", part)
        write_lines(folder / f"{name}.target", map(translations.__getitem__, part))


def exact_matches(output: Path, reference: Path) -> float:
    lines = zip(output.read_text().splitlines(), reference.read_text().splitlines(), strict=True)
    matches = [ours == theirs for ours, theirs in lines]
    return sum(matches) / len(matches)
