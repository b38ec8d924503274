"""Glossaries: terms with the translations that they must get, and where a sentence holds them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Words, canonical, escape, occurrences, split_words
from moses_bridge.formats.markup import GivenTranslation
from moses_bridge.formats.sheets import read_entries
from moses_bridge.io.reading import ReadOptions

log = logging.getLogger(__name__)

_SHOWN_CONFLICTS = 10


class Glossary:
    """Terms are compared in their canonical spelling, and in any letter case if none is exact."""

    def __init__(self, terms: Mapping[Words, Words]) -> None:
        self._exact = terms
        self._folded = {_folded(source): terms[source] for source in reversed(list(terms))}
        self._acronyms = {_folded(term): term for term in terms if "".join(term).isupper()}
        self._lengths = sorted(set(map(len, terms)), reverse=True)

    @classmethod
    def read(
        cls,
        path: StrPath,
        options: ReadOptions,
        languages: Sequence[str] = (),
        tokenisers: Sequence[Callable[[str], Words]] = (split_words, split_words),
    ) -> Self:
        first: dict[Words, tuple[int, Words]] = {}
        conflicts = []
        for line, source, target in _entries(path, options, languages, tokenisers):
            earlier, known = first.setdefault(tuple(map(canonical, source)), (line, target))
            if list(map(canonical, known)) != list(map(canonical, target)):
                term, old, new = (" ".join(words) for words in (source, known, target))
                text = f"{term!r} is {old!r} on line {earlier} but {new!r} on line {line}"
                conflicts.append((line, text))
        if conflicts:
            shown = "; ".join(text for _, text in conflicts[:_SHOWN_CONFLICTS])
            cause = f"{len(conflicts):,} conflicting translation(s): {shown}"
            raise InputError(cause, path, conflicts[0][0], "Keep one translation for each term.")
        if not first:
            raise InputError("the glossary holds no terms", path, 1)
        return cls({source: target for source, (_, target) in first.items()})

    def terms_in(self, words: Words) -> list[GivenTranslation]:
        """The terms of a sentence. Of two that overlap, the longer counts, or else the first."""
        exact = tuple(map(canonical, words)) if self._lengths else ()
        folded, taken, found = _folded(exact), [False] * len(words), []
        for length in self._lengths:
            for start in range(len(words) - length + 1):
                span = slice(start, start + length)
                target = self._exact.get(exact[span]) or self._folded.get(folded[span])
                if target and not any(taken[span]):
                    if exact[span] not in self._exact:
                        self._warn_of_acronym(words[span], folded[span])
                    taken[span] = [True] * length
                    found.append(GivenTranslation(start, start + length, target))
        return sorted(found)

    def _warn_of_acronym(self, words: Words, folded: Words) -> None:
        """Lower-cased text needs `PDF` to match `pdf`, but then `IT` matches `it`."""
        if term := self._acronyms.pop(folded, None):
            log.warning(f"The glossary's {' '.join(term)!r} also matches {' '.join(words)!r}.")


def holds_terms(translation: Words, terms: Sequence[GivenTranslation]) -> bool:
    """Whether each term's translation is there, as often as the source has the term."""
    return all(
        occurrences(target, translation) >= count
        for target, count in Counter(term.target for term in terms).items()
    )


def _folded(words: Words) -> Words:
    return tuple(map(str.casefold, words))


def _entries(
    path: StrPath,
    options: ReadOptions,
    languages: Sequence[str],
    tokenisers: Sequence[Callable[[str], Words]],
) -> Iterator[tuple[int, Words, Words]]:
    for line, *texts in read_entries(path, options, languages):
        plain = (" ".join(options.words(" ".join(t.split()), path, line)) for t in texts)
        source, target = (tokens(text) for tokens, text in zip(tokenisers, plain, strict=True))
        if not (source and target):
            cause = f"the row has no {'translation' if source else 'term'}"
            cure = "Give a term and its translation, divided by a tab, semicolon or comma."
            raise InputError(cause, path, line, cure)
        yield line, source, tuple(word.replace("|", escape("|")) for word in target)
