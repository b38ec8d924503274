"""Normalising translations and references, so that escaping and accents do not affect scores."""

import logging
import re
import unicodedata
from collections.abc import Sequence

from moses_bridge.core.words import Words, unescape

log = logging.getLogger(__name__)

Lines = list[str]

_INNER_SPACE = re.compile(r"[^\S ]")
_PRIVATE_USE = 0xF0000
_RESERVED = re.compile(r"""['"<>|\[\]]""")
_ATTACHED_STOP = re.compile(r"\w[.!?]$")


def comparable(texts: Sequence[Sequence[Words]], is_tokenised: bool) -> list[Lines]:
    """Each text as lines for sacreBLEU: in NFC, and unescaped if only some texts are escaped."""
    files = [[unicodedata.normalize("NFC", " ".join(words)) for words in text] for text in texts]
    plain = [[unescape(line) for line in lines] for lines in files]
    is_escaped = [lines != unescaped for lines, unescaped in zip(files, plain, strict=True)]
    if any(is_escaped) and any(
        not escaped and any(map(_RESERVED.search, lines))
        for lines, escaped in zip(files, is_escaped, strict=True)
    ):
        log.warning("Only some of the files are escaped as for Moses, so all are read unescaped.")
        files = plain
    if not is_tokenised:
        return files
    if len({_looks_raw(lines) for lines in files}) > 1:
        log.warning("Some of the files look tokenised and others do not, which lowers BLEU.")
    elif _looks_raw(files[0]):
        log.warning("The text does not look tokenised. For raw text, give --tokenize 13a.")
    # To Moses a no-break space is part of a word, but sacreBLEU would split there.
    return [[_INNER_SPACE.sub(_stand_in, line) for line in lines] for lines in files]


def _stand_in(space: re.Match[str]) -> str:
    return chr(_PRIVATE_USE + ord(space[0]))


def _looks_raw(lines: Lines) -> bool:
    attached = sum(_ATTACHED_STOP.search(line) is not None for line in lines)
    return attached > 5 + sum(line.endswith((" .", " !", " ?")) for line in lines)
