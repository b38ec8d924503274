"""Linking the source words that carry meaning, where the aligner left them without a link.

Extraction joins an unaligned word to its neighbours' phrases. `delete the ||| das` then lets the
decoder drop the verb.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import regex

from moses_bridge.building.extract import AlignedCorpus
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.ragged import Integers, Mask, Ragged
from moses_bridge.formats.alignment import Link, encode_links

_HAS_LETTERS = regex.compile(r"(?:\p{L}\p{M}*){3}").match  # so spellings may still lose a letter
_COMMON, _FEWEST = 0.01, 50  # a share of the text, and the occurrences that show it
_LIKELY = 0.02  # p(target | source) * p(source | target)
_STEM, _ENDING = 4, 2  # in letters


def with_content_words_linked(source: EncodedText, target: EncodedText, links: Ragged) -> Ragged:
    """Such a word goes to one of its usual translations, which may be part of a compound.

    Failing that, it goes to a long word that has no link, or else to that of its neighbour.
    """
    sources, targets = AlignedCorpus(source.ids, target.ids, links).flat_links()
    words, spelt = source.ids.values, [word.lower() for word in target.words]
    is_missing = _carries_meaning(source)[words]
    is_missing[sources] = False
    is_wanted = np.isin(words[sources], words[is_missing])
    usual = _usual_translations(words[sources[is_wanted]], targets[is_wanted], target)

    def added(row: int, missing: list[int]) -> Iterator[Link]:
        given, old = source.ids[row], links[row]
        translation, taken = [spelt[word] for word in target.ids[row]], {j for _, j in old}
        for i in np.flatnonzero(missing).tolist():
            known = [source.words[given[i]].lower(), *(spelt[word] for word in usual[given[i]])]
            stems = [
                word[: max(_STEM, len(word) - _ENDING)] for word in known if len(word) >= _STEM
            ]
            _, near = min(old, key=lambda link: abs(link[0] - i), default=(0, 0))
            merits = [
                (
                    word in known or any(stem in word for stem in stems),
                    len(word) >= _STEM and j not in taken,
                    -abs(j - near),
                )
                for j, word in enumerate(translation)
            ]
            yield i, merits.index(max(merits))

    rows = enumerate(Ragged(is_missing.view(np.int8), source.lengths))
    return encode_links(
        sorted([*map(tuple, links[row]), *(added(row, missing) if any(missing) else ())])
        for row, missing in rows
    )


def _carries_meaning(text: EncodedText) -> Mask:
    """All words but the shortest and the commonest."""
    counts = text.counts()
    is_long = np.array([bool(_HAS_LETTERS(word)) for word in text.words])
    return is_long & (counts < max(_FEWEST, _COMMON * counts.sum()))


def _usual_translations(words: Integers, ends: Integers, text: EncodedText) -> dict[int, list[int]]:
    """`ends` holds the position in `text` to which each of the `words` is linked."""
    linked, totals = Counter(words.tolist()), text.counts().tolist()
    pairs = Counter(zip(words.tolist(), text.ids.values[ends].tolist(), strict=True))
    usual = defaultdict(list)
    for (word, translation), count in pairs.items():
        if count**2 > _LIKELY * linked[word] * totals[translation]:
            usual[word].append(translation)
    return usual
