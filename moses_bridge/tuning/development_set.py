"""Reading the text that weights are tuned on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Words
from moses_bridge.evaluation.comparable import check_references
from moses_bridge.formats.corpus import read_parallel, refuse_separators
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.text.text_pipeline import TextPipeline


@dataclass(frozen=True)
class References:
    """For each sentence, all its references. `path`, their first file, is for messages."""

    sentences: Sequence[Sequence[Words]]
    path: StrPath

    @classmethod
    def read(cls, paths: Sequence[StrPath], options: ReadOptions = DEFAULT_READING) -> Self:
        return cls.of(paths, read_parallel(paths, options.strict()), options)

    @classmethod
    def of(
        cls, paths: Sequence[StrPath], texts: Sequence[Sequence[Words]], options: ReadOptions
    ) -> Self:
        if not paths:
            raise InputError("tuning needs at least one reference")
        check_references(paths, texts, options)
        return cls(list(zip(*texts, strict=True)), paths[0])


def read_development_set(
    source: StrPath, references: Sequence[StrPath], pipeline: TextPipeline, options: ReadOptions
) -> tuple[list[Words], References]:
    """The tokens that a decoder is to translate, and their references."""
    sentences, *texts = pipeline.read_parallel(source, references, options.strict())
    refuse_separators(sentences, source)
    return sentences, References.of(references, texts, options)
