"""Joining Moses's tokens into natural text, by rules that leave natural text as it is.

Moses's own detokeniser does not: it joins `5 € par` and `un po' di`.
"""

import regex

from moses_bridge.core.words import Words, unescape
from moses_bridge.text.reversible_text import JOIN, NO_CAPITAL, SPACE

_MARK = "['\u2019]"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u3001-\u303f\uff01-\uff60]"
_ELIDED = r"[cdjlmnst]|\p{L}*(?:qu|ll)|un|aujourd|quest"  # in French, Italian and Catalan
_JOINS = [
    (rf" ?{JOIN} |(?<!\S)[{NO_CAPITAL}{SPACE}] ", ""),
    (r" @(\S)@ ", r"\1"),
    (rf"(?<=\p{{L}}) ({_MARK}) (?=\p{{L}})", r"\1"),
    (rf"(?i)(?<=(?<![\p{{L}}'])(?:{_ELIDED}){_MARK}) (?=\p{{L}})", ""),
    (rf"(?i)(?<=\w) (?=(?:{_MARK}(?:s|t|d|m|re|ve|ll)|n{_MARK}t)\b)", ""),
    (r'(?<!\S)" (.+?) "(?!\S)', r'"\1"'),
    (r" (?=(?:[.,)\]}]|\.\.\.|…)[\"”]?(?!\S))|(?<=(?<!\S)[\"“]?[(\[{¿¡„]) ", ""),
    (r"(?<=(?<!\d )(?<!\S)[$£]) (?=\d)", ""),
    (rf"(?<={_UNSPACED}) (?={_UNSPACED})", ""),
]
_NOT_IN_FRENCH = (r" (?=[!?:;%][\"”]?(?!\S))", "")
_FRENCH_RULES = [(regex.compile(pattern), joined) for pattern, joined in _JOINS]
_RULES = [*_FRENCH_RULES, (regex.compile(_NOT_IN_FRENCH[0]), _NOT_IN_FRENCH[1])]
_FIRST_WORD = regex.compile(r"^(\P{Alnum}*)(\p{Ll}[\p{Ll}\p{M}]*+)(?!\p{L})")


def detokenised(words: Words, language: str) -> str:
    """A first word in lower case also gets a capital."""
    text = " ".join(map(unescape, words))
    for pattern, joined in _FRENCH_RULES if language == "fr" else _RULES:
        text = pattern.sub(joined, text)
    return _FIRST_WORD.sub(lambda found: found[1] + found[2].capitalize(), text)
