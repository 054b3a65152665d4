"""What a search for a size prints, and the folder that it writes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from towtank.advising.folder import BEST, FEWER, INDEX
from towtank.advising.instructions import Line, as_data, instruction_lines, instructions_for, write_files
from towtank.advising.sizing.search import Measured, Sizing
from towtank.advising.sizing.trials import TeamWait, Trial
from towtank.analysis.figures import AT_LEAST, BOUND_NOTE
from towtank.analysis.wording import duration
from towtank.files.atomic import write_json, write_text
from towtank.manifests.values import format_duration, quantities
from towtank.terminal import counted, some

_BLANK = ("", "")


def sizing_lines(sizing: Sizing, folder: Path) -> Iterator[Line]:
    scenario, bound = sizing.scenario, format_duration(sizing.bound)
    load = f" at {scenario.load:g} times its load" * (scenario.load != 1)
    yield f"{scenario.name}{load}: every team's p95 wait under {bound}, with no work undone", "bold"
    yield from ((f"Assumed on import: {each}", "yellow") for each in scenario.caveats)
    if sizing.verdict == "already":
        yield from (_BLANK, ("The fleet meets the bound as it stands.", "bold green"))
        yield from _waits("On", [*sizing.before.trials, *sizing.after.trials])
        return
    yield from (_BLANK, *_waits("As it stands, on", sizing.before.trials), _BLANK)
    yield from _impossible(sizing) if sizing.verdict == "impossible" else _found(sizing, folder)
    shown = (*sizing.before.trials, *sizing.after.trials, *(sizing.fewer.trials if sizing.fewer else ()))
    if any(wait.is_bound for trial in shown for wait in trial.teams.values()):
        yield BOUND_NOTE, ""


def _found(sizing: Sizing, folder: Path) -> Iterator[Line]:
    size, added = sizing.after.size, _added(sizing)
    if sizing.verdict == "unconfirmed":
        yield (
            "No size was confirmed: new seeds kept missing, so the work varies too much from seed to seed.",
            "bold red",
        )
        yield "The change below meets the bound only on the seeds of the search. Take it as a lower bound.", ""
    elif size.nodes:
        amounts = [counted(added["nodes"], "node"), *[counted(added["gpus"], "GPU")] * bool(added["gpus"])]
        price = f", for {24 * added['money']:,.2f} in money a day" if "money" in added else ""
        yield f"The cheapest change found adds {' with '.join(amounts)}{price}.", "bold green"
    else:
        yield "A change of quotas is enough. No node is needed.", "bold green"
    for number, change in enumerate(sizing.levers.changes(size), 1):
        yield from (_BLANK, (f"{number}. {change.title}", "green"))
        if change.caution:
            yield f"   {change.caution}", "yellow"
        yield from instruction_lines(instructions_for(change, folder, number))
    yield _BLANK
    if sizing.idle:
        idle = some(list(dict.fromkeys(account.name for account in sizing.idle)))
        yield f"No work in this scenario needs the quota that is taken from {idle}. Check that none will.", "yellow"
    yield from _waits("With that, on the new", sizing.after.trials)
    if fewer := sizing.fewer:
        misses = [trial for trial in fewer.trials if not trial.meets]
        new = sum(trial.seed not in sizing.search_seeds for trial in misses)
        [pool] = size.by_pool - fewer.size.by_pool
        place = f" in each of {pool.copies} clusters" * (pool.copies > 1)
        share = f"{len(misses)} of {counted(len(fewer.trials), 'seed')}, {new} of them new"
        yield from (_BLANK, (f"One node fewer{place} misses the bound on {share}.", "bold"))
        yield from _waits("On", misses, only_misses=True)
    yield f"\nThe search used {_seeds(sizing.search_seeds)}. It took {counted(sizing.runs, 'run')} in all.", ""


def _impossible(sizing: Sizing) -> Iterator[Line]:
    [trial] = sizing.after.trials
    yield "No number of the fleet's nodes, and no queue's quota, meets the bound.", "bold red"
    for shape in list(dict.fromkeys(sizing.misfits.values()))[:3]:
        names = some([name for name, each in sizing.misfits.items() if each == shape])
        asks = ", ".join(f"{key}: {amount}" for key, amount in quantities(shape.requests).items() if key != "pods")
        rules = "its size, its selectors, the nodes' taints or its queue's flavours"
        yield f"No kind of node can take a pod of {names} ({asks or 'no requests'}), for {rules}.", ""
    yield from _waits(f"With {counted(_added(sizing)['nodes'], 'more node')}, on", [trial], only_misses=True)
    if trial.ending:
        yield trial.ending, ""
    elif not any(wait.undone or wait.is_bound for wait in trial.teams.values()):
        reasons = "the bound is below the time that work takes to start, or another limit holds it back"
        yield f"That is room for all the work at once. So either {reasons}.", ""
    if trial.causes:
        yield f"What is left of the wait: {trial.causes}.", ""
    if trial.resource_quotas:
        names = some(list(trial.resource_quotas))
        yield f"The ResourceQuota {names} refused pods. This search does not raise it, so do that first.", "yellow"
    if any(event.apply or (event.patch and event.patch.quota) for event in sizing.scenario.events):
        yield "The scenario's events set quotas or other objects anew, and those events were not changed.", "yellow"


def _waits(opening: str, trials: Sequence[Trial], *, only_misses: bool = False) -> Iterator[Line]:
    yield f"{opening} {_seeds([each.seed for each in trials])}{', at worst' * (len(trials) > 1)}:", ""
    for team, wait in _worst(trials).items():
        undone = f"; {wait.undone:,} undone ({some(wait.late[: wait.undone], wait.undone)})" if wait.late else ""
        text = f"   {team}: p95 {AT_LEAST * wait.is_bound}{duration(wait.p95)}"
        if not wait.meets:
            yield f"{text}{(undone or f'; {wait.undone:,} undone') * bool(wait.undone)}; misses", "red"
        elif not only_misses:
            yield text, ""


def _worst(trials: Sequence[Trial]) -> dict[str, TeamWait]:
    teams = sorted({team for trial in trials for team in trial.teams})
    waits = {team: [trial.teams[team] for trial in trials if team in trial.teams] for team in teams}
    return {team: max(waits[team], key=lambda each: (not each.meets, each.undone, each.p95)) for team in teams}


def _seeds(seeds: Sequence[int]) -> str:
    if len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1:
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"


def _added(sizing: Sizing) -> dict[str, Any]:
    """The money is for one hour, and is left out unless every new node has a price."""
    pools = sizing.after.size.by_pool
    money, gpus, cpus, nodes = sizing.after.size.cost(by_price=True)
    added = {"nodes": nodes, "gpus": gpus, "cpus": cpus}
    if all(pool.node.price is not None for pool in pools):
        added["money"] = money
    return added


def write_sizing(folder: Path, sizing: Sizing) -> None:
    """Only a size that is confirmed is written as a scenario."""
    levers, is_found = sizing.levers, sizing.verdict != "impossible"
    changes = levers.changes(sizing.after.size) if is_found else []
    instructions = {change: instructions_for(change, folder, number) for number, change in enumerate(changes, 1)}
    index = {
        "format": 1,
        "scenario": sizing.scenario.name,
        "assumptions": sizing.scenario.caveats,
        "p95Under": sizing.bound,
        "load": sizing.scenario.load,
        "verdict": sizing.verdict,
        "added": _added(sizing) if is_found else None,
        "changes": [as_data(*each) for each in instructions.items()],
        "searchSeeds": list(sizing.search_seeds),
        "runs": sizing.runs,
        "before": _runs(sizing.before),
        "after": _runs(sizing.after),
        "oneNodeFewer": sizing.fewer and _runs(sizing.fewer),
    }
    write_json(folder / INDEX, index)
    for each in instructions.values():
        write_files(each)
    if sizing.is_met:
        write_text(folder / BEST, levers.scenario(sizing.after.size).to_yaml())
    if sizing.fewer:
        write_text(folder / FEWER, levers.scenario(sizing.fewer.size).to_yaml())


def _runs(measured: Measured) -> list[dict[str, Any]]:
    def team(wait: TeamWait) -> dict[str, Any]:
        return {"p95Wait": wait.p95, "lowerBound": wait.is_bound, "undone": wait.undone, "meets": wait.meets}

    return [
        {"seed": trial.seed, "meets": trial.meets, "teams": {name: team(wait) for name, wait in trial.teams.items()}}
        for trial in measured.trials
    ]
