"""Running stages side by side, each as soon as those that it needs have ended."""

import logging
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter
from pathlib import Path

from loky import BrokenProcessPool, ProcessPoolExecutor

from moses_bridge.core.errors import RunError
from moses_bridge.io.fingerprint import fingerprint
from phrase_scorer.experiment.engine import worker
from phrase_scorer.experiment.engine.stage import (
    Output,
    Record,
    Stage,
    is_done,
    map_files,
    prepare,
    visible_files,
)

log = logging.getLogger(__name__)

STAGES = "stages"


class Runner:
    """Runs `stages` in the folder `experiment`, one thread each, so `workers` changes no result.

    With `scratch` they write there instead, and whatever else they need must have ended before.
    """

    def __init__(
        self, stages: Sequence[Stage], experiment: Path, workers: int, scratch: Path | None = None
    ) -> None:
        self._stages = {stage.name: stage for stage in stages}
        self._experiment = experiment.resolve()
        self._root = scratch or self._experiment / STAGES
        self._workers = workers
        self._digests: dict[Path, str] = {}
        self._order = TopologicalSorter({s.name: s.needs & self._stages.keys() for s in stages})
        self._ended = 0

    def path(self, file: Output | Path) -> Path:
        if isinstance(file, Path):
            return file
        root = self._root if file.stage in self._stages else self._experiment / STAGES
        return root / file.stage / file.file

    def run(self, before: Callable[[Stage], None] = lambda stage: None) -> None:
        """`before` is called with each stage that is not up to date, before its files change."""
        # loky replaces a worker that has grown, which is welcome after training.
        warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
        pool = ProcessPoolExecutor(
            self._workers,
            initializer=worker.start,
            initargs=(self._experiment, os.getpid()),
            env={f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
        )
        running: dict[Future[worker.Finished], tuple[Stage, str]] = {}
        waiting: list[tuple[Stage, str]] = []
        self._order.prepare()
        try:
            while True:
                waiting = sorted([*waiting, *self._outdated()], key=lambda job: -job[0].priority)
                while waiting and len(running) < self._workers:
                    job = waiting.pop(0)
                    before(job[0])
                    running[self._submit(pool, *job)] = job
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._finish(future, *running.pop(future))
        finally:
            pool.shutdown(kill_workers=bool(running))

    def _outdated(self) -> list[tuple[Stage, str]]:
        """The stages that can start now and have work to do, each with its fingerprint."""
        found = []
        while ready := self._order.get_ready():
            for stage in map(self._stages.__getitem__, ready):
                key = fingerprint([], map_files(stage.arguments, self._digest))
                if is_done(self.path(stage.folder), key):
                    self._end(stage)
                else:
                    found.append((stage, key))
        return found

    def _digest(self, file: Output | Path) -> str:
        path = self.path(file)
        if path not in self._digests:
            files = visible_files(path)
            self._digests[path] = fingerprint(files, [f.relative_to(path).parts for f in files])
        return self._digests[path]

    def _submit(self, pool: ProcessPoolExecutor, stage: Stage, key: str) -> Future[worker.Finished]:
        prepare(self.path(stage.folder), key)
        log.info(f"Starting {stage.name}")
        arguments = {**map_files(stage.arguments, self.path), **stage.runtime}
        return pool.submit(worker.run, stage.function, self.path(stage.folder), arguments)

    def _finish(self, future: Future[worker.Finished], stage: Stage, key: str) -> None:
        try:
            seconds, messages = future.result()
        except BrokenProcessPool as error:
            said = " ".join(str(error.__cause__ or error).split())[-300:]
            cure = "If memory ran out, lower --threads. The same command goes on from here."
            raise RunError(f"a worker died at or beside {stage.name} ({said}). {cure}") from None
        folder = self.path(stage.folder)
        files = [file.relative_to(folder).as_posix() for file in visible_files(folder)]
        Record(key, files, seconds).write(folder)
        self._end(stage)
        for message in messages:
            is_repeat = message.startswith(str(self._root)) and "hold bytes that" in message
            if not is_repeat:  # of what was said about the input that the file was made from
                log.warning(message)
        log.info(f"Finished {stage.name} in {seconds:,.0f} s ({self._ended}/{len(self._stages)})")

    def _end(self, stage: Stage) -> None:
        self._order.done(stage.name)
        self._ended += 1
