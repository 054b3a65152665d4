"""A cause is true if removing it helps. This tries that on random fleets with queues.

python -m bench.true_causes [--fleets 300] [--first 1] [--keep DIR]

Each fleet is run, and the first remedy that its top cause names is made with the change that `advise` draws up for it.
The whole wait of the jobs that were blamed on that cause must fall by a tenth of the blamed time, whatever the rest is
blamed on. That is the goal. A fleet also passes a stricter test if it falls that far below the lesser of two seeds of
the unchanged fleet. A cause for which there is no change fails both. A placebo, which is an unrelated change, takes the
stricter test.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import click

from bench.queued_fleets import draw_fleet
from towtank.advising.advice import draw_up, patches
from towtank.advising.change import Change, Evidence, applied
from towtank.analysis.causes.account import Account, Charge
from towtank.analysis.causes.attribution import WaitListener
from towtank.analysis.causes.kinds import TICKS, Cause
from towtank.analysis.work import Work
from towtank.running.run import Run
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.systems.kueue.advice.policies import set_fields
from towtank.systems.kueue.advice.queues import Queues

GOAL = 0.95
# A fleet whose jobs wait for fewer seconds than this on average has nothing to explain, and is not counted.
_IDLE = 10.0
_LEAST_SHARE, _OTHER_SEEDS = 0.1, (2,)

# These are the words of a remedy, and how the names of the changes that make it begin. A remedy that the model cannot
# try, such as a descheduler, is not listed, and so the next one is taken.
_CHANGES = {
    r"raise the quota[^(]*add nodes": "more-|max-",
    r"raise the quota": "quota-|move-quota-",
    r"raise the borrowingLimit[^(]*add nodes": "borrow-|more-|max-",
    r"raise the borrowingLimit": "borrow-",
    r"raise the lendingLimit[^(]*add nodes": "lend-to-|more-|max-",
    r"raise the lendingLimit": "lend-to-",
    r"reclaimWithinCohort[^(]* to Any": "reclaim-",
    r"weight": "weight-",
    r"withinClusterQueue": "preempt-",
    r"in one cohort": "one-cohort-",
    r"BestEffortFIFO[^(]*add nodes": "best-effort-|more-|max-",
    r"BestEffortFIFO": "best-effort-",
    r"StrictFIFO": "strict-",
    r"stopPolicy|create the|namespaceSelector": "open-",
    r"a quota for": "cover-",
    r"block-admission|blockAdmission": "unblock-admission",
    r"prefer": "prefer-topology-",
    r"add (more or larger )?nodes": "more-|max-",
    r"scoring-strategy": "pack",
    r"minimum": "warm-",
    r"maximum": "max-",
    r"--with keep-start-time": "keep-start-time",
}


@dataclass(frozen=True)
class Trial:
    seed: int
    kind: str
    detail: str
    remedy: str
    # These are the names of the changes that were made. There are none if `advise` has no such change.
    changes: tuple[str, ...]
    # The seconds that were charged to the cause, and then the whole wait of the jobs that they were charged to.
    blamed: float
    before: float
    after: float | None
    with_placebo: float | None
    # `before` is the least of several seeds, and this is that of the seed on which the change was made.
    on_same_seed: float

    def helps(self, wait: float | None) -> bool:
        return wait is not None and self.before - wait > _LEAST_SHARE * self.blamed

    @property
    def passes(self) -> bool:
        return self.helps(self.after)

    @property
    def falls(self) -> bool:
        return self.after is not None and self.on_same_seed - self.after > _LEAST_SHARE * self.blamed

    def __str__(self) -> str:
        made = (
            f"{', '.join(self.changes)}: {self.before:,.0f} s -> {self.after:,.0f} s" if self.changes else "no change"
        )
        return f"fleet {self.seed}: {self.kind} ({self.detail}), {self.blamed:,.0f} s. Remedy: {self.remedy}. {made}"


class _Blame(WaitListener):
    def __init__(self) -> None:
        # For each cause, these are the seconds of each job.
        self.seconds: defaultdict[Cause, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))

    def charged(self, work: Work, accounts: Sequence[Account], charges: Sequence[Charge]) -> None:
        for charge in charges:
            for (cause, _), length in charge.parts.items():
                self.seconds[cause][work.name] += length / TICKS


class _Played(NamedTuple):
    run: Run
    blame: _Blame


def _play(scenario: Scenario) -> _Played:
    session = Session(plan(scenario))
    session.recorder.attribution.listener = blame = _Blame()
    return _Played(complete(session), blame)


def whole_wait(run: Run, jobs: Iterable[str]) -> float:
    """A job that was lost waits until the time limit, even if the run ended sooner."""
    rest = run.scenario.time_limit - run.summary["modelSeconds"]
    return sum((run.jobs[job].waited or 0.0) + rest * (run.jobs[job].outcome != "finished") for job in jobs)


def named_changes(run: Run, part: dict[str, Any], jobs: Collection[str]) -> list[Change]:
    """What `advise` draws up from this part of a cause and its jobs alone, for the remedy that is named first."""
    found = [(match.start(), name) for words, name in _CHANGES.items() if (match := re.search(words, part["remedy"]))]
    if not found:
        return []
    name = min(found, key=lambda each: each[0])[1]
    pods = {name: pod for name, pod in run.pods.items() if pod.work in jobs}
    alone = replace(run, summary=run.summary | {"causes": [part | {"parts": [part]}]}, pods=pods)
    changes: list[Change] = []
    evidence = Evidence(plan(run.scenario), [alone])
    for change in (*draw_up(evidence), *patches(evidence)):
        # Of rival sizes, the first is taken.
        if re.match(name, change.name) and not any(map(change.clashes_with, changes)):
            changes.append(change)
    return changes


def placebo(run: Run, jobs: Iterable[str], random: Random) -> Scenario:
    """Another team's queue gets the other strategy. If no team is unconcerned, Kueue gets a slower client."""
    queues, teams = Queues(Evidence(plan(run.scenario), [run])), {run.jobs[job].namespace for job in jobs}
    others = [
        queue
        for entry in queues.entries
        for queue in queues.of(entry).values()
        if queue.teams and not any(team.namespace in teams for team in queue.teams)
    ]
    if not others:
        return run.scenario.changed(settings={"kueue-qps": 20, "kueue-burst": 30})
    queue = random.choice(others)
    strategy = {"queueingStrategy": "BestEffortFIFO" if queue.spec.strict_fifo else "StrictFIFO"}
    edit = set_fields(queue.entry, "ClusterQueue", queue.name, strategy)
    assert edit is not None
    return applied(run.scenario, [Change("placebo", "", [edit])])


