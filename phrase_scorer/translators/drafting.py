"""From a request to the sentences that are to be searched: checked, cut, and looked up."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import regex

from moses_bridge.core.arguments import check_choice, check_range
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.format_strings import ARGUMENT, Range
from moses_bridge.text.glossary import Glossary
from moses_bridge.text.placeholders import WITHOUT_NUMBERS
from moses_bridge.text.plain_text import PlainText, tags_of
from moses_bridge.text.sentence_splitting import cut, sentence_ranges, spelling_ranges
from moses_bridge.text.text_pipeline import TextPipeline
from moses_bridge.text.tokeniser import Characters
from phrase_scorer.translators.candidate_source import CandidateSource, SearchInput
from phrase_scorer.translators.drafts import Draft, Part
from phrase_scorer.translators.memory import Memory
from phrase_scorer.translators.requests import Request

_LINE = regex.compile(r"(?m)^.*?(?=\r?$)")
_OVERRULED = "the memory's match lacks the translation of a term, so it was not used."


class Drafter:
    def __init__(
        self,
        pipeline: TextPipeline,
        glossary: Glossary,
        memory: Memory,
        source: CandidateSource,
        options: ReadOptions,
    ) -> None:
        self._pipeline, self._glossary, self._memory = pipeline, glossary, memory
        self._source, self._options = source, options

    def draft(self, request: Request, for_list: bool = False, in_pieces: bool = False) -> Draft:
        """An n-best list is the search's own, and has an entry even for a line without words.

        `in_pieces` cuts the sentences at their placeholders, which then cannot move or be lost.
        """
        check_range("alternatives", request.alternatives, 0, MOST_TRANSLATIONS)
        check_choice("format", request.format, ["text", "markup"])
        if len(text := request.text) > self._options.max_line_length:
            limit = self._options.max_line_length
            raise InputError(f"{len(text):,} characters, over the limit of {limit:,}")
        if self._pipeline.kind == "tokens" and request.format == "text":
            text = text.removesuffix("\n").removesuffix("\r")
        glossary = self._glossary.with_terms(request.terms) if request.terms else self._glossary
        plain = self._pipeline.plain(text, request.format, request.numbered_arguments)
        whole = list(cut(plain.text, (0, len(plain.text)), ())) or [(0, 0)]
        try:
            parts = self._parts(plain, self._cut(plain, request, in_pieces), glossary)
        except InputError:  # a table that was filtered for a text knows only its lines
            if "\n" in plain.text:
                raise
            parts = self._parts(plain, whole, glossary)
        draft = Draft(request, plain, parts, self._pipeline)
        if for_list and not draft.searched:
            draft.parts = self._parts(plain, whole, glossary)
            draft.parts[0].is_searched = True
        elif not (for_list or in_pieces):
            self._look_up(draft)
        return draft

    def _parts(self, plain: PlainText, places: Iterable[Range], glossary: Glossary) -> list[Part]:
        return [self._part(plain, place, glossary) for place in places]

    def _part(self, plain: PlainText, place: Range, glossary: Glossary) -> Part:
        text = plain.text[slice(*place)].replace("\n", " ")
        self._options.words(text, "", 0)
        sentence, terms = glossary.apply(text, self._pipeline.plain_sentence(text, plain))
        self._options.words(" ".join(sentence.words), "", 0)
        self._source.check(sentence.words, self._options)
        search = SearchInput(sentence.words, tuple(terms), self._memory.phrases(sentence.words))
        return Part(place, sentence, search, self._pipeline.has_words(sentence))

    def _cut(self, plain: PlainText, request: Request, in_pieces: bool) -> Iterable[Range]:
        text, scheme = plain.text, self._pipeline.source.scheme
        if isinstance(scheme, Characters) and scheme.of_words:
            return spelling_ranges(text, scheme.signs)
        if self._pipeline.kind != "raw":
            lines = [line.span() for line in _LINE.finditer(text)]
            return lines if request.format == "text" else _cut_all(text, lines, ())
        sentences = sentence_ranges(text, self._pipeline.source.language)
        if not in_pieces:
            return sentences
        marks = [mark for mark in plain.all_marks() if ARGUMENT.search(mark.opening)]
        positions = [at for mark in marks for at in (mark.start, mark.stop)]
        spans = [match.span() for match in regex.finditer(WITHOUT_NUMBERS, text)]
        places = _cut_all(text, sentences, [*positions, *(at for span in spans for at in span)])
        return (place for place in places if place not in spans)

    def _look_up(self, draft: Draft) -> None:
        """The whole request first, and then each sentence."""
        request = draft.request
        draft.match = self._match(request.text, draft.parts, draft)
        if draft.match is not None and request.format == "markup":
            markup, draft.match = draft.match, None
            with suppress(InputError):
                draft.match = markup if tags_of(markup) == tags_of(request.text) else None
        for part in draft.searched:
            if draft.match is not None:
                part.is_searched = bool(request.alternatives)
            elif part.sentence.text != request.text:
                match = self._match(text := part.sentence.text, [part], draft)
                if match and ARGUMENT.search(request.text):  # it must not add to their syntax
                    match = match if all(match.count(c) == text.count(c) for c in "%{}") else None
                part.match = match
                part.is_searched = part.match is None

    def _match(self, text: str, parts: Sequence[Part], draft: Draft) -> str | None:
        match = self._memory.find(text, draft.request.context)
        terms = (self._pipeline.target.text(t.target) for part in parts for t in part.search.terms)
        if match is not None and any(term.casefold() not in match.casefold() for term in terms):
            draft.warnings.append(_OVERRULED)
            return None
        return match


def _cut_all(text: str, ranges: Iterable[Range], positions: Sequence[int]) -> Iterator[Range]:
    return (part for within in ranges for part in cut(text, within, positions))
