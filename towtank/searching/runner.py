"""Runs the seeds, here or as Ray tasks, and then shrinks one case for each check."""

import bisect
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from towtank.analysis.analyzer import Analyzer
from towtank.analysis.causes.kinds import untried
from towtank.analysis.checks import Finding
from towtank.analysis.registry import CHECKS
from towtank.errors import InputError, suggest
from towtank.manifests.fields import FieldError
from towtank.running.batch import start_workers
from towtank.running.session import Session, complete
from towtank.scenario.extending import Use
from towtank.scenario.fleet import plan
from towtank.scenario.model import Remedy, Scenario
from towtank.searching.checks import CRASH, StuckPod, added_checks, findings_of
from towtank.searching.result import Case, SearchFolder, SearchResult
from towtank.searching.shrink import smallest
from towtank.searching.vary import Baseline, PodTiming, variant

# A seed, the number of events in its scenario, and the first finding of each check.
Outcome = tuple[int, int, dict[str, Finding]]

MAX_SEEDS = 10_000_000
# A task of this many pods times targets takes about a second, which outweighs Ray's overhead and is cheap to retry.
_TASK_SIZE, _SEEDS_PER_TASK = 400, 20
# How many of a check's seeds, those with the fewest events, shrinking may start from.
_MAX_STARTS = 5


def search(
    scenario: Scenario,
    seeds: int = 100,
    *,
    checks: Iterable[str] = (),
    shrink: bool = True,
    out: Path | None = None,
    workers: int | None = 0,
    ray_address: str | None = None,
    progress: Callable[[SearchResult], object] | None = None,
) -> SearchResult:
    """Try `seeds` seeds, from the scenario's own on. The result does not depend on where they run.

    Only the findings of `checks` count, if any are given; a crash always does. `workers` and `ray_address` are
    those of `start_workers`. `progress` is called whenever the result has grown. Raises InputError, or RunError if
    the scenario fails even as written.
    """
    if not 1 <= seeds <= MAX_SEEDS or scenario.seed + seeds > 2**63:
        raise InputError(f"--seeds: should be from 1 to {MAX_SEEDS:,}, and keep the last seed below 2^63")
    baseline = run_baseline(scenario)
    wanted = _wanted(baseline, list(checks))
    result = SearchResult(scenario, range(scenario.seed, scenario.seed + seeds), folder=out)

    def report() -> None:
        if folder is not None:
            folder.save(result)
        if progress is not None:
            progress(result)

    with ExitStack() as stack:
        folder = None if out is None else stack.enter_context(SearchFolder(out))
        if progress is not None:
            progress(result)
        pool = stack.enter_context(start_workers(ray_address, workers))
        # The first save deletes an earlier search in the folder, so it waits until Ray has been reached.
        report()
        starts: dict[str, list[tuple[int, int]]] = {}
        batches = _batches(baseline, result.seeds)
        for _, outcomes in stack.enter_context(closing(pool.map(partial(_run_seeds, baseline), batches))):
            for seed, events, findings in outcomes:
                for check in findings.keys() & wanted if wanted else findings:
                    _add_finding(result, baseline, seed, findings[check])
                    starts[check] = sorted([*starts.get(check, ()), (events, seed)])[:_MAX_STARTS]
            result.done += len(outcomes)
            report()

        cases = list(result.cases.values()) if shrink else []
        jobs = [(case.check, [seed for _, seed in starts[case.check]]) for case in cases]
        for index, small in stack.enter_context(closing(pool.map(partial(_shrink, baseline), jobs))):
            if small is not None:
                cases[index].scenario, cases[index].finding = small
                cases[index].shrunk = True
            report()
        result.complete = True
        report()
    return result


def run_baseline(scenario: Scenario) -> Baseline:
    """Run the scenario as written, to learn when its pods are being scheduled."""
    # The seed is fixed, so that the scenario made from each seed does not depend on a search's first seed.
    planned = plan(scenario.changed(seed=1))
    try:
        for index, name in enumerate(scenario.search.clusters if scenario.search else ()):
            planned.layout.clusters_of(name, ["search", "clusters", index])
    except FieldError as problem:
        raise scenario.located(problem) from None
    rows = complete(Session(planned)).pods.values()
    timings = [
        PodTiming(row.name, row.created, (row.scheduled or row.created) - row.created, row.cluster) for row in rows
    ]
    uses = [Use(use=each) for each in added_checks(all_scheduled=not any(row.waiting for row in rows))]
    added = [use for use in uses if use not in scenario.checks]
    return Baseline(scenario.model_copy(update={"checks": [*scenario.checks, *added]}), tuple(timings))


def _wanted(baseline: Baseline, asked: list[str]) -> set[str]:
    """The names of the checks whose findings count. An empty set means all of them."""
    built = Analyzer().add_checks(plan(baseline.scenario))
    known = list(dict.fromkeys([*(check.name for check in built), StuckPod.name, CRASH]))
    names = asked or baseline.budget.checks
    for index, name in enumerate(names):
        if name not in known:
            problem = f"{name!r} is not a check; {suggest(name, known)}"
            if asked:
                raise InputError(f"--check: {problem}")
            raise baseline.scenario.located(FieldError(["search", "checks", index], problem))
    return {*names, CRASH} if names else set()


def _batches(baseline: Baseline, seeds: range) -> list[range]:
    weight = max(1, len(baseline.timings) * plan(baseline.scenario).targets)
    size = max(1, min(_SEEDS_PER_TASK, _TASK_SIZE // weight))
    return [seeds[first : first + size] for first in range(0, len(seeds), size)]


def _run_seeds(baseline: Baseline, seeds: range) -> list[Outcome]:
    scenarios = [variant(baseline, seed) for seed in seeds]
    return [(scenario.seed, len(scenario.events), findings_of(scenario)) for scenario in scenarios]


def _add_finding(result: SearchResult, baseline: Baseline, seed: int, finding: Finding) -> None:
    if (case := result.cases.get(finding.check)) is None:
        case = Case(finding.check, [], baseline.scenario, finding)
        result.cases = dict(sorted([*result.cases.items(), (case.check, case)]))
    bisect.insort(case.seeds, seed)
    if case.seeds[0] == seed:
        case.scenario, case.finding = _labelled(variant(baseline, seed), finding), finding


def _shrink(baseline: Baseline, job: tuple[str, list[int]]) -> tuple[Scenario, Finding] | None:
    check, seeds = job
    if (small := smallest([variant(baseline, seed) for seed in seeds], check)) is None:
        return None
    scenario, finding = small
    return _with_remedy(_labelled(scenario, finding), check), finding


def _labelled(scenario: Scenario, finding: Finding) -> Scenario:
    return scenario.model_copy(update={"name": finding.check, "description": finding.detail})


def _with_remedy(scenario: Scenario, check: str) -> Scenario:
    """Add the switches that usually fix this finding as the scenario's remedy, if a run shows that they work."""
    known = (CHECKS | {each.name: each for each in added_checks().values()}).get(check)
    cures = untried(known.cures if known else (), scenario.with_)
    if scenario.remedy is None and cures:
        remedied = scenario.model_copy(update={"remedy": Remedy.model_validate({"with": cures})})
        try:
            if check not in findings_of(remedied.changed(fixed=True)):
                return remedied
        except InputError:
            # The scenario has a switch that cannot be combined with the remedy.
            pass
    return scenario