def try_fleet(seed: int, *, with_controls: bool = True) -> Trial | None:
    """None if hardly anything waits. Without controls, there is no other seed and no placebo."""
    scenario = Scenario.parse(draw_fleet(seed))
    run, blame = _play(scenario)
    if run.summary["wait"]["mean"] < _IDLE:
        return None
    top = run.summary["causes"][0]
    part = top | top["parts"][0]
    jobs = blame.seconds[Cause(part["cause"], part["detail"])]
    changes = named_changes(run, part, jobs)

    def wait_in(changed: Scenario) -> float:
        return whole_wait(_play(changed).run, jobs)

    others = [wait_in(scenario.changed(seed=other)) for other in _OTHER_SEEDS if with_controls]
    return Trial(
        seed=seed,
        kind=part["cause"],
        detail=part["detail"],
        remedy=part["remedy"] or "none",
        changes=tuple(change.name for change in changes),
        blamed=sum(jobs.values()),
        before=min([whole_wait(run, jobs), *others]),
        after=wait_in(applied(scenario, changes)) if changes else None,
        with_placebo=wait_in(placebo(run, jobs, Random(seed))) if with_controls else None,
        on_same_seed=whole_wait(run, jobs),
    )


def table(trials: Sequence[Trial]) -> list[str]:
    lines = [
        "| Top cause | Fleets | Falls | Stricter test | No change to make | Placebo |",
        "|---|---|---|---|---|---|",
    ]
    kinds = [kind for kind, _ in Counter(trial.kind for trial in trials).most_common()]
    for title, some in (*((f"`{kind}`", [t for t in trials if t.kind == kind]) for kind in kinds), ("All", trials)):
        marks = ((True, each.falls, each.passes, not each.changes, each.helps(each.with_placebo)) for each in some)
        lines.append(f"| {title} | {' | '.join(str(sum(column)) for column in zip(*marks, strict=True))} |")
    return lines


@click.command(help=__doc__)
@click.option("--fleets", type=click.IntRange(1), default=300, show_default=True)
@click.option("--first", type=click.IntRange(0), default=1, show_default=True, help="The seed of the first fleet.")
@click.option("--controls/--no-controls", default=True, help="Whether another seed and the placebo are run.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A folder for the fleets that fail.")
def main(fleets: int, first: int, controls: bool, keep: Path | None) -> None:
    trials: list[Trial] = []
    for seed in count(first):
        if trial := try_fleet(seed, with_controls=controls):
            trials.append(trial)
        if trial and not trial.passes:
            click.echo(trial)
            if keep:
                keep.mkdir(parents=True, exist_ok=True)
                (keep / f"fleet-{seed}.yaml").write_text(Scenario.parse(draw_fleet(seed)).to_yaml())
        if len(trials) == fleets:
            break
    click.echo("\n".join(table(trials)))
    click.echo(f"Seeds {first} to {seed}. In {seed - first + 1 - fleets} more fleets, hardly anything waited.")
    if sum(trial.falls for trial in trials) < GOAL * fleets:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
