"""The job behind `phrase-score --context`: a table with lines of its own for each sentence."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from moses_bridge.context.context_ini import ContextIni
from moses_bridge.context.marks import Marks
from moses_bridge.context.sentence_lines import ContextWork, added_columns
from moses_bridge.context.table_index import Reordering, TableIndex
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import chunks
from moses_bridge.core.words import Words
from moses_bridge.formats.corpus import read_sentences, refuse_separators
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.filter_safety import more_than_words, reads_xml
from moses_bridge.formats.table.phrase_table import count_columns, read_table
from moses_bridge.formats.table.table_records import check_same_models, with_record
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions, rereadable
from moses_bridge.io.replacing import replacing
from moses_bridge.io.streams import is_standard_output, is_stream
from moses_bridge.sharding.placement import Resources
from moses_bridge.sharding.shard_writer import open_shard_writer
from moses_bridge.sharding.shards import Shard, run_shards
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from phrase_scorer.compute.devices import torch_threads
from phrase_scorer.pretrained.copies import styles_of
from phrase_scorer.pretrained.naming import is_hub_name
from phrase_scorer.pretrained.natural_text import Style
from phrase_scorer.scorers.any_model import fingerprint_with
from phrase_scorer.scorers.context_columns import AttentionScorer
from phrase_scorer.tables.table_files import TableFiles, TableSummary

log = logging.getLogger(__name__)

_SHARD_SENTENCES = 128
_STYLE_LINES = 200_000


@dataclass(frozen=True)
class ContextJob:
    files: TableFiles
    source: StrPath
    marked: StrPath
    weight: float
    resources: Resources
    reading: ReadOptions

    def run(self) -> TableSummary:
        files = self.files
        if not files.ini:
            cure = "The marked words need reordering tables of their own, made from the ini's."
            raise InputError("--context needs --ini", cure=cure)
        given = MosesIni.read(files.ini, self.reading)
        system = ContextIni.of(given)
        reorderings = system.reorderings
        outputs = [files.output, self.marked, *system.marked_reorderings(files.output)]
        self._check(system, outputs)
        with ExitStack() as stack:
            table, source = (stack.enter_context(rereadable(f)) for f in (files.table, self.source))
            models = fingerprint_with(files.given, [], "context")[:16]
            check_same_models(given, table, models)
            self._refuse_raw_text(given, source)
            scorer = AttentionScorer(
                files.given, self.resources.device, self._styles(system, table)
            )
            columns, added = count_columns(table, self.reading), added_columns(scorer.columns)
            ini = system.for_output(table, columns, files.output, [self.weight] * added)
            identity, unnamed = self._fingerprint(reorderings), files.unnamed(outputs[:2])
            stack.enter_context(replacing([*unnamed, *outputs[2:]], identity, files.overwrite))
            stack.enter_context(files.replacing_ini(ini))
            marks = Marks.for_text(self._checked(source, system.ini, scorer))
            files.names.record()
            text = read_sentences(source, self.reading.silent())
            with closing(TableIndex(table, reorderings, text, self.reading)) as index:
                work = ContextWork(
                    index, scorer, marks, columns, outputs, self.reading.output_encoding
                )
                counts, speed = self._write(work, scorer, source, identity)
                if files.ini_out:
                    marked = work.marked_text(read_sentences(source, self.reading.silent()))
                    ini = with_record(ini, table, files.output, columns + added, models, marked)
                    ini.write(files.ini_out)
        scorer.warn_of_unknown_words()
        return TableSummary(
            output=Path(files.output),
            ini=Path(files.ini_out) if files.ini_out else None,
            models=files.models,
            columns=columns + added,
            added_columns=added,
            has_alignments=index.has_alignments,
            pairs=counts["pairs"],
            pairs_per_second=speed,
            unknown_rate=scorer.unknown_rate,
            at_floor=counts["at_floor"],
            marked=Path(self.marked),
        )

    def _check(self, system: ContextIni, outputs: Sequence[StrPath]) -> None:
        files = self.files
        files.check(system.ini, outputs[1:], self.source)
        if sum(is_standard_output(output or "") for output in (*outputs, files.ini_out)) > 1:
            raise InputError("only one of the outputs can go to standard output")

    def _refuse_raw_text(self, ini: MosesIni, source: StrPath) -> None:
        if file := pipeline_file(ini):
            sentences = read_sentences(source, self.reading.silent())
            if TextPipeline.read(file).source.votes_for_tokens(sentences) < 0:
                cure = f"`hybrid-mt tokenise --pipeline {file}` makes them."
                raise InputError("--context needs the system's tokens", self.source, cure=cure)

    def _styles(self, system: ContextIni, table: StrPath) -> tuple[Style, Style] | None:
        if not any(map(is_hub_name, self.files.given)):
            return None
        pipeline = TextPipeline.read(pipeline_file(system.ini))
        lines = islice(read_table(table, self.reading.silent()), _STYLE_LINES)
        return styles_of(pipeline, (line.target for line in lines))

    def _checked(self, source: StrPath, ini: MosesIni, scorer: AttentionScorer) -> Iterator[Words]:
        """The sentences. Marks on markup would break it, unless the decoder takes it for words."""
        for line, words in enumerate(read_sentences(source, self.reading.strict()), 1):
            refuse_separators([words], source, line)
            scorer.check(words, self.reading, source, line)
            if reads_xml(ini) and (sign := more_than_words(words, ini)):
                raise InputError(f"--context needs plain words, but this line {sign}", source, line)
            yield words

    def _fingerprint(self, reorderings: Sequence[Reordering]) -> str | None:
        files = self.files
        inputs = [files.table, self.source, *(reordering.path for reordering in reorderings)]
        if any(map(is_stream, inputs)):
            return None
        settings = ["context", self.reading.encoding, [each.kind for each in reorderings]]
        names = [Path(output).suffix for output in (files.output, self.marked)]
        return fingerprint_with(files.given, inputs, [settings, names])

    def _write(
        self, work: ContextWork, scorer: AttentionScorer, source: StrPath, identity: str | None
    ) -> tuple[dict[str, int], float]:
        """Write or resume the outputs. Returns the counts, and the lines written per second."""
        with open_shard_writer(work.outputs, identity) as writer, torch_threads(1):
            counts = writer.counts
            started, earlier = time.monotonic(), counts.get("pairs", 0)
            numbered = enumerate(read_sentences(source, self.reading.silent()), 1)
            parts = chunks(islice(numbered, writer.done, None), _SHARD_SENTENCES)
            shards = (Shard((part[0][0], part[-1][0] + 1), part) for part in parts)
            with progress("Scoring", "sentences", work.marks.sentences, writer.done) as bar:
                run_shards(work, shards, self.resources.executor(), writer, bar.update)
            scorer.refuse_foreign_text()
            if writer.done == work.marks.sentences:  # the ending counts as one more line
                writer.append((writer.done + 1, writer.done + 2), work.ending(counts))
        if not counts["pairs"]:
            log.warning("The text can use no line of the table. Is it tokenised and cased alike?")
        return counts, (counts["pairs"] - earlier) / (time.monotonic() - started)
