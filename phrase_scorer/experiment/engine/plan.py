"""Stages: units of work that are redone only when something they read has changed."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec

from moses_bridge.io.json_files import paths_in


class Step(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a stage does. Its fields are its inputs, and make up its fingerprint.

    Paths are hashed by content and other fields by value. A field at its default is left out.
    Stored experiments depend on field names, so never rename one, and give new ones a default.
    """

    def run(self, folder: Path, device: str) -> None:
        """Write the results into `folder`."""
        raise NotImplementedError

    def earlier_seconds(self, folder: Path) -> float:
        """How long an interrupted run has already worked in `folder`, if the step can tell."""
        return 0.0


class Stage(NamedTuple):
    name: str
    step: Step
    priority: float  # of the stages that are ready, the highest starts first


class Plan:
    """A graph of stages. A stage depends on another if its step holds an output of the other."""

    def __init__(self, folder_of: Callable[[str], Path]) -> None:
        self.stages: dict[str, Stage] = {}
        self._folder_of = folder_of
        self._producers: dict[Path, str] = {}

    def add(self, name: str, step: Step, priority: float = 0) -> str:
        self.stages[name] = Stage(name, step, priority)
        return name

    def output(self, stage: str, file: str = "") -> Path:
        """Where a stage writes `file`; without one, the stage's whole folder."""
        path = self._folder_of(stage) / file
        self._producers[path] = stage
        return path

    def record_file(self, stage: str) -> Path:
        return self._folder_of(stage).with_name(f"{stage}.json")

    def inputs(self) -> list[Path]:
        """The user's own files, which no stage writes."""
        paths = (path for stage in self.stages.values() for path in paths_in(stage.step))
        return [path for path in paths if path not in self._producers]

    def needs(self, stage: str) -> set[str]:
        paths = paths_in(self.stages[stage].step)
        return self.stages.keys() & map(self._producers.get, paths)

    def ancestry(self, stage: str) -> set[str]:
        """The stage and all that it needs, directly or not."""
        return {stage}.union(*map(self.ancestry, self.needs(stage)))
