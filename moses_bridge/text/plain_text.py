"""Lifting out of a text all that is not to be translated, and putting it into the translation."""

import html
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Literal

import regex

from moses_bridge.core.errors import InputError
from moses_bridge.text.accelerators import Accelerator, find_accelerator
from moses_bridge.text.capitals import Capitals
from moses_bridge.text.format_strings import ARGUMENT, NumberedArguments, Range, icu_syntax
from moses_bridge.text.placeholders import CODE_SPAN, ENTITY, MASKS, TAG, blanked
from moses_bridge.text.tag_placement import AlignedPiece, Edit, Mark, TagPlacer

TextFormat = Literal["text", "markup"]

MOST_TAGS, DEEPEST_TAG = 5000, 100

_TAG = regex.compile(TAG, regex.VERBOSE)
_ENTITY = regex.compile(ENTITY)
_CODE_SPAN = regex.compile(CODE_SPAN, regex.VERBOSE)
_VOID_ELEMENTS = ("br", "hr", "img", "input", "wbr")
_LINE_BREAKS = ("br", "hr")
_BLOCK = regex.compile(
    r"(?i)</?(?:p|div|h[1-6]|[ou]l|li|d[ldt]|table|caption|t[rhd]|blockquote|option)[\s>]"
).match
_STARTS_WORD = regex.compile(
    r"(?<=\p{Ll}(?:</[\w:.-]++>)++)(?:<[^<>]++>)++\p{Lu} | (?<=\p{Ll}{3})<[^<>]++>\d", regex.VERBOSE
).match
"""At an opening tag that alone divides two words, as in `<a>Yes</a><a>No</a>` or `file<sup>1`."""
_WORD_AFTER_TAGS = regex.compile(rf"(?:{TAG})*+[\p{{Lu}}\p{{Ll}}\d]", regex.VERBOSE).match
_WRAPPING = r"[ ]*+\r?\n[ \t]*+"
_SOFT_SPACE = {
    "text": regex.compile(
        rf"(?<=[\w,;])(?:[ ]{{2,}}+(?=\S)|(?<=[^\n]{{30}}){_WRAPPING}(?=\p{{Ll}}))"
    ),
    "markup": regex.compile(rf"(?<=[\w,;])(?:[ ]{{2,}}+|{_WRAPPING})(?=\S)"),
}
"""White space inside a sentence: several spaces, or the end of a wrapped line."""
_HIDES_ARGUMENT = regex.compile(r"(?<=\p{L})'(?=\{)")
_HIDES_SYNTAX = regex.compile(r"'(?=[{#\n])")
"""In ICU, such an apostrophe makes the syntax after it literal."""


