"""The steps that compute attention maps and phrase analyses for the report."""

from pathlib import Path

from moses_bridge.io.json_files import write_json
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import CHECKED, DATA, sentences_of
from phrase_scorer.models.storage import load_model
from phrase_scorer.report.analyses import analyse, attention_maps
from phrase_scorer.report.table_survey import TableSurvey


class InspectAttention(Step, frozen=True):
    model: Path
    source: Path

    def run(self, folder: Path, device: str) -> None:
        maps = attention_maps(load_model(self.model, device), sentences_of(self.source))
        write_json(folder / DATA, maps)


class InspectPhrases(Step, frozen=True):
    model: Path
    table: Path
    seed: int

    def run(self, folder: Path, device: str) -> None:
        model = load_model(self.model, device)
        survey = TableSurvey.read(self.table, CHECKED, None, model.is_inverse, self.seed)
        write_json(folder / DATA, analyse(model, survey, self.seed))
