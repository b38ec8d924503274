"""The job behind `phrase-score --context`: a table with lines of its own for each sentence."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path

from moses_bridge.context.context_ini import ContextIni
from moses_bridge.context.sentence_lines import ContextWork, Marks, added_columns
from moses_bridge.context.table_index import TableIndex
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import chunks
from moses_bridge.core.scoring import refuse_foreign_text, warn_of_unknown_words
from moses_bridge.core.words import Words
from moses_bridge.formats.corpus import read_sentences, refuse_separators
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import count_columns, read_table
from moses_bridge.formats.table.source_filter import more_than_words, reads_xml
from moses_bridge.formats.table.table_records import check_same_models, with_record
from moses_bridge.io.progress import progress
from moses_bridge.sharding.shard_writer import open_shard_writer
from moses_bridge.sharding.shards import Shard, run_shards
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from phrase_scorer.columns.model_columns import TableSummary
from phrase_scorer.compute.devices import torch_threads
from phrase_scorer.models.presets import DEFAULT_COLUMN_WEIGHT
from phrase_scorer.pretrained.copies import styles_of
from phrase_scorer.pretrained.naming import is_hub_name
from phrase_scorer.pretrained.natural_text import Style
from phrase_scorer.scorers.context_columns import AttentionScorer
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.scorers.model_loading import fingerprint_with

log = logging.getLogger(__name__)

SHARD_SENTENCES = 128
_STYLE_LINES = 200_000


class ContextJob:
    """Making the job checks its inputs, none of which may be a stream, and `run` writes.

    The `outputs` are the table, the `marked` copy of the text `source`, and the reordering tables.
    """

    def __init__(
        self,
        table: StrPath,
        output: StrPath,
        models: Sequence[Path],
        system: MosesIni,
        options: ScorerOptions,
        source: StrPath,
        marked: StrPath,
        weight: float = DEFAULT_COLUMN_WEIGHT,
    ) -> None:
        self._table, self._source, self._models = table, source, tuple(models)
        self._reading, self._resources = options.reading, options.resources
        self._system = ContextIni.of(system)
        self.outputs = [output, marked, *self._system.marked_reorderings(output)]
        self._digest = fingerprint_with(models, [], "context")[:16]
        check_same_models(system, table, self._digest)
        self._refuse_raw_text(system)
        self._scorer = AttentionScorer(models, self._resources.device, self._styles())
        self._columns = count_columns(table, self._reading)
        self._added = added_columns(self._scorer.columns)
        self.ini = self._system.for_output(table, self._columns, output, [weight] * self._added)
        self._marks = Marks.for_text(self._checked_sentences())

    @cached_property
    def fingerprint(self) -> str:
        """Only a run with the same one is resumed."""
        reorderings = self._system.reorderings
        inputs = [self._table, self._source, *(reordering.path for reordering in reorderings)]
        kinds = [reordering.kind for reordering in reorderings]
        suffixes = [Path(output).suffix for output in self.outputs[:2]]
        settings = [["context", self._reading.encoding, kinds], suffixes]
        return fingerprint_with(self._models, inputs, settings)

    def run(self) -> tuple[MosesIni, TableSummary]:
        """Write the outputs, and return the ini that loads them."""
        table, reading, (output, marked, *_) = self._table, self._reading, self.outputs
        index = TableIndex(table, self._system.reorderings, self._sentences(), reading)
        columns, encoding = self._columns + self._added, reading.output_encoding
        work = ContextWork(index, self._scorer, self._marks, self._columns, self.outputs, encoding)
        with closing(index):
            counts, speed = self._write(work)
            served = work.marked_text(self._sentences())
            ini = with_record(self.ini, table, output, columns, self._digest, served)
        warn_of_unknown_words([self._scorer])
        return ini, TableSummary(
            output=Path(output),
            models=self._models,
            columns=columns,
            added_columns=self._added,
            has_alignments=index.has_alignments,
            pairs=counts["pairs"],
            pairs_per_second=speed,
            unknown_rate=self._scorer.unknown_rate,
            at_floor=counts["at_floor"],
            marked=Path(marked),
        )

    def _sentences(self) -> Iterator[Words]:
        return read_sentences(self._source, self._reading.silent())

    def _refuse_raw_text(self, ini: MosesIni) -> None:
        file = pipeline_file(ini)
        if file and TextPipeline.read(file).source.votes_for_tokens(self._sentences()) < 0:
            cure = f"`hybrid-mt tokenise --pipeline {file}` makes them."
            raise InputError("--context needs the system's tokens", self._source, cure=cure)

    def _styles(self) -> tuple[Style, Style] | None:
        if not any(map(is_hub_name, self._models)):
            return None
        pipeline = TextPipeline.read(pipeline_file(self._system.ini))
        lines = islice(read_table(self._table, self._reading.silent()), _STYLE_LINES)
        return styles_of(pipeline, (line.target for line in lines))

    def _checked_sentences(self) -> Iterator[Words]:
        """The sentences. Marks on markup would break it, unless the decoder takes it for words."""
        source, ini = self._source, self._system.ini
        for line, words in enumerate(read_sentences(source, self._reading.strict()), 1):
            refuse_separators([words], source, line)
            self._scorer.check(words, self._reading, source, line)
            if reads_xml(ini) and (sign := more_than_words(words, ini)):
                raise InputError(f"--context needs plain words, but this line {sign}", source, line)
            yield words

    def _write(self, work: ContextWork) -> tuple[dict[str, int], float]:
        """Write or resume the outputs. Returns the counts, and the lines written per second."""
        with open_shard_writer(work.outputs, self.fingerprint) as writer, torch_threads(1):
            counts = writer.counts
            started, earlier = time.monotonic(), counts.get("pairs", 0)
            numbered = enumerate(self._sentences(), 1)
            parts = chunks(islice(numbered, writer.done, None), SHARD_SENTENCES)
            shards = (Shard((part[0][0], part[-1][0] + 1), part) for part in parts)
            with progress("Scoring", "sentences", work.marks.sentences, writer.done) as bar:
                run_shards(work, shards, self._resources.executor(), writer, bar.update)
            refuse_foreign_text([self._scorer])
            if writer.done == work.marks.sentences:  # the ending counts as one more line
                writer.append((writer.done + 1, writer.done + 2), work.ending(counts))
        if not counts["pairs"]:
            log.warning("The text can use no line of the table. Is it tokenised and cased alike?")
        return counts, (counts["pairs"] - earlier) / (time.monotonic() - started)