class PlainText:
    """`text` lacks the original's tags, ICU syntax and accelerator, and its arguments are numbered.

    A tag with no partner, such as `<name>`, stands for a word and stays.
    """

    def __init__(
        self,
        original: str,
        format: TextFormat = "text",
        capitals: Capitals | None = None,
        has_accelerator: bool = False,
        numbered_arguments: bool = False,
    ) -> None:
        """Without `capitals`, the text is not prose, and only markup is lifted."""
        self.original, self._is_markup = original, format == "markup"
        self.arguments = NumberedArguments(original if capitals else "", numbered_arguments)
        text = self.arguments.text or original
        tags = list(_paired_tags(text, self._is_markup)) if capitals or self._is_markup else []
        syntax = list(icu_syntax(text)) if capitals and 0 < text.count("{") <= MOST_TAGS else []
        lifted = [*tags, *((span, "break") for span in syntax)]
        if capitals:
            lifted += _unwritten_gaps(text, tags)
            spaces = list(_SOFT_SPACE[format].finditer(text))
            visible = blanked(text) if spaces else text
            lifted += [(m.span(), "space") for m in spaces if visible[m.start()].isspace()]
        self.text, self.marks = self._lift(text, sorted(lifted))
        self.accelerator: Accelerator | None = None
        if capitals and (accelerator := find_accelerator(self.text, capitals, has_accelerator)):
            self._lift_accelerator(accelerator)
        self._may_be_icu = bool(capitals) and "{" in original and "'{" not in original
        self._harmful_apostrophe = _HIDES_SYNTAX if syntax else _HIDES_ARGUMENT
        self._syntax = "%{}#" if syntax else "%{}"
        if tags and not self._is_markup:
            self._syntax += "<>"

    def _lift(self, text: str, lifted: Sequence[tuple[Range, str]]) -> tuple[str, list[Mark]]:
        plain, position, open_marks = "", 0, [Mark("", 0, 0)]
        for (start, stop), role in lifted:
            if start < position:  # it is inside something else that was lifted
                continue
            plain, position = plain + self._unescaped(text[position:start]), stop
            mark = Mark(text[start:stop], len(plain), len(plain))
            if role == "closes":
                closed = open_marks.pop()
                closed.stop, closed.closing = len(plain), mark.opening
                continue
            open_marks[-1].children.append(mark)
            if role == "opens":
                open_marks.append(mark)
            elif role == "break":
                plain += "\n"
            elif role == "space" or (plain[-1:].strip(" \n\t([") and _WORD_AFTER_TAGS(text, stop)):
                plain += " "
            mark.stop = len(plain)
        return plain + self._unescaped(text[position:]), open_marks[0].children

    def _unescaped(self, text: str) -> str:
        if not self._is_markup:
            return text
        if "<" in text:
            raise InputError(f"the markup is not well formed at {text[text.index('<') :][:20]!r}")
        return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)

    def _lift_accelerator(self, accelerator: Accelerator) -> None:
        start, stop = accelerator.place
        self.accelerator, self.text = accelerator, self.text[:start] + self.text[stop:]
        for mark in self.all_marks():
            mark.start, mark.stop = (
                min(at, max(start, at - stop + start)) for at in (mark.start, mark.stop)
            )

    @property
    def line(self) -> str:
        return self.text.replace("\n", " ")

    def all_marks(self) -> list[Mark]:
        marks = list(self.marks)
        for mark in marks:
            marks += mark.children
        return marks

    @cached_property
    def _strays(self) -> regex.Pattern[str]:
        """In prose, a percent sign may follow a number."""
        stated = blanked(self.text)
        is_prose = "%" not in self.text and not ARGUMENT.search(self.original)
        marks = [regex.escape(mark) for mark in self._syntax if mark not in stated]
        unless = rf"(?<![\d{MASKS}]\s?(?=%))" if is_prose else ""
        invented = [ARGUMENT.pattern, f"(?!<unk>){TAG}"]
        if markers := "".join(marker for marker in "_~" if marker not in stated):
            place = "" if self.accelerator else r"(?<!\w)"
            invented.append(rf"{place}[{markers}](?=[\p{{Lu}}\p{{Ll}}])")
        return _compiled(" | ".join([*invented, *(unless + mark for mark in marks)]))

    def without_strays(self, masked: str) -> str:
        """A masked translation, less all that it has gained which would be taken for syntax."""
        while self._strays.search(masked):
            masked = regex.sub(" +", " ", self._strays.sub("", masked)).strip(" ")
        return masked

    def marked_up(self, translation: str, pieces: Sequence[AlignedPiece] = ()) -> str:
        """A translation of `text`, with all that was lifted. Its arguments are still numbered."""
        if translation == self.text:
            return self.arguments.text or self.original
        whole = AlignedPiece((0, len(self.text)), (0, len(translation)))
        if self._may_be_icu:
            translation = self._harmful_apostrophe.sub("\u2019", translation)
        placer = TagPlacer(self.text, translation, pieces or [whole])
        tags = _with_words_apart(list(placer.edits(self.marks, whole.target)), translation)
        edits = [*tags, *self._accelerator_edits(translation)]
        parts, position = list[str](), 0
        for start, stop, text in sorted(edits, key=lambda edit: edit[0]):
            parts += self._escaped(translation[position:start]), text
            position = max(position, stop)
        return "".join([*parts, self._escaped(translation[position:])])

    def _accelerator_edits(self, translation: str) -> Iterator[Edit]:
        """A marker that is meant literally is doubled."""
        if self.accelerator:
            marker = self.accelerator.marker
            at, text = self.accelerator.insertion(translation)
            yield at, at, self._escaped(text)
            if marker not in blanked(self.text):
                for literal in regex.finditer(marker, blanked(translation)):
                    yield literal.start(), literal.start(), self._escaped(marker)

    def _escaped(self, text: str) -> str:
        return html.escape(text, quote=False) if self._is_markup else text


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.VERBOSE)


