"""Linking the source words that carry meaning, where the aligner left them without a link.

Extraction joins an unaligned word to its neighbours' phrases. `delete the ||| das` then lets the
decoder drop the verb.
"""

from collections import Counter, defaultdict

import numpy as np
import regex

from moses_bridge.building.extract import AlignedCorpus
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.ragged import Integers, Mask, Ragged
from moses_bridge.core.words import canonical
from moses_bridge.formats.alignment import encode_links

_HAS_LETTERS = regex.compile(r"(?:\p{L}\p{M}*){3}").match  # so spellings may still lose a letter
_COMMON, _FEWEST = 0.01, 50  # a share of the text, and the occurrences that show it
_LIKELY = 0.02  # p(target | source) * p(source | target)
_OFTEN, _OFTEN_SHARE = 10, 0.03  # of a word's occurrences
_STEM, _ENDING = 4, 2  # in letters


def with_content_words_linked(source: EncodedText, target: EncodedText, links: Ragged) -> Ragged:
    """Such a word goes to one of its usual translations, which may be part of a compound.

    Failing that, it goes to a long word that has no link, or else to that of its neighbour. But a
    word that often has no translation, like an auxiliary or a particle, may be dropped.
    """
    sources, targets = AlignedCorpus(source.ids, target.ids, links).flat_links()
    words, spelt = source.ids.values, [canonical(word).lower() for word in target.words]
    is_missing = _carries_meaning(source)[words]
    is_missing[sources] = False
    is_wanted = np.isin(words[sources], words[is_missing])
    usual = _usual_translations(words[sources[is_wanted]], targets[is_wanted], target)

    def partner(word: int, i: int, row: int) -> tuple[bool, int]:
        """Whether the best position in the row's target holds a usual translation, and which."""
        known = [source.words[word].lower(), *(spelt[other] for other in usual[word])]
        stems = [text[: max(_STEM, len(text) - _ENDING)] for text in known if len(text) >= _STEM]
        old = links[row]
        taken, (_, near) = (
            {j for _, j in old},
            min(old, key=lambda x: abs(x[0] - i), default=(0, 0)),
        )
        is_usual, *_, best = max(
            (
                text in known or any(stem in text for stem in stems),
                len(text) >= _STEM and j not in taken,
                -abs(j - near),
                -j,
            )
            for j, text in enumerate(map(spelt.__getitem__, target.ids[row]))
        )
        return is_usual, -best

    places = np.flatnonzero(is_missing)
    rows = source.ids.starts.searchsorted(places, "right") - 1
    missing, positions = words[places], places - source.ids.starts[rows]
    found = map(partner, missing.tolist(), positions.tolist(), rows.tolist())
    is_usual, partners = np.fromiter(found, np.dtype((np.int64, 2)), len(places)).T
    untranslated = np.bincount(missing[is_usual == 0], minlength=len(source.words))
    may_go = untranslated >= np.maximum(_OFTEN, _OFTEN_SHARE * source.counts())
    is_added = (is_usual == 1) | ~may_go[missing]
    added = np.column_stack([positions, partners])[is_added]
    by_row = Ragged(added, np.bincount(rows[is_added], minlength=len(links)))
    return encode_links(map(tuple, old + new) for old, new in zip(links, by_row, strict=True))


def _carries_meaning(text: EncodedText) -> Mask:
    """All words but the shortest and the commonest."""
    counts = text.counts()
    is_long = np.array([bool(_HAS_LETTERS(canonical(word))) for word in text.words])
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
