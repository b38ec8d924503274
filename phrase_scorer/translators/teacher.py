"""Translating source text into pairs of a system's tokens, for that system to learn from."""

import logging
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.scoring import Scorer, Seen, Tally
from moses_bridge.core.words import Pair, Words
from moses_bridge.distilling.recombining import lines_wanted, recombined
from moses_bridge.formats.languages import is_other_language
from moses_bridge.formats.table.phrase_table import can_be_in_table
from moses_bridge.io.blocks import Block, recut
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions, read_blocks
from moses_bridge.sharding.placement import Resources
from moses_bridge.sharding.shard_writer import ShardResult, ShardWriter
from moses_bridge.sharding.shards import Shard, run_shards
from moses_bridge.text.text_kind import LONGEST_LINE, length_of
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.pretrained.naming import is_pretrained
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.documents import source_texts
from phrase_scorer.translators.requests import Request
from phrase_scorer.translators.system_spec import SystemSpec
from phrase_scorer.translators.translator import Translator

if TYPE_CHECKING:
    from phrase_scorer.pretrained.natural_text import Style

log = logging.getLogger(__name__)

SHARD_SIZE = 1 << 16  # in characters: about a thousand sentences

_BEAM = 2
_MOST_RATIO = 3  # of the lengths of a translation and its source, beyond a few words
_SAMPLE_LINES = 2000


@dataclass(frozen=True)
class TeacherText:
    """Files of lines or documents, as the user wrote them, which count as one text."""

    paths: Sequence[StrPath]
    options: ReadOptions

    def blocks(self) -> Iterator[Block]:
        start = 1
        for path, texts in zip(self.paths, self._documents, strict=True):
            blocks = read_blocks(path, self.options.strict())
            for text in (block.text for block in blocks) if texts is None else texts:
                yield (block := Block.at(start, text))
                start = block.end

    @cached_property
    def _documents(self) -> list[list[str] | None]:
        """The lines of each file that is a document, such as a POT."""
        found = (source_texts(path, self.options, ()) for path in self.paths)
        return [texts and [f"{' '.join(text.split())}\n" for text in texts] for texts in found]

    @cached_property
    def size(self) -> int:
        """The number of lines."""
        return sum(block.end - block.start for block in self.blocks())

    def lines(self) -> Iterator[str]:
        return (line.strip() for block in self.blocks() for _, line in block.lines())

    def check(self, pipeline: TextPipeline, known: Container[str]) -> None:
        """Refuse a text that cannot be read, or of which the system knows few words."""
        lines = islice(self.lines(), 0, None, self.size // _SAMPLE_LINES + 1)
        words = [word for line in lines for word in pipeline.tokenised(line).words]
        unknown = Counter(word for word in words if word not in known)
        cause = "this text has another language, case or tokenisation than the table's sources"
        tally = Tally(self.paths[0], foreign_cause=lambda tally: cause)
        tally.add(Seen(len(words), unknown.total(), unknown))
        tally.refuse_foreign_text()


@dataclass(frozen=True)
class Teacher:
    """The work on each shard of a text. A Dask worker loads the translator for itself."""

    spec: SystemSpec
    pipeline: Path | None  # the file of the system that learns
    left_out: frozenset[Words]
    encoding: str  # that of the system, which must be able to hold every word
    device: str
    styles: "tuple[Style, Style] | None" = None
    scorers: Sequence[Scorer] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def _tokens(self) -> TextPipeline:
        return TextPipeline.read(self.pipeline)

    @cached_property
    def translator(self) -> Translator:
        """It takes the system's kind of text. One that knows only tokens gets its pipeline."""
        loader, spec = ComponentLoader(self.device, styles=self.styles), self.spec
        spec = replace(spec, beam=_BEAM, fast=True) if spec.is_one_beam else spec
        kind, wanted = loader.pipeline(spec).kind, self._tokens.kind
        if kind == "tokens":
            spec = replace(spec, pipeline=self.pipeline)
        elif kind != wanted:
            cause = f"the teacher's text is of the kind {kind!r}, and the system's is {wanted!r}"
            raise InputError(cause, cure="Give a teacher with the same --raw and --units.")
        translator = Translator(spec, loader, ReadOptions(warn=False))
        taught, own = translator.languages, self._tokens.languages
        if len(taught) == len(own) == 2 and any(
            is_other_language(taught[n], own, n) for n in (0, 1)
        ):
            directions = (" to ".join(codes) for codes in (taught, own))
            raise InputError("the teacher translates {}, and the system {}".format(*directions))
        return translator

    def translate(self, text: TeacherText, resources: Resources, writer: ShardWriter) -> None:
        """Append the pairs that `writer` lacks, as a part for the sources and one for the rest."""
        made = Block.at(text.size + 1, "".join(f"{line}\n" for line in self._further_lines(text)))
        total, blocks = made.end - 1, chain(text.blocks(), [made])
        shards = (Shard((b.start, b.end), b) for b in recut(blocks, SHARD_SIZE, writer.done))
        with progress("Translating", "lines", total, writer.done) as bar:
            run_shards(self, shards, resources.executor(), writer, bar.update)
        pairs, left_out = writer.counts["pairs"], writer.counts["left_out"]
        log.info(
            f"The teacher gave {pairs:,} pairs. Left out: {left_out:,} line(s) of a dev or test "
            f"set, and {total - pairs - left_out:,} that were empty, too long or badly translated."
        )
        if not pairs:
            raise InputError("no line of this text gave a pair to learn from", text.paths[0])

    def _further_lines(self, text: TeacherText) -> list[str]:
        """Only a beam of our own networks is quick enough to translate many times the text."""
        is_quick = self.spec.is_one_beam and not any(map(is_pretrained, self.spec.beams[0]))
        if not is_quick or not (count := lines_wanted(text.size)):
            return []
        sources = filter(self._may_learn, filter(self._fits, text.lines()))
        if lines := recombined(sources, count):
            log.info(f"Recombining the text's {text.size:,} lines gave {len(lines):,} more.")
        return lines

    def _fits(self, line: str) -> bool:
        return 0 < length_of(line, self._tokens.kind) <= LONGEST_LINE[self._tokens.kind]

    def _may_learn(self, line: str) -> bool:
        return self._tokens.tokenised(line).words not in self.left_out

    def __call__(self, content: Block) -> ShardResult:
        fit = list(filter(self._fits, (line.strip() for _, line in content.lines())))
        sources = list(filter(self._may_learn, fit))
        targets = (
            result.text for result in self.translator.translate_requests(map(Request, sources))
        )
        pairs = map(self._tokens.training_pair, zip(sources, targets, strict=True))
        usable = list(filter(self._is_usable, pairs))
        sides = ("".join(f"{' '.join(pair[side])}\n" for pair in usable) for side in (0, 1))
        counts = {"pairs": len(usable), "left_out": len(fit) - len(sources)}
        return ShardResult([side.encode() for side in sides], counts)

    def _is_usable(self, pair: Pair) -> bool:
        shorter, longer = sorted(map(len, pair))
        text = " ".join((*pair[0], *pair[1]))
        is_writable = text.encode(self.encoding, "replace").decode(self.encoding) == text
        is_whole = shorter > 0 and longer <= _MOST_RATIO * (shorter + 2) and "<unk>" not in pair[1]
        return is_whole and is_writable and all(map(can_be_in_table, pair))


def tokenised_set(lines: Iterable[str], pipeline: TextPipeline) -> frozenset[Words]:
    return frozenset(pipeline.tokenised(line).words for line in lines)