def tags_of(markup: str) -> list[str]:
    """The tags of a fragment, sorted. It is an error if the fragment is not well formed."""
    if regex.search("[<&]", _ENTITY.sub("", _TAG.sub("", markup))):
        raise InputError("the markup is not well formed")
    return sorted(markup[slice(*span)] for span, _ in _paired_tags(markup, is_markup=True))


def without_markup(text: str, format: TextFormat) -> str:
    """Spaces for what is lifted, and a character for each entity. All else keeps its position."""
    tags = (span for span, _ in _paired_tags(text, format == "markup"))
    for start, stop in [*tags, *icu_syntax(text)]:
        text = text[:start] + " " * (stop - start) + text[stop:]
    if format == "text":
        return text
    return _ENTITY.sub(lambda entity: html.unescape(entity[0])[:1].rjust(len(entity[0])), text)


def _unwritten_gaps(text: str, tags: Sequence[tuple[Range, str]]) -> Iterator[tuple[Range, str]]:
    """Where tags divide sentences or words, though there may be no white space."""
    for (start, stop), role in tags:
        if role != "alone" and _BLOCK(text, start):
            at = start if role == "opens" else stop
            yield (at, at), "break"
        elif role == "opens" and (word := _STARTS_WORD(text, start)):
            yield (start, start), "space" if word[0][-1].isdigit() else "break"


def _with_words_apart(edits: Sequence[Edit], translation: str) -> Iterator[Edit]:
    """An unwritten gap becomes a space if a word follows it instead of a tag."""
    starts = {start for start, _, text in edits if text}
    for start, stop, text in edits:
        is_gap = not text and start < stop < len(translation) and stop not in starts
        yield start, stop, " " if is_gap and translation[stop].isalnum() else text


def _paired_tags(text: str, is_markup: bool) -> Iterator[tuple[Range, str]]:
    """Each tag that is alone by nature or has a partner, with its role, in no order."""
    if "<" not in text:
        return
    if not is_markup:
        text = _CODE_SPAN.sub(lambda code: " " * len(code[0]), text)
    unclosed: list[regex.Match[str]] = []
    for count, tag in enumerate(_TAG.finditer(text)):
        name, names = tag["name"], [opening["name"] for opening in unclosed]
        if count >= MOST_TAGS or (is_markup and len(unclosed) > DEEPEST_TAG):
            raise InputError(
                f"there are over {MOST_TAGS:,} tags, or over {DEEPEST_TAG} in one another"
            )
        if tag["is_empty"] or (not is_markup and name.lower() in _VOID_ELEMENTS):
            yield tag.span(), "break" if name.lower() in _LINE_BREAKS else "alone"
        elif not tag["closes"]:
            if is_markup or len(unclosed) < DEEPEST_TAG:
                unclosed.append(tag)
        elif is_markup and names[-1:] != [name]:
            raise InputError(f"the markup is not well formed at {tag[0]}")
        elif name in names:
            while (opening := unclosed.pop())["name"] != name:
                pass
            yield from ((opening.span(), "opens"), (tag.span(), "closes"))
    if is_markup and unclosed:
        raise InputError(f"the markup does not close {unclosed[-1][0]}")
