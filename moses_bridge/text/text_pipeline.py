"""A pair of languages' way from the user's text to tokens and back, and its stored form."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import regex

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Pair, Words, escape, split_words, unescape
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.formats.ini.ini_paths import find_file, first_language_model, named_pipeline
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.json_files import Config, check_format, read_json, write_json
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.text.capitals import Shape
from moses_bridge.text.format_strings import ARGUMENT, have_same_arguments
from moses_bridge.text.number_style import is_label
from moses_bridge.text.placeholders import (
    MASKS,
    OF_FORMAT_1,
    PLACEHOLDER,
    WITHOUT_NUMBERS,
    Placeholders,
    with_masks_of,
)
from moses_bridge.text.plain_text import PlainText, TextFormat
from moses_bridge.text.prose_learning import learn_prose
from moses_bridge.text.reversible_text import NO_CAPITAL
from moses_bridge.text.text_kind import TextKind
from moses_bridge.text.tokeniser import (
    Characters,
    Prose,
    Scheme,
    Tokeniser,
    make_same_tokens,
)
from moses_bridge.text.typography import without_loose_punctuation

FORMAT = 2
"""Format 1 had not learned the style of numbers, the case of names, or what a line holds."""
PIPELINE = "text-pipeline.json"

_NO_PLACEHOLDERS = Placeholders()
_MASK = regex.compile(f"[{MASKS}]")


class SourceSentence(NamedTuple):
    """A source sentence's tokens, and what it takes to turn a translation of them into text."""

    words: Words
    placeholders: Placeholders = _NO_PLACEHOLDERS
    uncased: frozenset[str] = frozenset()
    """Target words whose letter case must stay, such as a glossary's `pH`."""
    text: str = ""
    shape: Shape = "usual"
    whole: PlainText | None = None
    """The text of which the sentence is a part."""


class _StoredPipeline(Config, frozen=True):
    source: Prose | Characters
    target: Prose | Characters
    format: int = FORMAT


