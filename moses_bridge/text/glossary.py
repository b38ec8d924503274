"""Glossaries: terms with the translations that they must get, and where a sentence holds them."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import NamedTuple, Self

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import Words, canonical, escape, occurrences, split_words
from moses_bridge.formats.markup import GivenTranslation
from moses_bridge.formats.pairs.pair_list import one_line
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.formats.sheets import read_entries
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.reversible_text import JOIN, NO_CAPITAL, SPACE
from moses_bridge.text.text_pipeline import SourceSentence, TextPipeline

log = logging.getLogger(__name__)

_SHOWN_CONFLICTS = 10
_NOT_FOR_CHARACTERS = "a glossary holds words, and this system translates characters"


class _TermTarget(NamedTuple):
    words: Words
    keeps_case: bool


class _Piece(NamedTuple):
    """A token as the user wrote it, or one of the parts into which no-break spaces divide it."""

    text: str
    position: int  # of its token
    opens_sentence: bool


class Glossary:
    """A term matches as it is written. One in lower case also matches a sentence's first capital.

    An empty translation leaves the term as it is.
    """

    def __init__(
        self, terms: Mapping[str, str], pipeline: TextPipeline, path: StrPath | None = None
    ) -> None:
        self._pipeline, self.path = pipeline, path
        self._anywhere: dict[Words, _TermTarget] = {}
        self._at_start: dict[Words, _TermTarget] = {}
        self._add(terms)

    def with_terms(self, terms: Mapping[str, str]) -> Self:
        """A copy with further terms, which overrule its own."""
        if not all(split_words(one_line(term)) for term in terms):
            raise InputError("a term is empty")
        copied = copy(self)
        copied._anywhere, copied._at_start = dict(self._anywhere), dict(self._at_start)
        copied._add({one_line(term): one_line(text) for term, text in terms.items()})
        return copied

    def _add(self, terms: Mapping[str, str]) -> None:
        if terms and self._pipeline.kind == "characters":
            raise InputError(_NOT_FOR_CHARACTERS)
        for term, translation in terms.items():
            self._anywhere[self._key(term)] = self._translation(term, translation)
            if term == term.lower():
                for opening in _capitalised(term):
                    self._at_start[self._key(opening)] = self._translation(opening, translation)
        self._lengths = sorted(set(map(len, self._anywhere)) - {0}, reverse=True)

    @classmethod
    def read(
        cls,
        path: StrPath,
        pipeline: TextPipeline,
        options: ReadOptions,
        languages: Sequence[str] = (),
        columns: Columns = None,
    ) -> Self:
        if pipeline.kind == "characters":
            raise InputError(_NOT_FOR_CHARACTERS, path)
        key_of = cls({}, pipeline)._key
        first: dict[Words, tuple[int, str, str]] = {}
        conflicts = []
        entries = _entries(path, options, languages or pipeline.languages, columns)
        for line, term, translation in entries:
            earlier, _, known = first.setdefault(key_of(term), (line, term, translation))
            if canonical(known or term) != canonical(translation or term):
                text = f"{term!r} is {known!r} on line {earlier} but {translation!r} on line {line}"
                conflicts.append((line, text))
        if conflicts:
            shown = "; ".join(text for _, text in conflicts[:_SHOWN_CONFLICTS])
            cause = f"{len(conflicts):,} conflicting translation(s): {shown}"
            raise InputError(cause, path, conflicts[0][0], "Keep one translation for each term.")
        if not first:
            raise InputError("the glossary holds no terms", path, 1)
        return cls({term: translation for _, term, translation in first.values()}, pipeline, path)

    def apply(
        self, line: str, sentence: SourceSentence
    ) -> tuple[SourceSentence, list[GivenTranslation]]:
        """The terms of the user's `line`, and its `sentence` as it is to be translated with them.

        Of two terms that overlap, the longer counts, or else the first.
        """
        pieces = self._pieces(line, sentence) if self._lengths else []
        words, terms, uncased = list(sentence.words), [], set()
        taken: set[int] = set()
        for start, stop, translation in self._matches(pieces):
            if taken.isdisjoint(range(start, stop)):
                taken.update(range(start, stop))
                terms.append(GivenTranslation(start, stop, translation.words))
                if translation.keeps_case:
                    uncased.add(translation.words[0])
        # A term may hold a number, as "Windows 11" does. Its translation then decides about that.
        for position in taken:
            if text := sentence.placeholders.texts.get(words[position]):
                words[position] = escape("".join(text.split()))
        return sentence._replace(words=tuple(words), uncased=frozenset(uncased)), sorted(terms)

    def _matches(self, pieces: Sequence[_Piece]) -> Iterator[tuple[int, int, _TermTarget]]:
        """The spans of whole tokens that are a term, the longest first."""
        texts = tuple(piece.text for piece in pieces)
        positions = [-1, *(piece.position for piece in pieces), -1]
        for length in self._lengths:
            for start in range(len(pieces) - length + 1):
                key = texts[start : start + length]
                translation = self._anywhere.get(key)
                if not translation and pieces[start].opens_sentence:
                    translation = self._at_start.get(key)
                before, first = positions[start : start + 2]
                last, after = positions[start + length : start + length + 2]
                if translation and before != first and last != after:
                    yield first, last + 1, translation

    def _pieces(self, line: str, sentence: SourceSentence) -> list[_Piece]:
        """The sentence's tokens are truecased, so the capitals are taken from the line."""
        written = self._pipeline.source.tokens(
            sentence.placeholders.masked(line), is_sentence=False
        )
        markers = (JOIN, SPACE, NO_CAPITAL) if self._pipeline.source.scheme else ()
        positions = (at for at, word in enumerate(sentence.words) if word not in markers)
        tokens = (token for token in written if token not in markers)
        pieces, opens = [], True
        for position, token in zip(positions, tokens, strict=True):
            for text in canonical(sentence.placeholders.texts.get(token, token)).split():
                pieces.append(_Piece(text, position, opens))
                is_word = any(map(str.isalnum, text)) and not text.startswith("<")
                opens = text in (".", "!", "?") or (opens and not is_word)
        return pieces

    def _key(self, term: str) -> Words:
        return tuple(
            piece.text for piece in self._pieces(term, self._pipeline.plain_sentence(term))
        )

    def _translation(self, term: str, translation: str) -> _TermTarget:
        tokens = self._pipeline.target.tokens(translation or term, is_sentence=False)
        words = tuple(word.replace("|", escape("|")) for word in tokens)
        has_inner_capital = any(map(str.isupper, words[0][1:]))
        return _TermTarget(words, has_inner_capital or not translation)


def holds_terms(translation: Words, terms: Sequence[GivenTranslation]) -> bool:
    """Whether each term's translation is there, as often as the source has the term."""
    return all(
        occurrences(target, translation) >= count
        for target, count in Counter(term.target for term in terms).items()
    )


def _capitalised(term: str) -> list[str]:
    """In Turkish, the capital of `i` has a dot."""
    capitals = [term[0].title(), "İ"] if term[0] == "i" else [term[0].title()]
    return [capital + term[1:] for capital in capitals]


def _entries(
    path: StrPath, options: ReadOptions, languages: Sequence[str], columns: Columns
) -> Iterator[tuple[int, str, str]]:
    left_out: dict[str, list[int]] = {}
    for line, *cells, unusable in read_entries(path, options, languages, columns):
        term, translation = map(one_line, cells)
        if unusable:
            left_out.setdefault(unusable, []).append(line)
        elif not term:
            raise InputError("the row has no term", path, line, "Add it, or delete the row.")
        else:
            options.words(f"{term} {translation}", path, line)
            yield line, term, translation
    for reason, lines in left_out.items():
        name = display_name(path)
        log.warning(f"{name}: left out {len(lines):,} row(s) {reason}, first on line {lines[0]}.")
