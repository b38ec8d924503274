"""A request's sentences with what was found for each, and the texts that can be made of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import regex

from moses_bridge.core.features import FeatureLayout
from moses_bridge.core.words import Words
from moses_bridge.formats.alignment import Link
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.text.format_strings import Range, have_same_arguments
from moses_bridge.text.plain_text import PlainText
from moses_bridge.text.reversible_text import JOIN, NO_CAPITAL, SPACE, UNSPACED
from moses_bridge.text.tag_placement import AlignedPiece, RangeLink, located
from moses_bridge.text.text_pipeline import SourceSentence, TextPipeline
from phrase_scorer.translators.candidate_source import CandidateSource, NbestList, SearchInput
from phrase_scorer.translators.guessed_links import LinkGuesser, core
from phrase_scorer.translators.requests import Request, Span

_NO_TRANSLATION = Hypothesis(0, (), FeatureLayout(), (), 0.0)
_UNSPACED_ENDS = tuple("。\uff01\uff1f」")
_NEEDS_SPACE = regex.compile(rf"[.!?][\"'”»)]*\n[^{UNSPACED}]").search


@dataclass
class Part:
    """A sentence, or a word for a system of spellings. Unless searched or matched, it is copied."""

    place: Range  # in the plain text
    sentence: SourceSentence
    search: SearchInput
    is_searched: bool
    match: str | None = None
    nbest: NbestList = field(default_factory=lambda: NbestList(()))
    word_search: CandidateSource | None = None

    @property
    def hypotheses(self) -> Sequence[Hypothesis]:
        return self.nbest.hypotheses or [_NO_TRANSLATION]

    @cached_property
    def guesser(self) -> LinkGuesser:
        return LinkGuesser(self.sentence.words, self.word_search)


class PartTranslation(NamedTuple):
    part: Part
    words: Words
    text: str

    def phrases(self) -> Iterator[Span]:
        """The decoder's, as ranges of tokens."""
        proposals, start = self.part.nbest.proposals.get(self.words, ()), 0
        pairs = next((proposal.phrases for proposal in proposals if proposal.phrases), ())
        if sum(len(pair.target) for pair in pairs) == len(self.words):
            for pair in pairs:
                source = pair.start, pair.start + len(pair.source)
                yield Span(source, (start, start := start + len(pair.target)))

    def links(self) -> list[Link]:
        if self.part.match is not None:
            return self.part.guesser.links(self.words)
        if not self.part.is_searched:
            return [(at, at) for at in range(len(self.words))]
        return self.part.nbest.links(self.words)

    def full_links(self) -> list[Link]:
        """A phrase without links has all of them, and a translation without any gets a guess."""
        links = list(self.links())
        linked = {target for _, target in links}
        for source, target in self.phrases():
            if linked.isdisjoint(range(*target)):
                links += product(range(*source), range(*target))
        return links or self.part.guesser.links(self.words)

    def ranges(self, start: int, spans: Sequence[Span]) -> Iterator[RangeLink]:
        """Spans of tokens as spans of the two plain texts. The translation begins at `start`."""
        sentence = self.part.sentence
        sides = (
            (token_ranges(sentence.words, sentence, sentence.text), self.part.place[0]),
            (token_ranges(self.words, sentence, self.text), start),
        )
        for span in spans:
            found = [
                [offset + at for place in places[first:stop] if place for at in place]
                for (places, offset), (first, stop) in zip(sides, span, strict=True)
            ]
            if all(found):
                yield (found[0][0], found[0][-1]), (found[1][0], found[1][-1])


@dataclass
class Draft:
    request: Request
    plain: PlainText
    parts: list[Part]
    pipeline: TextPipeline
    match: str | None = None
    """The memory's translation of the whole request."""
    warnings: list[str] = field(default_factory=list)

    @property
    def searched(self) -> list[Part]:
        return [part for part in self.parts if part.is_searched]

    @cached_property
    def best(self) -> "Version":
        return Version(self, {})

    def versions(self) -> Iterator["Version"]:
        """The best, and then those that differ from it in one sentence, by their scores."""
        changes = [
            (part.hypotheses[0].total - hypothesis.total, number, rank)
            for number, part in enumerate(self.parts)
            for rank, hypothesis in enumerate(part.hypotheses[1:], 1)
        ]
        yield self.best
        for _, number, rank in sorted(changes) if len(self.searched) > 1 else changes:
            yield Version(self, {number: rank})


