"""Replacing `<unk>` in a translation by a source word or by its dictionary translation."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import NUMBER, Pair, Words, canonical, split_words
from moses_bridge.formats.alignment import Link
from moses_bridge.io.reading import ReadOptions, read_lines
from phrase_scorer.text.vocabulary import Vocabulary


def learn_dictionary(pairs: Iterable[Pair], alignments: Iterable[Sequence[Link]]) -> dict[str, str]:
    """For each source word, the target word most often linked to it."""
    counts = Counter(
        (canonical(source[i]), canonical(target[j]))
        for (source, target), links in zip(pairs, alignments, strict=True)
        for i, j in links
    )
    return dict(sorted(counts, key=lambda entry: (counts[entry], entry)))


def read_dictionary(path: StrPath, options: ReadOptions) -> dict[str, str]:
    """Lines of `source target [score]`. A word's best score wins, or else its first line."""
    best: dict[str, tuple[float, str]] = {}
    for number, line in read_lines(path, options):
        match split_words(line):
            case ():
                continue
            case (source, target):
                score = 0.0
            case (source, target, text) if NUMBER.fullmatch(text):
                score = float(text)
            case _:
                raise InputError("expected 'source target' and perhaps a score", path, number)
        if canonical(source) not in best or score > best[canonical(source)][0]:
            best[canonical(source)] = score, canonical(target)
    return {source: target for source, (_, target) in best.items()}


def positional_ids(vocabulary: Vocabulary, target: Words, links: Sequence[Link]) -> list[int]:
    """PosUnk (Luong et al. 2015): an unknown word's id tells the offset of its source word."""
    ids = vocabulary.encode(target)
    for i, j in sorted(links, key=lambda link: -abs(link[0] - link[1])):  # the nearest link wins
        if not vocabulary.knows(target[j]):
            ids[j] = vocabulary.unknown_at(i - j)
    return ids


def replacement(source: Words, position: int, dictionary: Mapping[str, str]) -> str:
    """The translation of the source word nearest to `position`, or else that word itself."""
    word = canonical(source[min(max(position, 0), len(source) - 1)])
    return dictionary.get(word, word)
