"""What the `tank` fixture gives a test, and what it adds to the report when that test fails."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Unpack

from towtank import api
from towtank.analysis.pods import PodResult
from towtank.api import Changes
from towtank.errors import InputError
from towtank.files.atomic import write_text
from towtank.parts import Part
from towtank.running.batch import start_workers
from towtank.running.run import Run
from towtank.running.session import PartialRunError, Speed
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario, detached
from towtank.searching import Case, SearchResult
from towtank.terminal import counted, printable

# How much a report shows: the last runs of a test, and for each the first findings and pods.
_RUNS, _FINDINGS, _STORIES = 2, 5, 2


@dataclass(frozen=True, repr=False)
class _WatchedRun(Run):
    """It notes which pods the test asks about, since their stories are the ones to tell."""

    asked: list[str] = field(default_factory=list)

    def pod(self, name: str) -> PodResult:
        found = super().pod(name)
        self.asked.append(name)
        return found


class Tank:
    """towtank's `run` and `search`, with the engine and the seeds that the test's mark or pytest's flags set."""

    def __init__(
        self,
        engine: Literal["virtual", "ray"],
        seed: int | None,
        speed: Speed,
        seeds: int | None,
        new_folder: Callable[[], Path],
        exits: ExitStack,
    ) -> None:
        self.engine, self.seed = engine, seed
        self._speed, self._seeds, self._new_folder, self._exits = speed, seeds, new_folder, exits
        self._runs: list[_WatchedRun] = []
        self._cases: list[Case] = []

    def run(self, *parts: Part, **changes: Unpack[Changes]) -> Run:
        __tracebackhide__ = True
        scenario = self._prepare(parts, changes)
        try:
            run = api.run(scenario, engine=self.engine, speed=self._speed)
        except PartialRunError as error:
            self._keep(error.run)
            raise
        return self._keep(run)

    def search(
        self, *parts: Part, seeds: int = 100, checks: Iterable[str] = (), **changes: Unpack[Changes]
    ) -> SearchResult:
        """Seeds always run on the virtual engine; if the test's engine is ray, as Ray tasks."""
        __tracebackhide__ = True
        scenario = self._prepare(parts, changes)
        workers = None if self.engine == "ray" else 0
        result = api.search(scenario, seeds=self._seeds or seeds, checks=checks, workers=workers)
        self._cases += result.cases.values()
        return result

    def account(self) -> str:
        """The seed, the findings, the pods' stories and the command that replays it all, for each recent run."""
        reports = [*map(self._about_run, self._runs), *map(self._about_case, self._cases)]
        return printable("\n\n".join("\n".join(lines) for lines in reports))

    def _prepare(self, parts: Iterable[Part], changes: Changes) -> Scenario:
        """Build the scenario, and start Ray if the test needs it."""
        if self.seed is not None:
            changes.setdefault("seed", self.seed)
        scenario = api.build(*parts, **changes)
        if self.engine == "ray":
            self._exits.enter_context(start_workers())
        return scenario

    def _keep(self, run: Run) -> Run:
        watched = _WatchedRun(**vars(run))
        self._runs = [*self._runs, watched][-_RUNS:]
        return watched

    def _about_run(self, run: _WatchedRun) -> Iterator[str]:
        found = counted(len(run.findings), "finding")
        yield f"{run.scenario.name}, seed {run.scenario.seed}, on {self.engine}: {found}"
        yield from (f"  {finding.check}: {finding.detail}" for finding in run.findings[:_FINDINGS])
        end = run.summary["modelSeconds"]
        slowest = sorted(run.pods, key=lambda name: -run.pods[name].scheduling_latency(end))[:1]
        suspects = [finding.pod for finding in run.findings if finding.pod in run.pods]
        for name in list(dict.fromkeys(run.asked[::-1] or suspects or slowest))[:_STORIES]:
            yield f"\n{run.story(name).rstrip()}"
        speed = self._speed if self._speed == "max" else f"{self._speed:g}"
        flags = f" --engine ray --speed {speed}" if self.engine == "ray" else ""
        yield from self._replay(run.scenario, "scenario", flags)

    def _about_case(self, case: Case) -> Iterator[str]:
        seeds = ", ".join(map(str, case.seeds[:_FINDINGS])) + (", ..." if len(case.seeds) > _FINDINGS else "")
        yield f"{case.check}, in {counted(len(case.seeds), 'seed')} ({seeds}). The smallest, seed {case.scenario.seed}:"
        yield f"  {case.finding.detail}"
        if case.finding.pod:
            run = api.run(case.scenario)
            if case.finding.pod in run.pods:
                yield f"\n{run.story(case.finding.pod).rstrip()}"
        yield from self._replay(case.scenario, case.check, "")

    def _replay(self, scenario: Scenario, name: str, flags: str) -> Iterator[str]:
        path = self._new_folder() / f"{name}.yaml"
        write_text(path, scenario.to_yaml())
        flags += " --trust-code" if scenario.needs_trust else ""
        yield f"\nReplay: towtank run {shlex.quote(str(path))}{flags}"
        try:
            plan(detached(scenario))
        except InputError as error:
            yield f"But first: {error}"
