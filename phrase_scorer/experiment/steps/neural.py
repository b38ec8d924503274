"""Translating with the networks, and scoring the table."""

from functools import partial
from pathlib import Path

from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.io.writing import write_lines
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    NBEST,
    TABLE,
    lists_of,
    sentences_of,
)
from phrase_scorer.tables.score_table import score_table
from phrase_scorer.translators.translate import translate

_LIMIT = CHECKED.max_words


class ScoreColumn(Step, frozen=True):
    """Score the table lines that the text can use, and the first, so the result is never empty."""

    table: Path
    models: list[Path]
    source: Path

    def run(self, folder: Path, device: str) -> None:
        text, first = folder / ".filter", next(read_table(self.table, CHECKED)).source
        write_lines(text, map(" ".join, [first, *sentences_of(self.source)]))
        score = partial(score_table, models=self.models, device=device, max_words=_LIMIT)
        score(self.table, folder / TABLE, filter_source=text)
        text.unlink()


class SearchBeams(Step, frozen=True):
    models: list[Path]
    source: Path
    beam: int

    def run(self, folder: Path, device: str) -> None:
        search = partial(translate, device=device, max_words=_LIMIT)
        search(self.models, self.source, folder / NBEST, beam=self.beam, nbest=self.beam)
        lists = lists_of(folder / NBEST, self.source)
        write_lines(folder / BEST, (" ".join(found[0].words) for found in lists))
