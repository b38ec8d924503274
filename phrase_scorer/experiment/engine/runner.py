"""Running stages in parallel, each as soon as the stages that it depends on have finished."""

import logging
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter
from itertools import filterfalse
from multiprocessing import Pipe
from pathlib import Path

import msgspec
from loky import BrokenProcessPool, ProcessPoolExecutor

from moses_bridge.core.errors import RunError
from moses_bridge.core.parallel import thread_count
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.indexing import is_index
from moses_bridge.io.progress import progress
from moses_bridge.io.work_folder import WorkFolder, visible_files
from moses_bridge.sharding.placement import Resources
from phrase_scorer.experiment.engine import worker
from phrase_scorer.experiment.engine.plan import Plan, Stage, Step

log = logging.getLogger(__name__)

_TICK = 1.0  # seconds between redraws of the progress bar


def stage_key(step: Step, digests: dict[Path, str]) -> str:
    """The fingerprint of a step's settings and files. `digests` keeps those of the files."""

    def digest(path: Path) -> str:
        if path not in digests:
            files = list(filterfalse(is_index, visible_files(path)))
            digests[path] = fingerprint(files, [f.relative_to(path).parts for f in files])
        return digests[path]

    return fingerprint([], msgspec.to_builtins(step, enc_hook=digest))


class Runner:
    """Runs the stages `names` on one core each, so the number of threads changes no result."""

    def __init__(
        self, plan: Plan, names: Collection[str], folder: Path, resources: Resources
    ) -> None:
        self._plan = plan
        self._folder = folder.resolve()
        self._resources = resources
        self._order = TopologicalSorter({name: plan.needs(name) for name in names})
        self._digests: dict[Path, str] = {}
        self._bar = progress("Experiment", "stages", len(names), is_even=False)

    def run(self, before: Callable[[str], None] = lambda name: None) -> None:
        """`before` is called with each stage that is not up to date, before its files change."""
        # loky warns when it replaces a worker whose memory has grown, which training causes.
        warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
        workers, device = thread_count(self._resources.threads), self._resources.device
        watched, lifeline = Pipe(duplex=False)
        pool = ProcessPoolExecutor(
            workers,
            initializer=worker.start,
            initargs=(self._folder, watched),
            env={f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
        )
        running: dict[Future[worker.Finished], tuple[Stage, WorkFolder]] = {}
        waiting: list[tuple[Stage, WorkFolder]] = []
        self._order.prepare()
        try:
            while True:
                waiting = sorted([*waiting, *self._outdated()], key=lambda job: -job[0].priority)
                while waiting and len(running) < workers:
                    stage, work = waiting.pop(0)
                    before(stage.name)
                    work.begin()
                    running[pool.submit(worker.run, stage.step, work.path, device)] = stage, work
                if not running:
                    return
                names = (stage.name for stage, _ in running.values())
                self._bar.set_postfix_str(", ".join(names), refresh=False)
                self._bar.update(0)
                for future in wait(running, _TICK, FIRST_COMPLETED).done:
                    self._finish(future, *running.pop(future))
        finally:
            self._bar.close()
            pool.shutdown(kill_workers=bool(running))
            watched.close()
            lifeline.close()

    def _outdated(self) -> Iterator[tuple[Stage, WorkFolder]]:
        """The stages that can start now and have work to do."""
        while ready := self._order.get_ready():
            for name in ready:
                stage, record = self._plan.stages[name], self._plan.record_file(name)
                key = stage_key(stage.step, self._digests)
                work = WorkFolder(self._plan.output(name), key, record_file=record)
                if work.has_finished():
                    self._end(stage)
                else:
                    yield stage, work

    def _finish(self, future: Future[worker.Finished], stage: Stage, work: WorkFolder) -> None:
        try:
            seconds, messages = future.result()
        except BrokenProcessPool as error:
            said = " ".join(str(error.__cause__ or error).split())[-300:]
            cure = "If memory ran out, lower --threads. The same command goes on from here."
            raise RunError(f"a worker died at or beside {stage.name} ({said}). {cure}") from None
        work.finish(filterfalse(is_index, visible_files(work.path)), seconds)
        self._end(stage)
        for level, message in messages:
            # Undecodable bytes were already reported for the user's file, so not for each copy.
            if not (message.startswith(str(work.path.parent)) and "hold bytes that" in message):
                log.log(level, message)

    def _end(self, stage: Stage) -> None:
        self._order.done(stage.name)
        self._bar.update()
