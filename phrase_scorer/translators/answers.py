"""A finished draft as a `Translation`, or as the lines of an n-best list."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice

from moses_bridge.core.words import Words, split_words
from moses_bridge.formats.alignment import Link, format_links
from moses_bridge.formats.nbest.nbest_lines import format_hypothesis
from moses_bridge.text.format_strings import Range
from moses_bridge.text.plain_text import without_markup
from moses_bridge.text.tag_placement import RangeLink, located, overlap
from phrase_scorer.translators.drafts import Draft, Version, token_ranges
from phrase_scorer.translators.explaining import explanation, unsearched
from phrase_scorer.translators.guessed_links import LinkGuesser
from phrase_scorer.translators.memory import MEMORY
from phrase_scorer.translators.requests import Candidate, Span, Translation


def translation_of(draft: Draft) -> Translation:
    if draft.match is not None:
        return _remembered(draft, draft.match)
    best = draft.best
    parts, source_words = best.translations, [part.sentence.words for part in draft.parts]
    starts = (
        accumulate(map(len, side), initial=0) for side in (source_words, [p.words for p in parts])
    )
    placed = list(zip(parts, *starts, strict=False))
    proposers = [
        [MEMORY]
        if part.match is not None
        else [p.search for p in part.nbest.proposals.get(words, ())]
        for part, words, _ in parts
    ]
    return Translation(
        text=best.text,
        alternatives=list(islice(_candidates(draft), draft.request.alternatives)),
        source_tokens=tuple(chain(*source_words)),
        target_tokens=tuple(chain(*(part.words for part in parts))),
        proposed_by=list(dict.fromkeys(chain(*proposers))),
        unknown_words=list({w: None for part in draft.parts for w in part.nbest.unknown.examples}),
        explanation="\n".join(_explanation(draft)) if draft.request.explain else "",
        warnings=warnings_of(draft),
        phrases=[
            Span((i + source[0], i + source[1]), (j + target[0], j + target[1]))
            for part, i, j in placed
            for source, target in part.phrases()
        ],
        _spans=lambda: _spans(draft, best.spans()),
        _word_spans=lambda: _spans(draft, best.links()),
        _links=lambda: [(i + s, j + t) for part, i, j in placed for s, t in part.links()],
    )


def warnings_of(draft: Draft) -> tuple[str, ...]:
    failed = ("the search found no translation.",)
    found = (part.nbest.warnings if part.nbest.hypotheses else failed for part in draft.searched)
    return tuple(dict.fromkeys(chain(draft.warnings, *found)))


def _remembered(draft: Draft, match: str) -> Translation:
    """The match is the first candidate, with the best score of the search's."""
    request, pipeline = draft.request, draft.pipeline
    sentence = pipeline.tokenised(" ".join(request.text.splitlines()))
    words = pipeline.reference(" ".join(match.splitlines()), sentence)
    others = list(islice(_candidates(draft), request.alternatives))
    first = Candidate(match, others[0].score if others else 0.0, {})
    search = draft.parts[0].word_search if draft.parts else None
    return Translation(
        text=match,
        alternatives=[first, *(c for c in others if c.text != match)][: request.alternatives],
        source_tokens=sentence.words,
        target_tokens=words,
        proposed_by=[MEMORY],
        explanation="\n".join(unsearched(request.text, match)) if request.explain else "",
        _spans=lambda: [Span((0, len(request.text)), (0, len(match)))],
        _links=lambda: LinkGuesser(sentence.words, search).links(words),
    )


def _candidates(draft: Draft) -> Iterator[Candidate]:
    for version in draft.versions():
        if version.keeps_format:
            hypothesis = version.hypothesis
            columns = hypothesis.layout.columns.items()
            features = {name: tuple(hypothesis.dense[at]) for name, at in columns}
            yield Candidate(version.text, hypothesis.total, features)


def _explanation(draft: Draft) -> Iterator[str]:
    for part in draft.parts:
        if part.is_searched:
            yield from explanation(part.search, part.sentence.placeholders.texts, part.nbest)
        else:
            yield from unsearched(part.sentence.text, part.match)


def _spans(draft: Draft, links: Iterable[RangeLink]) -> list[Span]:
    """From ranges of the plain texts to ranges of those with their tags."""
    version = draft.best
    sides = (draft.plain.text, draft.request.text), (version.plain, version.text)
    places = [located(plain, without_markup(text, draft.request.format)) for plain, text in sides]

    def moved(side: int, span: Range) -> Range | None:
        found = list(filter(None, places[side][slice(*span)]))
        return (found[0][0], found[-1][1]) if found else None

    pairs = ((moved(0, source), moved(1, target)) for source, target in links)
    return [Span(source, target) for source, target in pairs if source and target]


def list_lines(number: int, draft: Draft, alignments: bool) -> Iterator[str]:
    """One list for a line, however many sentences it has. It holds tokens, as Moses's does."""
    if not all(part.nbest.hypotheses for part in draft.searched):
        return
    for version in islice(draft.versions(), draft.request.alternatives):
        hypothesis, [part, *_] = version.hypothesis, draft.parts
        if part.sentence.text.strip() == draft.plain.text.strip() and not draft.pipeline.natural:
            words, links = (
                hypothesis.words,
                part.nbest.links(hypothesis.words) if alignments else [],
            )
        else:
            words, links = _as_one_sentence(draft, version, alignments)
        extra = (*hypothesis.extra, *([format_links(links)] if alignments else []))
        yield format_hypothesis(hypothesis._replace(sentence=number, words=words, extra=extra))


def _as_one_sentence(draft: Draft, version: Version, alignments: bool) -> tuple[Words, list[Link]]:
    """The tokens that a reference with this text would have, and their links."""
    pipeline = draft.pipeline
    if pipeline.natural:
        return split_words(version.text.replace("|||", "&#124;" * 3)), []
    line = pipeline.plain_sentence(draft.plain.line, draft.plain)
    words = pipeline.reference(version.plain, line)
    if not alignments:
        return words, []
    sides = token_ranges(line.words, line, line.text), token_ranges(words, line, version.plain)

    def tokens(side: int, span: Range) -> list[int]:
        return [at for at, place in enumerate(sides[side]) if place and overlap(place, span)]

    links = version.links()
    return words, [(i, j) for s, t in links for i in tokens(0, s) for j in tokens(1, t)]