class TextPipeline:
    """Without schemes, the user's words are the tokens.

    `natural` gives the two languages of a model that takes ordinary text as it is.
    """

    def __init__(
        self, source: Scheme = None, target: Scheme = None, *, natural: Sequence[str] = ()
    ) -> None:
        self.schemes, self.natural = (source, target), tuple(natural)
        self.source, self.target = map(Tokeniser, self.schemes, natural or (None, None))
        self.kind: TextKind = "raw" if source or target or natural else "tokens"
        if isinstance(source or target, Characters):
            self.kind = "characters"
        self.masks = isinstance(source or target, Prose) or bool(natural)
        self._pattern = WITHOUT_NUMBERS if natural else PLACEHOLDER

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Scheme, Scheme]]:
        return partial(type(self), natural=self.natural), self.schemes

    @classmethod
    def learn(
        cls, kind: TextKind, languages: Sequence[str | None], pairs: Iterable[tuple[str, str]]
    ) -> Self:
        """A language model's pairs have empty sources."""
        if kind == "tokens":
            return cls()
        if kind == "characters":
            return cls(Characters.learn([source for source, _ in pairs]), Characters())
        return cls(*learn_prose(languages, pairs))

    @classmethod
    def read(cls, file: StrPath | None, as_stored: bool = False) -> Self:
        """With `as_stored`, it makes the very tokens that it made when it was written."""
        if not file:
            return cls()
        check_format(Path(file), FORMAT)
        stored = read_json(Path(file), _StoredPipeline)
        pipeline = cls(stored.source, stored.target)
        if as_stored and stored.format == 1:
            pipeline._pattern = OF_FORMAT_1
        return pipeline

    @property
    def languages(self) -> list[str]:
        """The languages of raw text. Other kinds of text state none."""
        codes = [
            scheme.conventions.language for scheme in self.schemes if isinstance(scheme, Prose)
        ]
        return codes or list(filter(None, self.natural))

    @property
    def splits_sentences(self) -> bool:
        """Whether a translator's list for a line is in the tokens that `tokenised` gives it."""
        return self.masks and self._pattern == PLACEHOLDER

    def write(self, file: Path) -> None:
        write_json(file, {"format": FORMAT, "source": self.schemes[0], "target": self.schemes[1]})

    def check_model(self, pipeline: "TextPipeline", model: StrPath) -> None:
        """Refuse a model whose `pipeline` makes other tokens than this one, a system's."""
        schemes = zip(pipeline.schemes, self.schemes, strict=True)
        if any(scheme and not make_same_tokens(scheme, wanted) for scheme, wanted in schemes):
            cure = "Give the ini of a system built from its text, with the same --raw and --units."
            raise InputError("this --raw model does not use the system's words", model, cure=cure)

    # From text to tokens

    def plain(
        self, text: str, format: TextFormat = "text", numbered_arguments: bool = False
    ) -> PlainText:
        capitals = self.source.capitals if self.kind == "raw" else None
        return PlainText(text, format, capitals, numbered_arguments=numbered_arguments)

    def plain_sentence(self, text: str, whole: PlainText | None = None) -> SourceSentence:
        """One sentence of a plain text."""
        placeholders, capitals = _NO_PLACEHOLDERS, self.source.capitals
        shape: Shape = "usual"
        usual = text
        if self.masks and (self.source.scheme or self.natural):
            placeholders = Placeholders.of(text, pattern=self._pattern)
            usual = placeholders.masked(text)
            shape = capitals.shape_of(usual) if self._pattern != OF_FORMAT_1 else shape
            usual = capitals.usual(usual, shape)
        elif getattr(self.source.scheme, "is_lower_case", False) and text != text.lower():
            shape, usual = "upper" if text.isupper() and len(text) > 1 else "title", text.lower()
        words = self.source.tokens(usual)
        return SourceSentence(words, placeholders, frozenset(), text, shape, whole)

    def tokenised(self, line: str) -> SourceSentence:
        """A whole line as one sentence, as lists and tuning need it."""
        if not (self.masks and self.source.scheme) or self._pattern == OF_FORMAT_1:
            return self.plain_sentence(line)
        plain = self.plain(line)
        return self.plain_sentence(plain.line, plain)

    def sentence(
        self, line: str, options: ReadOptions, path: StrPath, number: int
    ) -> SourceSentence:
        """A line to translate. The limit on words holds before and after tokenising."""
        options.words(line, path, number)
        sentence = self.tokenised(line)
        options.words(" ".join(sentence.words), path, number)
        return sentence

    def training_pair(self, pair: tuple[str, str]) -> Pair:
        """Only the placeholders that both sides have are masked."""
        source, target = pair
        if not self.masks:
            return self.source.tokens(source), self.target.tokens(target)
        if not source:
            return (), self.reference(target)
        plain = self.plain(source)
        source, target = plain.line, self._plain_target(target, plain)
        placeholders = Placeholders.of(source, target)
        source, target = placeholders.masked(source), placeholders.masked(target)
        shape = self.source.capitals.shape_of(source)
        words = self.source.tokens(self.source.capitals.usual(source, shape))
        return words, self._target_tokens(target, shape)

    def reference(self, line: str, source: SourceSentence | None = None) -> Words:
        """The tokens of a translation of `source`, or of target text that has no source."""
        if not self.masks:
            return self.target.tokens(line)
        line = self._plain_target(line, source.whole if source else None)
        placeholders = source.placeholders if source else Placeholders.of(line)
        return self._target_tokens(placeholders.masked(line), source.shape if source else "upper")

    def _plain_target(self, line: str, source: PlainText | None) -> str:
        has_accelerator = bool(source and source.accelerator)
        return PlainText(line, "text", self.target.capitals, has_accelerator).line

    def _target_tokens(self, masked: str, shape: Shape) -> Words:
        """The translation loses the source's shape only if `restore` would give that back."""
        capitals = self.target.capitals
        is_restored = shape == "upper" or (shape == "title" and capitals.keeps_titles)
        if is_restored and capitals.shape_of(masked) == shape:
            masked = capitals.usual(masked, shape)
        return self.target.tokens(masked)

    # From tokens to text

    def restore(self, words: Words, source: SourceSentence) -> str:
        """The user's kind of text, for a system's translation of a `tokenised` line."""
        text = self.plain_translation(words, source)
        if not source.whole:
            return text
        if text == source.text:
            return source.whole.original
        return source.whole.arguments.unnumbered(source.whole.marked_up(text))

    def has_words(self, sentence: SourceSentence) -> bool:
        """Prose that has none is copied."""
        return self.kind != "raw" or any(map(str.isalpha, unescape(" ".join(sentence.words))))

    def plain_translation(self, words: Words, source: SourceSentence) -> str:
        """The text of a translation of a plain sentence."""
        whole = source.whole
        if source.text and not self.has_words(source):
            return source.text
        if not self.masks:
            text, capitals = self.target.text(words), self.target.capitals
            if self.kind == "raw" and whole and not ARGUMENT.search(source.text):
                return whole.without_strays(text)
            if source.shape == "title" and source.text[0].isupper():
                return capitals.capitalised(text)
            return capitals.upper(text) if source.shape == "upper" else text
        if whole and isinstance(self.target.scheme, Prose):
            words = without_loose_punctuation(words, source.words)
        masked = self.target.text(tuple(self._cased(with_masks_of(source.words, words), source)))
        texts = str.maketrans(self._translated_placeholders(source))
        if not whole:
            return masked.translate(texts)
        masked = whole.without_strays(masked)
        if not any(map(str.isalnum, masked)):  # every word was lost
            return source.text
        if not have_same_arguments(source.text, masked.translate(texts)):  # some ran together
            masked = " ".join(split_words(_MASK.sub(r" \g<0> ", masked)))
        text = masked.translate(texts)
        return whole.arguments.reordered(text, regex.finditer(PLACEHOLDER, text))

    def _cased(self, words: Words, source: SourceSentence) -> Iterator[str]:
        capitals, titled = self.target.capitals, source.text if source.shape == "title" else ""
        written = {word.lower(): word for word in regex.findall(r"[\w-]+", titled)}
        for word in words:
            if word in source.uncased:
                yield from (NO_CAPITAL, word)
            elif word in written and not capitals.knows(word):  # it was copied
                yield written[word]
            else:
                shaped = capitals.shaped(text := unescape(word), source.shape)
                yield word if shaped == text else shaped if self.natural else escape(shaped)

    def _translated_placeholders(self, source: SourceSentence) -> dict[str, str]:
        """Numbers take the target's style, unless they name something, as in `Python 3.11`."""
        texts = dict(source.placeholders.texts)
        if not self.source.scheme:
            return texts
        padded = ("", *source.words, "")
        for before, word, after in zip(padded, padded[1:], padded[2:], strict=False):
            if word in texts:
                is_heading = not before and (after in (".", "") or after[0].isupper())
                follows_code = any(map(str.isalpha, source.placeholders.texts.get(before, "")))
                follows_name = follows_code or self.source.capitals.is_name(before)
                is_name = is_heading or follows_name or is_label(before)
                if not (is_name and regex.fullmatch(r"\d+\.\d+", texts[word])):
                    text = source.placeholders.texts[word]
                    texts[word] = self.source.numbers.rewritten(text, self.target.numbers)
        return texts

    # Files

    def read_sources(self, path: StrPath, options: ReadOptions) -> list[SourceSentence]:
        return [self.sentence(line, options, path, n) for n, line in read_lines(path, options)]

    def read_parallel(
        self, source: StrPath | None, targets: Sequence[StrPath], options: ReadOptions
    ) -> list[list[Words]]:
        """The tokens of each file. Without a source, its sentences are empty."""
        options = options if self.kind == "tokens" else options.strict()
        sentences = self.read_sources(source, options) if source else None
        texts = [list(read_lines(path, options)) for path in targets]
        if source and sentences:
            check_parallel([source, *targets], [sentences, *texts])

        def references(path: StrPath, lines: Sequence[tuple[int, str]]) -> Iterator[Words]:
            for number, line in lines:
                options.words(line, path, number)
                tokens = self.reference(line, sentences[number - 1] if sentences else None)
                yield options.words(" ".join(tokens), path, number)

        sources = [sentence.words for sentence in sentences or [SourceSentence(())] * len(texts[0])]
        return [sources, *map(list, map(references, targets, texts))]


def pipeline_file(ini: MosesIni) -> Path | None:
    """The file that the ini names. An ini of release 0.1.0 has it beside its language model."""
    if named := named_pipeline(ini):
        return find_file(ini, named.path, named.line)
    model = first_language_model(ini)
    return model.with_name(PIPELINE) if model and model.with_name(PIPELINE).is_file() else None
