"""The steps that add neural columns to the table for one text, and write an ini that loads it."""

import os
from pathlib import Path

from moses_bridge.formats.ini.ini_paths import find_file, named_files, with_path
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.sharding.placement import Resources
from phrase_scorer.columns.model_columns import ColumnJob, NewColumns
from phrase_scorer.columns.score_context import ContextJob
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.phrase_based import read_system
from phrase_scorer.experiment.steps.stage_files import CHECKED, INI, SOURCE, TABLE, sentences_of
from phrase_scorer.scorers.loader import ScorerOptions


class ScoreColumn(Step, frozen=True):
    """Score the table lines that the text can use, and the first, so the result is never empty."""

    system: Path
    table: Path
    models: list[Path]
    source: Path

    def run(self, folder: Path, device: str) -> None:
        sentences = [next(read_table(self.table, CHECKED)).source, *sentences_of(self.source)]
        ini, options = read_system(self.system), ScorerOptions(Resources(1, device), CHECKED)
        columns = NewColumns(weight=0.0)
        job = ColumnJob(self.table, folder / TABLE, self.models, ini, options, columns, sentences)
        write_ini(job.run()[0] or ini, folder)


class ScoreContext(Step, frozen=True):
    """Write the text's own tables, and as `SOURCE` its marked words."""

    system: Path
    table: Path
    models: list[Path]
    source: Path

    def run(self, folder: Path, device: str) -> None:
        ini, options = read_system(self.system), ScorerOptions(Resources(1, device), CHECKED)
        text = self.source, folder / SOURCE
        job = ContextJob(self.table, folder / TABLE, self.models, ini, options, *text, weight=0.0)
        write_ini(job.run()[0], folder)


def write_ini(ini: MosesIni, folder: Path) -> None:
    """Paths within the experiment count from the ini, so that the experiment can be moved."""
    for named in list(named_files(ini)):
        if (file := find_file(ini, named.path, named.line)).is_relative_to(folder.parent):
            ini = with_path(ini, named, os.path.relpath(file, folder))
    ini.write(folder / INI)
