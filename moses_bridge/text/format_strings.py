"""The arguments of format strings, and what a translation must not do to them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

Range = tuple[int, int]

_WIDTH = r"(?:\d++|\*(?:\d++\$)?)?"
_SIZES = rf"{_WIDTH}(?:\.{_WIDTH})?"
_CONVERSION = r"(?:(?:hh|ll|[hlLqjzt])?[a-ln-zXEFGACS@]|<PRI\w++>)"
_NAME = r"(?:\([^()\n]{0,100}\)|\d++\$)"
_TAIL = r"[A-Za-z\d_]*+"
DIRECTIVE = rf"""(?:
    %%
    | (?<!\d)%[A-Za-z_]\w++%(?![-+\#'.*]*+[\w%(<])
    | %{_NAME}[-+\#0'\ ]*+{_SIZES}{_CONVERSION}{_TAIL}
    | %[-+\#0']*+{_SIZES}{_CONVERSION}(?![a-z]{{2}}){_TAIL}
    | (?<!\d)%(?:<\w++>)?[-+\#0']*+{_SIZES}[A-Za-z]{_TAIL}
    | (?<!\d\s?)%\ {_SIZES}l*[dif](?![\w'\u2019])
    | %\d++
)"""
"""printf's, Python's, Ruby's and Qt's, and `%NAME`. It is for a verbose pattern."""

_FIELD = r"[\w.\[\]$-]{0,100}+"
_SPECIFICATION = r"(?:[!:,](?:[^{}\n]|\{\w*+\}){0,100}+)?"
ARGUMENT = regex.compile(
    rf"""
    \{{\{{[^{{}}\n]{{1,100}}\}}\}} | \{{%[^{{}}\n]{{1,100}}%\}}
    | [$%\#]?\{{\ ?{_FIELD}\ ?{_SPECIFICATION}\}} | \{{\{{ | \}}\}}
    | {DIRECTIVE}
    | \$\([^()\n]{{1,100}}\) | \$[A-Za-z_]{_TAIL}(?:\$(?![\w({{]))?
    | \[X\d++X\]
    """,
    regex.VERBOSE,
)
_UNNUMBERED = regex.compile(rf"%[-+#0' ]*+{_SIZES}{_CONVERSION}(?!\w*+%$)|\{{[!:}}]")
_HAS_NUMBER = regex.compile(r"%\d++\$|\{\d").match
_LEADS_IN = regex.compile(r"""(?r)(?:(?<!\S)[\p{Lu}\p{Ll}]++\ )?(?:[\p{Ps}\p{Pi}]\s?|["'»])*+""")
_ENDS_SENTENCE = regex.compile(r"(?r)[\s.!?:…。]*+")
_ICU_CHOICE = regex.compile(
    r"""(?(DEFINE)(?P<balanced>(?:[^{}]++|\{(?&balanced)\})*+))
    \{\s*+\w++\s*+,\s*+(?:plural|selectordinal|select)\s*+,(?:\s*+offset:\s*+\d++)?
    (?:\s*+=?[\w.-]++\s*+\{(?P<branch>(?&balanced))\})++\s*+\}""",
    regex.VERBOSE,
)


def have_same_arguments(text: str, other: str) -> bool:
    return Counter(ARGUMENT.findall(text)) == Counter(ARGUMENT.findall(other))


def icu_syntax(text: str, start: int = 0, stop: int | None = None) -> Iterator[Range]:
    """In order, all of each plural or select argument but the text of its branches."""
    for choice in _ICU_CHOICE.finditer(text, start, stop):
        position = choice.start()
        for branch in choice.spans("branch"):
            yield position, branch[0]
            yield from icu_syntax(text, *branch)
            position = branch[1]
        yield position, choice.end()


class NumberedArguments:
    """A text whose `%s` and `{}` are numbered, so that it shows if a translation reorders them."""

    def __init__(self, text: str, may_move: bool = False) -> None:
        """`may_move` says that the program which prints the text takes printf's numbers."""
        self.text = text
        self._originals: dict[str, str] = {}
        arguments = ARGUMENT.findall(text)
        if sum(map(bool, map(_UNNUMBERED.match, arguments))) > 1:
            self.text = text if any(map(_HAS_NUMBER, arguments)) else ARGUMENT.sub(self._add, text)
        self._may_move = may_move and all(a[0] == "%" and "*" not in a for a in self._originals)

    def _add(self, match: regex.Match[str]) -> str:
        if not _UNNUMBERED.match(match[0]):
            return match[0]
        number = f"{len(self._originals) + 1}{'$' if match[0][0] == '%' else ''}"
        self._originals[numbered := match[0][0] + number + match[0][1:]] = match[0]
        return numbered

    def _are_in_order(self, translation: str) -> bool:
        arguments = [text for text in ARGUMENT.findall(translation) if text in self._originals]
        return arguments == list(self._originals)

    def allow(self, translation: str) -> bool:
        return self._may_move or self._are_in_order(translation)

    def reordered(self, sentence: str, placeholders: Iterable[regex.Match[str]]) -> str:
        """A translated sentence whose arguments are in an order that is allowed.

        Each takes along the word before it, often a preposition, and all up to the next one's.
        One that is inside another of the sentence's `placeholders`, such as a path, takes it along.
        """
        if self._may_move or not self._originals:
            return sentence
        order, found, ranks = list(self._originals), [], []
        for match in placeholders:
            if inside := [text for text in ARGUMENT.findall(match[0]) if text in self._originals]:
                found.append(match)
                ranks.append(order.index(inside[0]))
        if ranks == sorted(ranks):
            return sentence
        gaps = zip([0, *(match.end() for match in found)], found, strict=False)
        cuts = [_start_of(_LEADS_IN, sentence, gap, match.start()) for gap, match in gaps]
        cuts.append(_start_of(_ENDS_SENTENCE, sentence, found[-1].end(), len(sentence)))
        parts = sorted(zip(ranks, (sentence[a:b].strip() for a, b in pairwise(cuts)), strict=True))
        space = " " if " " in sentence[cuts[0] : cuts[-1]] else ""
        return sentence[: cuts[0]] + space.join(part for _, part in parts) + sentence[cuts[-1] :]

    def unnumbered(self, translation: str) -> str:
        """Arguments that have moved keep their numbers, or else get the source's order."""
        if self._may_move and not self._are_in_order(translation):
            return translation
        originals = iter(self._originals.values())
        return ARGUMENT.sub(
            lambda match: next(originals, "") if match[0] in self._originals else match[0],
            translation,
        )


def _start_of(pattern: regex.Pattern[str], text: str, start: int, stop: int) -> int:
    ending = pattern.match(text, start, stop)
    return ending.start() if ending else stop
