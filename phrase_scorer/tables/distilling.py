"""`phrase-score --distill`: a teacher translates source text, and the system learns from that."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from moses_bridge.core.errors import StrPath
from moses_bridge.core.parallel import thread_count
from moses_bridge.core.words import Words
from moses_bridge.distilling.distilled_system import DistilledSystem
from moses_bridge.distilling.merged_tables import NEW_COLUMNS
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.formats.table.table_records import with_record
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.indexing import is_index
from moses_bridge.sharding.shard_writer import ShardWriter, shard_folder
from moses_bridge.text.text_pipeline import TextPipeline, pipeline_file
from phrase_scorer.columns.model_columns import TableSummary
from phrase_scorer.experiment.manifest import STAGES
from phrase_scorer.experiment.steps.stage_files import SOURCE, sentences_of
from phrase_scorer.experiment.texts import DEV
from phrase_scorer.pretrained.copies import find_pretrained, styles_of
from phrase_scorer.pretrained.naming import is_hub_name
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.shipping.loading import find_spec, is_experiment
from phrase_scorer.translators.teacher import Teacher, TeacherText, tokenised_set

if TYPE_CHECKING:
    from phrase_scorer.pretrained.natural_text import Style

_SIDES = ("sources", "targets")
_STYLE_LINES = 200_000


class DistillingJob:
    """Making the job checks its inputs, and `run` writes the `outputs`."""

    def __init__(
        self,
        table: StrPath,
        output: Path,
        system: MosesIni,
        models: Sequence[Path],
        text: TeacherText,
        left_out: TeacherText,
        weight: float,
        options: ScorerOptions,
        seed: int,
    ) -> None:
        self._table, self._output, self._models, self._text = table, output, models, text
        self._resources, self._reading, self._seed = options.resources, options.reading, seed
        anywhere = [name if is_hub_name(name) else name.absolute() for name in models]  # for Dask
        spec, file = find_spec(anywhere, None, self._reading.encoding), pipeline_file(system)
        file = file and file.absolute()
        self._system = DistilledSystem(table, system, output, weight, self._reading)
        self.outputs, self.ini = self._system.outputs, self._system.ini()
        pipeline = TextPipeline.read(file)
        text.check(pipeline, self._system.table.source_words)
        cells = (cell for line in left_out.lines() for cell in {line, *line.split("\t")})
        known = tokenised_set(cells, pipeline).union(_held_out(models[0]))
        styles, encoding = self._styles(pipeline), self._reading.output_encoding
        self._teacher = Teacher(spec, file, known, encoding, self._resources.device, styles)
        self.teacher_files = [
            *(file for file in spec.files() if file.is_file() and not is_index(file)),
            *(
                file
                for name in filter(is_hub_name, models)
                for file in find_pretrained(name)[0].files
            ),
        ]
        if not self._resources.on_dask:
            self._teacher.translator.translate([])

    @cached_property
    def fingerprint(self) -> str:
        teacher = self._teacher
        files = [*self._system.inputs, *self._text.paths, *self.teacher_files]
        names = [str(name) for name in self._models if is_hub_name(name)]
        choices = [names, sorted(teacher.left_out), self._reading.encoding, self._seed]
        return fingerprint([*files, *filter(None, [teacher.pipeline])], [choices, self.ini.lines])

    def run(self) -> tuple[MosesIni, TableSummary]:
        system, output = self._system, self._output
        with shard_folder(output, _SIDES, self.fingerprint) as work:
            writer = ShardWriter(
                work, lambda parts: work.append(dict(zip(_SIDES, parts, strict=True)))
            )
            self._teacher.translate(self._text, self._resources, writer)
            texts = [work.path / side for side in _SIDES]
            ini = system.write(work, texts, self._seed, thread_count(self._resources.threads))
        columns = len(system.table.usual_scores) + NEW_COLUMNS
        ini = with_record(ini, self._table, output, columns, self.fingerprint[:16], None)
        return ini, TableSummary(
            output=output,
            models=tuple(self._models),
            columns=columns,
            added_columns=NEW_COLUMNS,
            has_alignments=system.table.fields > 3,
            pairs=system.table.lines,
        )

    def _styles(self, pipeline: TextPipeline) -> "tuple[Style, Style] | None":
        """A pretrained model imitates the table's targets, unless a copy has a style of its own."""
        if not any(map(is_hub_name, self._models)):
            return None
        entries = islice(read_table(self._table, self._reading.silent()), _STYLE_LINES)
        return styles_of(pipeline, (entry.target for entry in entries))


def _held_out(model: Path) -> Iterator[Words]:
    """The dev and test sources of an experiment that is the teacher."""
    if is_experiment(model):
        for text in (model / STAGES / f"text.{DEV}", *model.glob(f"{STAGES}/text.test-*/")):
            yield from sentences_of(text / SOURCE)
