"""The letter by which a menu item is chosen: `&Open`, `_Open`, `~Open` or `開く(_O)`."""

from typing import NamedTuple

import regex

from moses_bridge.text.capitals import Capitals
from moses_bridge.text.format_strings import Range
from moses_bridge.text.placeholders import PLACEHOLDER, blanked

_MARKED = regex.compile(
    r"\ ?\((?P<marker>[_&~])(?P<after>[A-Z\d])\)"
    r"|(?<![\w&~])(?P<before>\p{L}*+)(?P<marker>[_&~])(?P<after>\p{L}[\p{L}\p{M}]*+)(?![\w&~])"
)
_CLOSING_MARKS = regex.compile(r"(?r)[\s.:…\uff1a。]*+")
_LONGEST_LABEL = 300


class Accelerator(NamedTuple):
    marker: str
    letter: str
    place: Range
    """What to take out of the text."""

    def insertion(self, translation: str) -> tuple[int, str]:
        """Where the translation gets it, and as what. It keeps its letter if a word begins so."""
        letters = [m.start() for m in regex.finditer(r"[\p{Lu}\p{Ll}]", blanked(translation))]
        initials = (at for at in letters if not translation[at - 1 : at].isalpha())
        same = [at for at in initials if translation[at].lower() == self.letter.lower()]
        if letters:
            return (same or letters)[0], self.marker
        closing = _CLOSING_MARKS.match(translation)
        assert closing
        return closing.start(), f"({self.marker}{self.letter.upper()})"


def find_accelerator(
    text: str, capitals: Capitals, is_expected: bool = False
) -> Accelerator | None:
    """A text's only marked word, unless it is more likely code, such as `snake_case` or `R&D`."""
    if len(text) > _LONGEST_LABEL or not _MARKED.search(text):
        return None
    marked = []
    for word in _MARKED.finditer(text):
        at = word.start("marker")
        code = (m for m in regex.finditer(PLACEHOLDER, text) if m.start() <= at < m.end())
        if all(word.start() <= match.start() and match.end() <= word.end() for match in code):
            marked.append(word)
    if len(marked) != 1:
        return None
    [word] = marked
    if word["before"] is None:
        return Accelerator(word["marker"], word["after"], word.span())
    if is_expected or _is_word(word["before"], word["after"], capitals):
        return Accelerator(word["marker"], word["after"][0], word.span("marker"))
    return None


def _is_word(before: str, after: str, capitals: Capitals) -> bool:
    word = before + after
    if not before:
        return word[0].isupper() or capitals.knows(word) or not capitals.has_vocabulary
    if word.istitle():
        return True
    if not capitals.has_vocabulary:
        return len(before) == 1 and word.islower()
    are_words = all(len(part) > 2 and capitals.knows(part) for part in (before, after))
    return len(word) > 2 and capitals.knows(word) and not are_words
