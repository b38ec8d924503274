"""Preparing translations and references, so that escaping and accents do not affect scores.

A blank line in a reference means that this file has no translation of the sentence.
"""

import logging
import re
import unicodedata
from collections.abc import Sequence, Sized
from typing import TypeVar

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import UNTOKENISED, Words, looks_raw, unescape
from moses_bridge.io.reading import ReadOptions

log = logging.getLogger(__name__)

Lines = list[str]

_INNER_SPACE = re.compile(r"[^\S ]")
_PRIVATE_USE = 0xF0000
_RESERVED = re.compile(r"""['"<>|\[\]]""")
_WORD_TOKENISERS = ("none", "13a", "intl")
# Thai, Lao and Tibetan; Burmese; Khmer; kana; Chinese characters
_UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_LONGEST_MEAN_WORD = 6  # in letters; text that is segmented into words has 2 to 4
_CHINESE = re.compile("[\u3400-\u9fff]")
_SIGN_OF_RAW = re.compile(r"[^ .][.,!?](?: |$)")
_SIGN_OF_TOKENS = re.compile(r" [.,](?: |$)|&apos;|&quot;")


Reference = TypeVar("Reference", bound=Sized)


def usual_tokeniser(
    references: Sequence[Sequence[Words]], systems: Sequence[Sequence[Words]]
) -> str:
    """The name of sacreBLEU's default tokeniser for such text, or `none` if it is tokenised."""
    lines = [" ".join(words) for reference in references for words in reference]
    text = " ".join(lines)
    if _looks_unspaced(lines):
        is_chinese = len(_CHINESE.findall(text)) > 0.95 * len(_UNSPACED.findall(text))
        return "zh" if is_chinese else "char"
    if len(_SIGN_OF_RAW.findall(text)) > len(_SIGN_OF_TOKENS.findall(text)):
        return "13a"
    if any(looks_raw([" ".join(words) for words in system]) for system in systems):
        return "13a"
    return "none"


def comparable(texts: Sequence[Sequence[Words]], tokenize: str, by_words: bool) -> list[Lines]:
    """Each text as lines for sacreBLEU: in NFC, and unescaped if only some texts are escaped.

    `by_words` says that a metric will count words, for which tokenising matters.
    """
    files = [[unicodedata.normalize("NFC", " ".join(words)) for words in text] for text in texts]
    plain = [[unescape(line) for line in lines] for lines in files]
    is_escaped = [lines != unescaped for lines, unescaped in zip(files, plain, strict=True)]
    if any(is_escaped) and any(
        not escaped and any(map(_RESERVED.search, lines))
        for lines, escaped in zip(files, is_escaped, strict=True)
    ):
        log.warning("Only some of the files are escaped as for Moses, so all are read unescaped.")
        files = plain
    if by_words and tokenize in _WORD_TOKENISERS and any(map(_looks_unspaced, files)):
        log.warning(
            "The text seems to have no spaces between its words, so BLEU and TER compare whole "
            "phrases. For BLEU by characters, give --tokenize char."
        )
    elif by_words and tokenize == "none":
        _warn_of_raw_text(files)
    if tokenize != "none":
        return files
    # To Moses a no-break space is part of a word, but sacreBLEU would split there.
    return [[_INNER_SPACE.sub(_stand_in, line) for line in lines] for lines in files]


def _warn_of_raw_text(files: Sequence[Lines]) -> None:
    if len({looks_raw(lines) for lines in files if any(lines)}) > 1:
        log.warning("Some of the files look tokenised and others do not, which lowers BLEU.")
    elif looks_raw(files[0]):
        log.warning(f"{UNTOKENISED} For raw text, give --tokenize 13a.")


def _looks_unspaced(lines: Lines) -> bool:
    """Whether a third of the text is in runs of a script without spaces too long to be words."""
    text = " ".join(lines)
    runs = (word for word in text.split(" ") if _UNSPACED.search(word))
    lengths = [sum(not unicodedata.category(c).startswith("M") for c in run) for run in runs]
    return 3 * sum(lengths) > len(text) and sum(lengths) > _LONGEST_MEAN_WORD * len(lengths)


def _stand_in(space: re.Match[str]) -> str:
    return chr(_PRIVATE_USE + ord(space[0]))


def present(references: Sequence[Reference]) -> Sequence[Reference]:
    """One sentence's references without the blank ones. If all are blank, one is kept."""
    return [reference for reference in references if len(reference)] or references[:1]


def with_gaps(files: Sequence[Sequence[str]]) -> list[tuple[str | None, ...]]:
    """The lines of each file, with None for a blank one unless every file's is blank."""
    sentences = (
        [line or None for line in lines] if any(lines) else lines
        for lines in zip(*files, strict=True)
    )
    return list(zip(*sentences, strict=True))


def check_references(
    paths: Sequence[StrPath], texts: Sequence[Sequence[Words]], options: ReadOptions
) -> None:
    """Warn of sentences that are blank in every file, and refuse references that have no other."""
    blank = [line for line, sentence in enumerate(zip(*texts, strict=True), 1) if not any(sentence)]
    if len(blank) == len(texts[0]):
        raise InputError("every reference is blank", paths[0])
    if blank and options.warn:
        log.warning(
            f"{display_name(paths[0])}: {len(blank):,} sentence(s) have only blank references, "
            f"first on line {blank[0]}. Any word of their translations counts as wrong."
        )
