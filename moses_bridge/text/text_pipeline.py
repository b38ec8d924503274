"""A pair of languages' way from the user's text to tokens and back, and its stored form."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Pair, Words
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.formats.ini.ini_paths import find_file, first_language_model, named_pipeline
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.json_files import Config, check_format, read_json, write_json
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.text.placeholders import Placeholders, with_masks_of
from moses_bridge.text.reversible_text import NO_CAPITAL
from moses_bridge.text.text_kind import TextKind
from moses_bridge.text.tokeniser import Characters, Prose, Scheme, Tokeniser, learn_scheme

FORMAT = 1
PIPELINE = "text-pipeline.json"

_NO_PLACEHOLDERS = Placeholders()


class SourceSentence(NamedTuple):
    """A source sentence's tokens, and what the masks among them stand for."""

    words: Words
    placeholders: Placeholders = _NO_PLACEHOLDERS
    uncased: frozenset[str] = frozenset()
    """Target words that get no capital at the start of a sentence, such as a glossary's `pH`."""


class _StoredPipeline(Config, frozen=True):
    source: Prose | Characters
    target: Prose | Characters
    format: int = FORMAT


class TextPipeline:
    """Without schemes, the user's words are the tokens."""

    def __init__(self, source: Scheme = None, target: Scheme = None) -> None:
        self.source, self.target = Tokeniser(source), Tokeniser(target)
        self.schemes = source, target
        self.kind: TextKind = "raw" if source or target else "tokens"
        if isinstance(source or target, Characters):
            self.kind = "characters"
        self._masks = isinstance(source or target, Prose)

    def __reduce__(self) -> tuple[type[Self], tuple[Scheme, Scheme]]:
        return type(self), self.schemes

    @classmethod
    def learn(
        cls, kind: TextKind, languages: Sequence[str | None], pairs: Iterable[tuple[str, str]]
    ) -> Self:
        """A language model's pairs have empty sources."""
        if kind != "raw":
            return cls(Characters(), Characters()) if kind == "characters" else cls()
        sides = zip(languages, zip(*map(_masked, pairs), strict=True), strict=True)
        return cls(
            *(learn_scheme(code, lines) if code and any(lines) else None for code, lines in sides)
        )

    @classmethod
    def read(cls, file: StrPath | None) -> Self:
        if not file:
            return cls()
        check_format(Path(file), FORMAT)
        stored = read_json(Path(file), _StoredPipeline)
        return cls(stored.source, stored.target)

    @property
    def languages(self) -> list[str]:
        """The languages of raw text. Other kinds of text state none."""
        return [scheme.conventions.language for scheme in self.schemes if isinstance(scheme, Prose)]

    def write(self, file: Path) -> None:
        write_json(file, {"format": FORMAT, "source": self.schemes[0], "target": self.schemes[1]})

    def check_model(self, pipeline: "TextPipeline", model: StrPath) -> None:
        """Refuse a model whose `pipeline` makes other tokens than this one, a system's."""
        schemes = zip(pipeline.schemes, self.schemes, strict=True)
        if any(scheme and scheme != wanted for scheme, wanted in schemes):
            cure = "Give the ini of a system built from its text, with the same --raw and --units."
            raise InputError("this --raw model does not use the system's words", model, cure=cure)

    def training_pair(self, pair: tuple[str, str]) -> Pair:
        source, target = _masked(pair) if self._masks else pair
        return self.source.tokens(source), self.target.tokens(target)

    def sentence(
        self, line: str, options: ReadOptions, path: StrPath, number: int
    ) -> SourceSentence:
        """A line to translate. The limit on words holds before and after tokenising."""
        words = options.words(line, path, number)
        if not self.source.scheme:
            return SourceSentence(words)
        tokens, placeholders, _ = self.tokenised(line)
        return SourceSentence(options.words(" ".join(tokens), path, number), placeholders)

    def tokenised(self, line: str) -> SourceSentence:
        placeholders = (
            Placeholders.of(line) if self._masks and self.source.scheme else _NO_PLACEHOLDERS
        )
        return SourceSentence(self.source.tokens(placeholders.masked(line)), placeholders)

    def reference(self, line: str, source: SourceSentence | None = None) -> Words:
        """The tokens of a translation of `source`, or of target text that has no source."""
        if self._masks:
            line = (source.placeholders if source else Placeholders.of(line)).masked(line)
        return self.target.tokens(line)

    def restore(self, words: Words, source: SourceSentence) -> str:
        """The user's kind of text, for a system's translation of `source`."""
        if not self._masks:
            return self.target.text(words)
        marked: list[str] = []
        for word in with_masks_of(source.words, words):
            marked += (NO_CAPITAL, word) if word in source.uncased else (word,)
        return source.placeholders.unmasked(self.target.text(tuple(marked)))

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


def _masked(pair: tuple[str, str]) -> tuple[str, str]:
    source, target = pair
    placeholders = Placeholders.of(source, target) if source else Placeholders.of(target)
    return placeholders.masked(source), placeholders.masked(target)
