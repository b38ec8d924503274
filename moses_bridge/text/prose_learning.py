"""Learning from raw pairs how each of their two languages is written."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from moses_bridge.text.capitals import Capitals, UsualCase
from moses_bridge.text.number_style import standard_style
from moses_bridge.text.placeholders import Placeholders
from moses_bridge.text.plain_text import PlainText
from moses_bridge.text.reversible_text import Conventions, ReversibleText
from moses_bridge.text.sentence_splitting import split_line
from moses_bridge.text.tokeniser import Prose
from moses_bridge.text.typography import Typography, normalised

_NO_VOCABULARY = Capitals(Conventions(""))


def learn_prose(
    languages: Sequence[str | None], pairs: Iterable[tuple[str, str]]
) -> Iterable[Prose | None]:
    """The source's scheme and the target's. A side without a language or text gets none."""
    sides = [
        [PlainText(line, "text", _NO_VOCABULARY).line for line in lines]
        for lines in zip(*pairs, strict=True)
    ]
    source, target = (
        _learn_scheme(code, lines) if code and any(lines) else None
        for code, lines in zip(languages, sides, strict=True)
    )
    return _with_titles(source, target, sides) if source and target else (source, target)


def _learn_scheme(language: str, lines: Sequence[str]) -> Prose:
    """`lines` are plain text. Those in capitals say nothing of a word's usual case."""
    lines = [sentence for line in lines for sentence in split_line(line, language)]
    masked = [Placeholders.of(line).masked(line) for line in lines]
    usual = [normalised(line) for line in masked if not line.isupper()] or masked
    conventions = ReversibleText.learn(language, usual)
    case, numbers = UsualCase.learn(conventions, usual), standard_style(language).learned(lines)
    return Prose(conventions, Typography.learn(masked), case, numbers)


def _with_titles(source: Prose, target: Prose, sides: Sequence[Sequence[str]]) -> Iterator[Prose]:
    """Each language learns whether it has title case where the other has."""
    titles = []
    for scheme, lines in zip((source, target), sides, strict=True):
        shapes = map(Capitals(scheme.conventions, scheme.case).shape_of, lines)
        titles.append({number for number, shape in enumerate(shapes) if shape == "title"})
    for scheme, (own, other) in zip((source, target), (titles, titles[::-1]), strict=True):
        assert scheme.case
        keeps_titles = 2 * len(own & other) > len(other) if other else None
        yield replace(scheme, case=replace(scheme.case, keeps_titles=keeps_titles))
