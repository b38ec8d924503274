"""How a language writes numbers, amounts of money and percentages."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

import regex
from babel import Locale, localedata

from moses_bridge.formats.languages import parse_language
from moses_bridge.io.json_files import Config

SPACES = " \xa0\u2009\u202f"
SIGN = "[-+±\N{MINUS SIGN}]"

_DECIMAL = regex.compile(r"(?<![\w.,])\d++([.,])(?:\d{1,2}|\d{4,})(?![.,]?\d)")
_GROUPED = regex.compile(rf"(?<![\w.,])[1-9]\d{{0,2}}([.,'\u2019{SPACES}])\d{{3}}(?!\d)")
_PERCENT = regex.compile(rf"(?<![%\w])\d++([{SPACES}]?)%(?![\w%(])")
_SIGN_FIRST = regex.compile(rf"(?<!\d[{SPACES}]?)\p{{Sc}}([{SPACES}]?)\d[.,]?\d")
_SIGN_LAST = regex.compile(rf"\d([{SPACES}]?)\p{{Sc}}(?![\w({{])")
_LABEL = regex.compile(
    r"(?i)versi\w+|v|release|(?:sub)?(?:section|chapter|paragraph)s?|§"
).fullmatch


class NumberStyle(Config, frozen=True):
    decimal: str = "."
    group: str = ","
    percent: str = "#%"
    """`#` stands for the number."""
    money: str = "¤#"

    def learned(self, lines: Iterable[str]) -> "NumberStyle":
        """The style of a text. This one decides whatever the text has no example of."""
        decimals, groups, percents, sums = (Counter[str]() for _ in range(4))
        for line in filter(regex.compile(r"\d").search, lines):
            for number in _DECIMAL.finditer(line):
                before = "".join(line[: number.start()].split()[-1:])
                if number[1] == "," or not (is_label(before) or before[:1].isupper() or not before):
                    decimals[number[1]] += 1
            groups.update(_GROUPED.findall(line))
            percents.update(f"#{space}%" for space in _PERCENT.findall(line))
            sums.update(f"¤{space}#" for space in _SIGN_FIRST.findall(line))
            sums.update(f"#{space}¤" for space in _SIGN_LAST.findall(line))
        decimal = _commonest(decimals, self.decimal)
        del groups[decimal]
        return NumberStyle(
            decimal,
            _commonest(groups, self.decimal if decimal == self.group else self.group),
            _commonest(percents, self.percent),
            _commonest(sums, self.money),
        )

    def rewritten(self, text: str, style: "NumberStyle") -> str:
        """A number of this style in another. All else, such as a date, stays as it is."""
        number = _quantity(self.decimal, self.group).fullmatch(text)
        if not number or self == style or regex.fullmatch(r"\$\d", text):  # that may be an argument
            return text
        digits = style.group.join(number.captures("digits"))
        digits += style.decimal + number["fraction"] if number["fraction"] else ""
        if unit := number["unit"]:
            pattern = style.percent if unit == "%" else style.money
            digits = pattern.replace("¤", unit).replace("#", digits)
        return number["sign"] + digits


def is_label(word: str) -> bool:
    """Whether a number after this word names something, as in `version 3.5`."""
    return bool(_LABEL(word))


@cache
def standard_style(label: str) -> NumberStyle:
    """A language's style by the Unicode CLDR."""
    code = parse_language(label).code
    names = (name for name in (label.replace("-", "_"), code) if regex.fullmatch(r"\w+", name))
    locale = Locale.parse(next(filter(localedata.exists, names), "en"))
    symbols = locale.number_symbols["latn"]
    space = "".join(filter(SPACES.__contains__, locale.percent_formats[None].pattern))[:1]
    money = regex.sub(r"[#0,.]+", "#", locale.currency_formats["standard"].pattern.split(";")[0])
    money = regex.sub(r"\p{Cf}", "", money)
    return NumberStyle(symbols["decimal"], symbols["group"], f"#{space}%", money)


@cache
def _quantity(decimal: str, group: str) -> regex.Pattern[str]:
    between = f"[{SPACES}]" if group in SPACES else regex.escape(group)
    whole = rf"(?P<digits>[1-9]\d{{0,2}})(?:{between}(?P<digits>\d{{3}}))+|(?P<digits>\d+)"
    number = rf"(?:{whole})(?:{regex.escape(decimal)}(?P<fraction>\d+))?"
    unit_first = rf"(?P<unit>\p{{Sc}})[{SPACES}]?{number}"
    unit_last = rf"{number}(?:[{SPACES}]?(?P<unit>[%\p{{Sc}}]))?"
    return regex.compile(f"(?P<sign>{SIGN}?)(?:{unit_first}|{unit_last})")


def _commonest(votes: Counter[str], default: str) -> str:
    return max([default, *sorted(votes)], key=votes.__getitem__)
