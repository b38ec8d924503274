"""What a run may replace in an experiment's folder without `--overwrite`.

It may add stages, and redo those that follow from the models. It may not replace a text that has
been used, a trained model, or a file that somebody has changed in a finished experiment.
"""

import filecmp
import tempfile
from collections.abc import Sequence
from pathlib import Path

from moses_bridge.io.indexing import is_index
from moses_bridge.io.progress import without_warnings
from moses_bridge.io.replacing import changed_result, check_finished_work, refusal
from moses_bridge.io.work_folder import read_record, visible_files
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.engine.runner import stage_key
from phrase_scorer.experiment.system_specs import CORPUS, SYSTEM


class EarlierWork:
    """In an experiment that has not finished, a changed file counts as damage, and is redone."""

    def __init__(self, plan: Plan, is_finished: bool) -> None:
        self._plan, self._is_finished = plan, is_finished

    def check(self) -> None:
        """Refuse all that can be known before any stage runs."""
        plan = self._plan
        stages = list(filter(self._has_files, plan.stages))
        for stage in stages if self._is_finished else ():
            record = read_record(file := plan.record_file(stage))
            if not record and file.exists():
                raise refusal(file, "this file was changed or damaged after it was finished")
            check_finished_work(plan.output(stage), record)
        read = {need for s in stages if not s.startswith("text.") for need in plan.needs(s)}
        self._check_texts([s for s in stages if s in read and s.startswith("text.")])
        for stage in filter(_is_trained, stages):
            if all(map(self._is_whole, plan.needs(stage))):
                self._check_model(stage)

    def has_all_models(self) -> bool:
        """Whether every text and model is there, and made of today's inputs."""
        stages = (s for s in self._plan.stages if is_text(s) or _is_trained(s))
        return all(self._is_whole(s) and not self._is_of_other_inputs(s) for s in stages)

    def check_stage(self, stage: str) -> None:
        """Refuse to start a stage if that deletes a trained model, or a file that it never made."""
        if not self._has_files(stage):
            return
        if _is_trained(stage):
            self._check_model(stage)
        folder, record = self._plan.output(stage), read_record(self._plan.record_file(stage))
        if record and record.files is not None:
            for file in visible_files(folder):
                if file.relative_to(folder).as_posix() not in record.files and not is_index(file):
                    raise refusal(file, "redoing its stage would delete this added file")

    def _check_model(self, stage: str) -> None:
        if self._is_of_other_inputs(stage):
            cause = "this was trained on other data or with other settings"
            raise refusal(self._plan.output(stage), cause)

    def _check_texts(self, stages: Sequence[str]) -> None:
        """Prepare changed texts aside, since a new test set often leaves the others as they are."""
        plan = self._plan
        if not stages:
            return
        with tempfile.TemporaryDirectory() as scratch, without_warnings():
            is_new_corpus = CORPUS in plan.stages and (
                not self._is_whole(CORPUS) or self._is_of_other_inputs(CORPUS)
            )
            if is_new_corpus:
                plan.stages[CORPUS].step.run(Path(scratch), "cpu")
            for stage in stages:
                new = Path(scratch, stage.removeprefix("text."))
                if not is_new_corpus and self._is_of_other_inputs(stage):
                    new.mkdir()
                    plan.stages[stage].step.run(new, "cpu")
                if new.exists() and self._is_whole(stage) and _differ(plan.output(stage), new):
                    cause = f"this experiment was made from other data: its {stage} would change"
                    raise refusal(plan.output(stage).parent.parent, cause)

    def _has_files(self, stage: str) -> bool:
        folder = self._plan.output(stage)
        return folder.is_dir() and bool(visible_files(folder))

    def _is_whole(self, stage: str) -> bool:
        folder, record = self._plan.output(stage), read_record(self._plan.record_file(stage))
        if not record or record.files is None or changed_result(folder, record):
            return False
        return all((folder / name).is_file() for name in record.files)

    def _is_of_other_inputs(self, stage: str) -> bool:
        record = read_record(self._plan.record_file(stage))
        return bool(record and record.fingerprint != stage_key(self._plan.stages[stage].step, {}))


def is_text(stage: str) -> bool:
    return stage == CORPUS or stage.startswith("text.")


def _is_trained(stage: str) -> bool:
    return stage == SYSTEM or stage.startswith("model.")


def _differ(old: Path, new: Path) -> bool:
    names = [file.name for file in visible_files(new)]
    return filecmp.cmpfiles(old, new, names, shallow=False)[0] != names
