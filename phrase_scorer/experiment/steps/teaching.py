"""The steps behind `smt+distilled`: a network translates further text, and the system learns it."""

from pathlib import Path

from moses_bridge.distilling.distilled_system import DistilledSystem
from moses_bridge.evaluation.metrics import ERROR_RATES
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import keyed_work_folder, locked_until_done
from moses_bridge.sharding.placement import Resources
from moses_bridge.sharding.shard_writer import open_shard_writer
from moses_bridge.text.parallel_corpus import ParallelCorpus
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.columns import write_ini
from phrase_scorer.experiment.steps.phrase_based import first_table, read_system
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    SOURCE,
    TABLE,
    TARGET,
    read_data,
    sentences_of,
)
from phrase_scorer.translators.system_spec import SystemSpec
from phrase_scorer.translators.teacher import Teacher, TeacherText

_RESUMED = "stage"  # a stage's folder is emptied when its inputs change, so one fingerprint serves


class Teach(Step, frozen=True):
    """The teacher is the network or ensemble that has the best dev score in `choice`."""

    teachers: dict[str, SystemSpec]
    choice: Path
    metric: str
    texts: list[Path]
    pipeline: Path | None
    held_out: list[Path]
    encoding: str
    max_words: int

    @property
    def _text(self) -> TeacherText:
        return TeacherText(self.texts, ReadOptions(self.encoding, self.max_words))

    def check(self, corpus: ParallelCorpus) -> None:
        self._text.check(corpus.pipeline, set(corpus.pairs.sources.words))

    def run(self, folder: Path, device: str) -> None:
        scores = read_data(self.choice)[f"dev_{self.metric}"]
        best = (min if self.metric in ERROR_RATES else max)(self.teachers, key=scores.__getitem__)
        left_out = frozenset(words for path in self.held_out for words in sentences_of(path))
        teacher = Teacher(self.teachers[best], self.pipeline, left_out, "utf-8", device)
        with open_shard_writer([folder / SOURCE, folder / TARGET], _RESUMED) as writer:
            teacher.translate(self._text, Resources(1, device), writer)


class Distill(Step, frozen=True):
    system: Path
    table: Path | None  # the text of an adopted system's binarised table
    text: Path  # the folder of `Teach`
    seed: int

    def run(self, folder: Path, device: str) -> None:
        ini = read_system(self.system)
        system = DistilledSystem(self.table or first_table(ini), ini, folder / TABLE, 0.0, CHECKED)
        with locked_until_done(folder / ".pieces", folder) as root:
            work = keyed_work_folder(root, "", _RESUMED)
            ini = system.write(work, [self.text / SOURCE, self.text / TARGET], self.seed, threads=1)
        write_ini(ini, folder)
