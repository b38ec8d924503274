"""Looking inside the models, for the report."""

from pathlib import Path

from phrase_scorer.experiment.steps.stage_files import CHECKED, DATA, sentences_of
from phrase_scorer.models.storage import load_model, write_json
from phrase_scorer.report.attention_maps import attention_maps
from phrase_scorer.report.phrase_analysis import analyse
from phrase_scorer.report.table_survey import TableSurvey
from phrase_scorer.scorers.neural_scorer import load_scorer


def inspect_attention(folder: Path, model: Path, source: Path, device: str) -> None:
    write_json(folder / DATA, attention_maps(load_model(model, device), sentences_of(source)))


def inspect_phrases(folder: Path, model: Path, table: Path, seed: int, device: str) -> None:
    scorer = load_scorer(model, device=device)
    survey = TableSurvey.read(table, CHECKED, None, scorer.model.manifest.inverse, seed)
    write_json(folder / DATA, analyse(scorer, survey, seed))