class Version:
    """One translation of a request. `ranks` names the parts that do not take their best."""

    def __init__(self, draft: Draft, ranks: Mapping[int, int]) -> None:
        self._draft, self._ranks = draft, ranks

    @cached_property
    def hypothesis(self) -> Hypothesis:
        """With the sums of its sentences' scores and features."""
        parts = enumerate(self._draft.parts)
        chosen = [p.hypotheses[self._ranks.get(n, 0)] for n, p in parts if p.nbest.hypotheses]
        if len(chosen) < 2:
            return chosen[0] if chosen else _NO_TRANSLATION
        dense = tuple(np.sum([each.dense for each in chosen], axis=0).tolist())
        names = {name: None for each in chosen for name in each.sparse}
        sparse = {name: sum(each.sparse.get(name, 0) for each in chosen) for name in names}
        return Hypothesis(0, (), chosen[0].layout, dense, sum(h.total for h in chosen), sparse)

    @cached_property
    def translations(self) -> list[PartTranslation]:
        if not self._ranks:
            return [self._translated(part, 0) for part in self._draft.parts]
        return [
            self._translated(best.part, self._ranks[number]) if number in self._ranks else best
            for number, best in enumerate(self._draft.best.translations)
        ]

    def _translated(self, part: Part, rank: int) -> PartTranslation:
        pipeline, sentence = self._draft.pipeline, part.sentence
        if part.match is not None:
            return PartTranslation(part, pipeline.reference(part.match, sentence), part.match)
        if not part.is_searched:
            return PartTranslation(part, sentence.words, sentence.text)
        words = part.hypotheses[rank].words
        return PartTranslation(part, words, pipeline.plain_translation(words, sentence))

    @cached_property
    def _joined(self) -> tuple[str, list[int]]:
        """The plain translation, and where each part begins in it."""
        source, text, position, starts = self._draft.plain.text, "", 0, list[int]()
        for part, _, translation in self.translations:
            between = source[position : part.place[0]]
            was_unspaced = not between and source.endswith(_UNSPACED_ENDS, 0, position)
            if was_unspaced and _NEEDS_SPACE(f"{text[-5:]}\n{translation[:1]}"):
                between = " "
            starts.append(len(text) + len(between))
            text, position = text + between + translation, part.place[1]
        return text + source[position:], starts

    @property
    def plain(self) -> str:
        return self._joined[0]

    def pieces(self) -> Iterator[AlignedPiece]:
        """Only a sentence in which a tag opens or closes needs its links."""
        edges = {at for mark in self._draft.plain.all_marks() for at in (mark.start, mark.stop)}
        source = target = 0
        for translation, start in zip(self.translations, self._joined[1], strict=True):
            first, stop = translation.part.place
            yield AlignedPiece((source, first), (target, start))
            source, target = stop, start + len(translation.text)
            links = []
            if not edges.isdisjoint(range(first + 1, stop)):
                links = list(translation.ranges(start, _as_spans(translation.full_links())))
            yield AlignedPiece((first, stop), (start, target), links)
        yield AlignedPiece((source, len(self._draft.plain.text)), (target, len(self.plain)))

    def links(self) -> Iterator[RangeLink]:
        for translation, start in zip(self.translations, self._joined[1], strict=True):
            yield from translation.ranges(start, _as_spans(translation.links()))

    def spans(self) -> Iterator[RangeLink]:
        """In the plain texts: the decoder's phrases, or else linked words, or else sentences."""
        for translation, start in zip(self.translations, self._joined[1], strict=True):
            spans = list(translation.phrases())
            if not spans and translation.part.match is None:
                spans = _as_spans(sorted(translation.links(), key=lambda link: link[::-1]))
            whole = translation.part.place, (start, start + len(translation.text))
            if self._draft.pipeline.kind == "characters":
                spans = []
            yield from list(translation.ranges(start, spans)) or [whole]

    @cached_property
    def _numbered(self) -> str:
        plain = self._draft.plain
        return plain.marked_up(self.plain, list(self.pieces()) if plain.marks else ())

    @property
    def text(self) -> str:
        return self._draft.plain.arguments.unnumbered(self._numbered)

    @property
    def keeps_format(self) -> bool:
        """Whether a program could print it with the arguments that it gives the source."""
        plain = self._draft.plain
        return self._draft.pipeline.kind != "raw" or (
            have_same_arguments(plain.text, self.plain) and plain.arguments.allow(self._numbered)
        )


def token_ranges(words: Words, sentence: SourceSentence, text: str) -> list[Range | None]:
    """Where the tokens of a sentence, or of a translation of it, are in its text."""
    texts = dict.fromkeys((JOIN, SPACE, NO_CAPITAL), "") | sentence.placeholders.texts
    return located([texts[word] if word in texts else core(word) for word in words], text)


def _as_spans(links: Sequence[Link]) -> list[Span]:
    return [Span((source, source + 1), (target, target + 1)) for source, target in links]
