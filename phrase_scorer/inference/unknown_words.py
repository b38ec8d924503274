"""The words that a model does not know: counting them, and replacing `<unk>` in translations."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.scoring import WORRYING_RATE, Seen, Tally
from moses_bridge.core.words import NUMBER, Pair, Words, canonical, split_words
from moses_bridge.formats.alignment import Link
from moses_bridge.io.reading import ReadOptions, read_lines
from phrase_scorer.text.vocabulary import Vocabulary

_SMALL_VOCABULARY = 1000
_SWAPPED = "the wrong direction (source and target are swapped)"


def unknown_words(text: EncodedText, vocabulary: Vocabulary) -> Seen:
    unknown: Counter[str] = Counter()
    for word, count in zip(text.words, text.counts().tolist(), strict=True):
        if not vocabulary.knows(word):
            unknown[word] += count
    return Seen(len(text.ids.values), unknown.total(), unknown)


def vocabulary_tally(
    side: str, vocabulary: Vocabulary, opposite: Vocabulary, path: StrPath | None, model: str = ""
) -> Tally:
    """A tally of the words of one side that its vocabulary lacks.

    A refusal names `path`. A warning names `model`, or else `path` too.
    """

    def warning(tally: Tally) -> str:
        if tally.rate <= WORRYING_RATE:
            return ""
        examples = ", ".join(repr(word[:30]) for word, _ in tally.examples.most_common(3))
        return (
            f"{tally.rate:.0%} of the {side} words are unknown to {model or path} "
            f"(such as {examples}). "
            f"Likely cause: {_likely_cause(tally.examples, vocabulary, opposite)}."
        )

    def foreign_cause(tally: Tally) -> str:
        """A model of very little text lacks even common words of its own language."""
        cause = _likely_cause(tally.examples, vocabulary, opposite)
        return cause if cause == _SWAPPED or len(vocabulary.words) >= _SMALL_VOCABULARY else ""

    return Tally(path, warning, foreign_cause)


def _likely_cause(unknown: Counter[str], vocabulary: Vocabulary, opposite: Vocabulary) -> str:
    knows = vocabulary.knows
    folded = {word.lower() for word in vocabulary.words}

    def is_known_in_parts(word: str) -> bool:
        parts = re.findall(r"\w+", word.lower())
        return parts != [word.lower()] and not folded.isdisjoint(parts)

    causes: dict[str, Callable[[str], bool]] = {
        _SWAPPED: opposite.knows,
        "case differs from the training text's": lambda word: word.lower() in folded,
        "the words carry factors": lambda word: "|" in word and knows(word.partition("|")[0]),
        "tokenisation differs from the training text's": is_known_in_parts,
    }
    explained = {
        cause: sum(n for word, n in unknown.items() if explains(canonical(word)))
        for cause, explains in causes.items()
    }
    best = max(explained, key=explained.__getitem__)
    if explained[best] > 0.3 * unknown.total():
        return best
    return "another language, domain or encoding than it was trained on, or a small shortlist"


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
