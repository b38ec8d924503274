"""Adding a column for each model to a phrase table, and to the ini that loads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from moses_bridge.core.errors import StrPath
from moses_bridge.core.scoring import warn_of_unknown_words
from moses_bridge.core.words import Words
from moses_bridge.formats.ini.ini_paths import ini_spelling
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import Factors
from moses_bridge.formats.table.phrase_table import open_table
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.formats.table.table_records import check_same_models, earlier_scoring, with_record
from moses_bridge.io.fingerprint import short_digest
from moses_bridge.io.streams import is_stream
from moses_bridge.scoring.ini_columns import declare_columns
from moses_bridge.scoring.line_merit import ScoredColumns
from moses_bridge.scoring.pruning import KeptLines, Pruning
from moses_bridge.scoring.reordering_cuts import ReorderingCut, plan_cuts
from moses_bridge.scoring.table_columns import ColumnWork, add_columns
from moses_bridge.sharding.shard_writer import open_shard_writer
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from phrase_scorer.compute.threads import one_torch_thread
from phrase_scorer.models.presets import DEFAULT_COLUMN_WEIGHT
from phrase_scorer.scorers.loader import ScorerOptions, ScorerRequest
from phrase_scorer.scorers.model_loading import fingerprint_with


@dataclass(frozen=True)
class TableSummary:
    output: Path
    models: tuple[Path, ...]
    """The model behind each new column, in order. An unknown-word count comes after these."""
    columns: int
    """Scores on each line of the output."""
    added_columns: int
    has_alignments: bool
    pairs: int
    pairs_per_second: float = 0.0
    unknown_rate: float = 0.0
    """The share of words, on both sides, that the first model does not know."""
    at_floor: int = 0
    pruned: tuple[KeptLines, ...] = ()
    """With `keep`, what is left of the phrase table, and then of each reordering table."""
    ini: Path | None = None
    marked: Path | None = None
    """With `context`, the text to give the decoder."""


class NewColumns(NamedTuple):
    """The options `--weight`, `--factor`, `--unknown-count` and `--keep`."""

    weight: float = DEFAULT_COLUMN_WEIGHT
    factors: Factors = Factors(0, 0)
    unknown_count: bool = False
    keep: float | None = None


_ONE_FOR_EACH_MODEL = NewColumns()


class ColumnJob:
    """Making the job checks its inputs, and `run` writes the table.

    With `sentences`, only the lines that they can use are kept. The models `to_train` follow
    `models`, and need not exist until the job's `fingerprint` is asked for or it is run.
    """

    def __init__(
        self,
        table: StrPath,
        output: StrPath,
        models: Sequence[Path],
        system: MosesIni | None,
        options: ScorerOptions,
        new: NewColumns = _ONE_FOR_EACH_MODEL,
        sentences: Sequence[Words] | None = None,
        to_train: Sequence[Path] = (),
    ) -> None:
        self._table, self._output, self._system = table, output, system
        self._options, self._new, self._sentences = options, new, sentences
        self._models, self._reading = (*models, *to_train), options.reading.strict()
        self._first, self._blocks = open_table(table, self._reading)
        self._columns = len(self._first.scores)
        self._added = len(self._models) + int(new.unknown_count)
        self._scorers = [ScorerRequest("model", "Neural0", path).load(options) for path in models]
        pipeline = TextPipeline.read(pipeline_file(system) if system else None)
        for scorer, path in zip(self._scorers, models, strict=True):
            pipeline.check_model(scorer.pipeline, path)
        self.ini = self._declared(system) if system else None
        self.cuts: list[ReorderingCut] = []
        if self.ini and new.keep:
            self.ini, self.cuts = plan_cuts(self.ini, output, self._reading)

    @cached_property
    def fingerprint(self) -> str | None:
        """Only a run with the same one is resumed. A stream cannot be, and gives None."""
        if is_stream(self._table) or is_stream(self._output):
            return None
        options, encoding = self._options, self._reading.encoding
        choices = [options.normalize, self._added, self._new.factors, encoding, self._sentences]
        if options.fast:
            choices.append("fast")
        return fingerprint_with(self._models, [self._table], choices)

    def run(self, lines: int | None = None) -> tuple[MosesIni | None, TableSummary]:
        """Write the table, and return the ini that loads it. `lines` is for the progress bar."""
        table, output, new, options = self._table, self._output, self._new, self._options
        trained = self._models[len(self._scorers) :]
        neural = self._scorers + [
            ScorerRequest("model", "Neural0", p).load(options) for p in trained
        ]
        scorers = [*neural, neural[0].unknown_counter("Unknown0")] if new.unknown_count else neural
        digest = short_digest([scorer.fingerprint for scorer in scorers], new.factors, new.keep)
        if self._system:
            check_same_models(self._system, table, digest)
        usable = None if self._sentences is None else SourceFilter(self._sentences)
        work = ColumnWork(
            str(table), self._first, self._reading, new.factors, usable, scorers, output
        )
        blocks, resources, identity = self._blocks, options.resources, self.fingerprint
        with one_torch_thread():
            if new.keep:
                inverse = [scorer.is_inverse for scorer in neural]
                meaning = ScoredColumns(self._columns, inverse, options.normalize)
                pruning = Pruning(new.keep, meaning, self.cuts)
                counts, pruned = pruning.add_columns(blocks, work, resources, identity, lines)
            else:
                with open_shard_writer([output], identity) as writer:
                    counts, pruned = add_columns(blocks, work, resources, writer, lines), []
        warn_of_unknown_words(neural)
        columns = self._columns + self._added
        ini = self.ini and with_record(self.ini, table, output, columns, digest, self._sentences)
        return ini, TableSummary(
            output=Path(output),
            models=self._models,
            columns=columns,
            added_columns=self._added,
            has_alignments=any(field.strip() for field in self._first.fields[3:4]),
            unknown_rate=neural[0].unknown_rate,
            pruned=tuple(pruned),
            **counts._asdict(),
        )

    def _declared(self, system: MosesIni) -> MosesIni:
        """The ini for the output. One that weighs the new columns already keeps its weights."""
        table, output = self._table, self._output
        if not self._new.keep and (earlier := earlier_scoring(system, table)):
            feature, record = earlier
            ini = system.with_feature(feature, {"path": ini_spelling(table)})
            return declare_columns(ini, table, output, record.scores, [])
        weights = [self._new.weight] * self._added
        return declare_columns(system, table, output, self._columns, weights)
