"""Runs a scenario on an engine, and writes what happened however the run ends."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from towtank.analysis.results import REPORT
from towtank.clusters.fleet.engine import Engine, VirtualEngine
from towtank.clusters.fleet.log import Record
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.scope import ComponentError
from towtank.errors import InputError, RunError, WriteError
from towtank.running.folder import ResultFolder
from towtank.running.recorder import Bare, Recorder
from towtank.running.run import Run
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario

EngineName = Literal["virtual", "ray", "real"]
# The most model seconds for each wall second. Up to 1 is the wall clock; above that the actors advance together.
Speed = float | Literal["max"]


@dataclass(frozen=True)
class RayOptions:
    speed: Speed = 1.0
    # An existing Ray cluster to join. Without one, a local Ray is started on loopback.
    address: str | None = None
    # Actors for the target clusters. On the wall clock their schedulers get as many, and it follows the cores.
    shards: int | None = None

    def speed_limit(self) -> float:
        """The speed, for a fleet that clients outside the model must keep up with."""
        if self.speed == "max":
            raise InputError("--speed max: a served fleet needs a limit, or its clients are left behind; give a number")
        return self.speed


class Session:
    """One run: `start` it, `step` until it is `over`, and always `close` it."""

    def __init__(
        self,
        plan: Plan,
        engine: EngineName = "virtual",
        *,
        ray: RayOptions | None = None,
        out: Path | None = None,
        keep_records: bool = False,
        open_ended: bool = False,
        compress: bool | None = None,
        bare: Bare | None = None,
    ) -> None:
        self.plan, self.engine_name, self.ray = plan, engine, ray or RayOptions()
        self.recorder = Recorder(plan, open_ended=open_ended, bare=bare)
        self.engine: Engine | None = None
        self._began = time.monotonic()
        self._out = out
        self._folder = None if out is None else ResultFolder(out, plan.scenario, engine, compress=compress)
        self._report = None
        if out is not None:
            # Imported here to keep start-up fast: only a run that leaves a folder needs the report.
            from towtank.report.run import RunReport

            self._report = RunReport(plan, self.recorder.attribution, self.recorder.jobs)
            for observer in self._report.observers:
                self.recorder.observers.add(observer)
        self._kept: list[Record] | None = [] if keep_records else None

    @property
    def now(self) -> float:
        """The model time up to which the log is complete."""
        return 0.0 if self.engine is None else max(0.0, self.engine.now)

    @property
    def over(self) -> bool:
        return self.engine is not None and self.engine.now >= self.recorder.end

    def start(self) -> None:
        fleet = self.recorder.fleet
        if self.engine_name == "virtual":
            self.engine = VirtualEngine(fleet, in_batches=True)
            return
        # Ray takes a second to import, so only its users pay for it.
        from towtank.actors.engine import RayEngine
        from towtank.actors.lockstep.engine import LockstepEngine
        from towtank.actors.lockstep.slowing import SlowingEngine

        if self.ray.speed == "max":
            self.engine = LockstepEngine(fleet, self.ray.address, self.ray.shards)
        else:
            engine = SlowingEngine if self.ray.speed > 1 else RayEngine
            self.engine = engine(fleet, self.ray.speed, self.ray.address, self.ray.shards)

    def step(self) -> None:
        assert self.engine is not None
        self._take(self.engine.advance(self.recorder.end))

    def close(self, problem: str | None = None) -> Run:
        """Stop the fleet and write the results. With a `problem`, they are marked as partial."""
        with self._folder or nullcontext():
            return self._finish(problem)

    def scenario_as_run(self, end: float) -> Scenario:
        """What the folder's `scenario.yaml` holds in the end. A run that takes commands adds them to it."""
        return self.plan.scenario

    def _finish(self, problem: str | None) -> Run:
        end = self.now
        try:
            if self.engine is not None:
                self._take(self.engine.finish())
            if self._folder is not None:
                self._folder.close_log()
        except WriteError as error:
            problem = problem or str(error)
        findings = self.recorder.findings(end)
        summary = self.recorder.summary(self.engine_name, end, time.monotonic() - self._began, findings)
        if problem is not None:
            summary |= {"partial": True, "problem": problem}
        if self.engine is not None and (live := self.engine.live()) is not None:
            summary["live"] = live
        rows = self.recorder.pods.rows
        try:
            self._write_results(summary, end)
        except WriteError as error:
            raise WriteError(f"{problem}; then: {error}" if problem else str(error)) from None
        return Run(self.plan.scenario, summary, rows, findings, self._out, self._kept or [], self.recorder.jobs.rows)

    def _write_results(self, summary: dict[str, Any], end: float) -> None:
        if self._folder is None or self._report is None:
            return
        summary["logRecords"] = self._folder.records
        if (scenario := self.scenario_as_run(end)) is not self.plan.scenario:
            self._folder.write_scenario(scenario)
        self._folder.complete(self.recorder.pods.rows.values(), summary, self.recorder.jobs.rows.values())
        self._report.write(self._folder.path / REPORT, summary, end)

    def _take(self, records: list[Record]) -> None:
        try:
            if self._kept is not None:
                self._kept += records
            self.recorder.take(records)
        finally:
            # The log gets the records even if a user's check fails on them, and the figures even if the disk is full.
            if self._folder is not None:
                self._folder.append(records)


class PartialRunError(RunError):
    def __init__(self, problem: str, run: Run) -> None:
        super().__init__(problem + (f"; the results so far are in {run.folder}, marked partial" if run.folder else ""))
        self.run = run


@contextmanager
def rare_collections() -> Iterator[None]:
    """A run makes next to no cycles, and Python's usual search for them can take a quarter of its time."""
    before = gc.get_threshold()
    if before[0]:
        gc.set_threshold(max(before[0], 50_000), 10, 20)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@rare_collections()
def complete(session: Session, after_step: Callable[[Session], object] | None = None) -> Run:
    """Run to the end. Raises PartialRunError if a part of the fleet fails, or `after_step` raises RunError."""
    try:
        session.start()
        while not session.over:
            session.step()
            if after_step is not None:
                after_step(session)
    except (ComponentError, EngineError, RunError) as error:
        raise PartialRunError(str(error), session.close(str(error))) from error
    except BaseException as error:
        session.close("interrupted" if isinstance(error, KeyboardInterrupt) else repr(error))
        raise
    run = session.close()
    # The disk may fill up with the very last records.
    if run.summary["partial"]:
        raise PartialRunError(run.summary["problem"], run)
    return run
