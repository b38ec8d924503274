"""The arguments of format strings, and what a translation must not do to them."""

from collections import Counter
from collections.abc import Iterator

import regex

Range = tuple[int, int]

_WIDTH = r"(?:\d++|\*(?:\d++\$)?)?"
_SIZES = rf"{_WIDTH}(?:\.{_WIDTH})?"
_CONVERSION = r"(?:(?:hh|ll|[hlLqjzt])?[diuoxXeEfFgGaAcCsSrpnb@]|<PRI\w++>)"
_NAME = r"(?:\([^()\n]{0,100}\)|\d++\$)"
_TAIL = r"[A-Za-z\d_]*+"
DIRECTIVE = rf"""(?:
    %%
    | (?<!\d)%[A-Za-z_]\w++%(?![\w%(])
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

    def __init__(self, text: str) -> None:
        self.text = text
        self._originals: dict[str, str] = {}
        arguments = ARGUMENT.findall(text)
        if sum(map(bool, map(_UNNUMBERED.match, arguments))) > 1:
            self.text = text if any(map(_HAS_NUMBER, arguments)) else ARGUMENT.sub(self._add, text)

    def _add(self, match: regex.Match[str]) -> str:
        if not _UNNUMBERED.match(match[0]):
            return match[0]
        number = f"{len(self._originals) + 1}{'$' if match[0][0] == '%' else ''}"
        self._originals[numbered := match[0][0] + number + match[0][1:]] = match[0]
        return numbered

    @property
    def suit_printf(self) -> bool:
        """Whether printf takes them with their numbers."""
        return all(text[0] == "%" and "*" not in text for text in self._originals.values())

    def keep_order_in(self, translation: str) -> bool:
        arguments = [text for text in ARGUMENT.findall(translation) if text in self._originals]
        return arguments == list(self._originals)

    def unnumbered(self, translation: str) -> str:
        """Wherever the arguments stand, they come out in the source's order."""
        originals = iter(self._originals.values())
        return ARGUMENT.sub(
            lambda match: next(originals, "") if match[0] in self._originals else match[0],
            translation,
        )
