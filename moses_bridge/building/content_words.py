"""Linking the source words that carry meaning, where the aligner found no translation for them.

It leaves such a word without a link, or links it to a small word that stands nearby. Either gives
phrase pairs like `delete the ||| das`, which let the decoder drop the verb.
"""

from collections import defaultdict

import numpy as np
import regex

from moses_bridge.building.extract import AlignedCorpus
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.ragged import Integers, Mask, Ragged
from moses_bridge.core.words import canonical

_HAS_LETTERS = regex.compile(r"(?:\p{L}\p{M}*){3}").match  # so spellings may still lose a letter
_COMMON, _FEWEST = 0.01, 50  # a share of the text, and the occurrences that show it
_LIKELY = 0.02  # p(target | source) * p(source | target)
_OFTEN, _OFTEN_SHARE = 10, 0.03  # of a word's occurrences
_STEM, _ENDING = 4, 2  # in letters


def with_content_words_linked(source: EncodedText, target: EncodedText, links: Ragged) -> Ragged:
    """Such a word goes to one of its usual translations, which may be part of a compound.

    Failing that, it goes to a long word that has no link, or else to the nearest long one. But a
    word that often has no translation, like an auxiliary or a particle, may be dropped.
    """
    sources, targets = AlignedCorpus(source.ids, target.ids, links).flat_links()
    words, spelt = source.ids.values, [canonical(word).lower() for word in target.words]
    usual, is_usual_link = _usual_translations(words[sources], target.ids.values[targets], target)
    is_small = np.array(list(map(len, spelt))) < _STEM
    is_missing = _carries_meaning(source)[words]
    is_missing[sources[is_usual_link | ~is_small[target.ids.values[targets]]]] = False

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
                len(text) >= _STEM,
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
    width = int(target.lengths.max())
    old, new = sources * width + links.values[:, 1], places * width + partners
    after = old.searchsorted(new)  # the links stay distinct and in order
    is_added &= np.append(old, -1)[after] != new
    added = np.column_stack([positions, partners])[is_added]
    kind = np.result_type(links.values, np.min_scalar_type(added.max(initial=0)))
    values = np.insert(links.values.astype(kind), after[is_added], added, 0)
    return Ragged(values, links.lengths + np.bincount(rows[is_added], minlength=len(links)))


def _carries_meaning(text: EncodedText) -> Mask:
    """All words but the shortest and the commonest."""
    counts = text.counts()
    is_long = np.array([bool(_HAS_LETTERS(canonical(word))) for word in text.words])
    return is_long & (counts < max(_FEWEST, _COMMON * counts.sum()))


def _usual_translations(
    words: Integers, translations: Integers, target: EncodedText
) -> tuple[dict[int, list[int]], Mask]:
    """Those of each word, and whether each link is to one, given the two words of every link."""
    keys = words.astype(np.int64) * len(target.words) + translations
    pairs, counts = np.unique(keys, return_counts=True)
    firsts, seconds = np.divmod(pairs, len(target.words))
    is_usual = counts**2 > _LIKELY * np.bincount(words)[firsts] * target.counts()[seconds]
    usual = defaultdict(list)
    for word, translation in zip(
        firsts[is_usual].tolist(), seconds[is_usual].tolist(), strict=True
    ):
        usual[word].append(translation)
    return usual, is_usual[pairs.searchsorted(keys)]
