"""A scenario's `load`: so many times as much work, of the same kinds, over the same span of time.

The work comes in layers. The first is the workload as it is written, and each further one is a copy under other names,
which therefore has its own random draws. The last layer has only a share of its work. So on one seed, a higher load
has all the jobs of a lower one.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.manifests.fields import FieldError
from towtank.scenario.arrivals import thinned
from towtank.scenario.events import Event
from towtank.scenario.model import Scenario
from towtank.scenario.values import MAX_PODS
from towtank.scenario.workload import Pods

# A queue admits the pods that have one value of a label with this ending all together.
_GROUP_LABEL = "/pod-group-name"
# A copy arrives at most this many seconds from the job whose time it takes, so that the hour of the day stays.
_MOST_JITTER = 900.0


@dataclass(frozen=True, eq=False)
class _Unit:
    """The entries that are copied together: a chain of `after`, a workflow, a group of pods, or one entry alone."""

    entries: Sequence[Pods]

    @cached_property
    def parts(self) -> int:
        """Into how many parts it can be cut, each of which has some work of every entry."""
        if any(entry.kind == "StatefulSet" or _group_labels(entry) for entry in self.entries):
            return 1
        return min(entry.expected_count() // sum(each.total for each in entry.shape()) for entry in self.entries)

    @property
    def is_single(self) -> bool:
        return self.parts == 1 and not any(entry.arrivals for entry in self.entries)

    @cached_property
    def start(self) -> float:
        return min((entry.at for entry in self.entries if not entry.after), default=0.0)

    @cached_property
    def size(self) -> tuple[float, float, float]:
        """Its seconds of GPUs or other devices, of CPUs, and of pods."""
        devices = cpus = pods = 0.0
        for entry in self.entries:
            for (_, sort), pod_set in zip(entry.sorts(), entry.shape(), strict=False):
                spec = sort.template(elect=False).spec
                seconds = pod_set.total * (entry.count or 1) * (spec.run_for or 1.0)
                devices += seconds * sum(amount for name, amount in spec.requests.items() if "/" in name)
                cpus += seconds * spec.requests.get("cpu", 0)
                pods += seconds
        return devices, cpus, pods


def written_out(scenario: Scenario) -> Scenario:
    """The scenario with an entry for each copy that its seed draws. Raises FieldError."""
    if (load := scenario.load) == 1:
        return scenario
    scaled = [entry for entry in scenario.workload if not entry.running]
    if load * sum(max(1, entry.expected_count()) for entry in scaled) > MAX_PODS:
        raise FieldError(["load"], f"a scenario may have at most {MAX_PODS:,} pods; lower the load")
    units, chance = _units(scaled), KeyedRandom(scenario.seed, "load")
    pools, mark = _pools(units, chance), _free_mark(scenario.workload)
    # By an entry's name, what it has become in each layer that has it.
    versions: dict[str, list[Pods]] = {entry.name: [entry] if entry.running else [] for entry in scenario.workload}
    layers = math.ceil(load) if scaled else 0
    for layer in range(layers):
        suffix = f"{mark}{layer + 1}" if layer else ""
        for unit, share, shift in _layer(units, pools, min(1.0, load - layer), chance.about(layer)):
            for entry in unit.entries:
                version = _with_share(entry, share)
                if layer:
                    version = _renamed(_moved(version, shift, layer / layers), suffix, unit)
                versions[entry.name].append(version)
    workload = [version for entry in scenario.workload for version in versions[entry.name]]
    return scenario.model_copy(update={"workload": workload, "events": _events(scenario, versions), "load": 1.0})


def _group_labels(entry: Pods) -> dict[str, str]:
    return {key: value for key, value in entry.labels.items() if key.endswith(_GROUP_LABEL)}


def _units(entries: Sequence[Pods]) -> list[_Unit]:
    ties = [
        [
            *(("entry", name) for name in (entry.name, *entry.after)),
            *(("group", f"{entry.namespace}/{name}") for name in _group_labels(entry).values()),
            *([("workflow", entry.workflow)] if entry.workflow else []),
        ]
        for entry in entries
    ]
    tied: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for index, keys in enumerate(ties):
        for key in keys:
            tied[key].append(index)
    units = []
    for keys in ties:
        members: list[int] = []
        todo = list(keys)
        while todo:
            found = tied.pop(todo.pop(), [])
            members += found
            todo += (key for index in found for key in ties[index])
        if members:
            units.append(_Unit([entries[index] for index in sorted(set(members))]))
    return units


def _pools(units: Sequence[_Unit], chance: KeyedRandom) -> list[list[_Unit]]:
    """Each team's single jobs by size. Those that waited before time zero are kept apart, since they stay there."""
    pools: defaultdict[tuple[str, bool], list[_Unit]] = defaultdict(list)
    for unit in (each for each in units if each.is_single):
        first = unit.entries[0]
        pools[first.teams()[0], any(entry.age is not None for entry in unit.entries)].append(unit)
    return [sorted(pool, key=lambda unit: (unit.size, chance.draw(unit.entries[0].name))) for pool in pools.values()]


def _free_mark(entries: Sequence[Pods]) -> str:
    """What goes between a name and the number of its copy. A scenario that was written out has used `-x` already."""
    mark = "-x"
    while any(mark in entry.name and entry.name.rpartition(mark)[2][:1].isdigit() for entry in entries):
        mark += "x"
    return mark


def _layer(
    units: Sequence[_Unit], pools: Sequence[Sequence[_Unit]], share: float, chance: KeyedRandom
) -> Iterator[tuple[_Unit, float, float]]:
    """The units that a layer has, each with the share of it, and with how much later a copy of it starts."""
    for unit in (each for each in units if not each.is_single):
        if len(unit.entries) == 1 or not unit.parts:
            yield unit, share, 0.0
        elif parts := math.floor(share * unit.parts + chance.draw(unit.entries[0].name)):
            yield unit, parts / unit.parts, 0.0
    for pool in pools:
        times = sorted(unit.start for unit in pool)
        # A few large jobs make up most of a trace's work, so they are picked evenly from the smallest to the largest.
        for index in thinned(len(pool), share, chance.about(pool[0].entries[0].name)):
            yield pool[index], 1.0, _start_of_copy(pool, index, times, chance) - pool[index].start


def _start_of_copy(pool: Sequence[_Unit], index: int, times: Sequence[float], chance: KeyedRandom) -> float:
    """A time near that of one of the team's jobs of about the same size, which keeps its busy hours and days."""
    name, width = pool[index].entries[0].name, math.isqrt(len(pool))
    first = index - index % width
    start = chance.pick(list(pool[first : first + width]), name).start
    # It stays nearer to this job than to any other, so a burst remains one, and the span does not grow.
    position = chance.pick(list(range(bisect_left(times, start), bisect_right(times, start))), name, 1)
    neighbour = times[max(0, min(len(times) - 1, position + chance.pick([-1, 1], name, 2)))]
    return start + chance.draw(name, 3) * max(-_MOST_JITTER, min(_MOST_JITTER, (neighbour - start) / 2))


def _with_share(entry: Pods, share: float) -> Pods:
    if share == 1:
        return entry
    limit = {"parallelism": max(1, round(entry.parallelism * share))} if entry.parallelism else {}
    return entry.model_copy(update={"share": round(share * (entry.share or 1.0), 12), **limit})


def _moved(entry: Pods, shift: float, phase: float) -> Pods:
    """The arrivals of a copy fall between those of a regular schedule, `phase` of the way to the next."""
    gap = entry.every if (entry.count or 0) > 1 else 0.0
    if (arrivals := entry.arrivals) and arrivals.pattern in ("steady", "ramp"):
        gap = min(arrivals.length, 1 / max(arrivals.rate, arrivals.to or 0.0))
    at = entry.at + phase * gap + (0.0 if entry.after else shift)
    return entry if at == entry.at else entry.model_copy(update={"at": max(0.0, round(at, 6))})


def _renamed(entry: Pods, suffix: str, unit: _Unit) -> Pods:
    changes: dict[str, Any] = {"name": entry.name + suffix}
    if entry.after:
        own = {each.name for each in unit.entries}
        changes["after"] = [name + suffix if name in own else name for name in entry.after]
    if entry.workflow:
        changes["workflow"] = entry.workflow + suffix
    if groups := _group_labels(entry):
        changes["labels"] = entry.labels | {key: name + suffix for key, name in groups.items()}
    return entry.model_copy(update=changes)


def _events(scenario: Scenario, versions: Mapping[str, Sequence[Pods]]) -> list[Event]:
    """An event that names a job or a pod is part of that work, so it is copied or dropped with it."""
    subjects = [_subject(event) for event in scenario.events]
    if not any(subjects):
        return scenario.events
    homes = {name: (entry, at) for entry in scenario.workload for name, at in _arrivals(entry, scenario.seed).items()}
    arrivals: dict[str, dict[str, float]] = {}
    events = []
    for event, subject in zip(scenario.events, subjects, strict=True):
        # A replacement, `web-0.1`, goes with `web-0`.
        name = subject if subject in homes else subject.rpartition(".")[0]
        if name not in homes:
            events.append(event)
            continue
        entry, at = homes[name]
        for version in versions[entry.name]:
            if version.name not in arrivals:
                arrivals[version.name] = _arrivals(version, scenario.seed)
            tail = len(entry.name)
            if (own_at := arrivals[version.name].get(version.name + name[tail:])) is not None:
                events.append(_retargeted(event, version.name + subject[tail:], max(0.0, event.at + (own_at - at))))
    return events


def _arrivals(entry: Pods, seed: int) -> dict[str, float]:
    """When each of its jobs and pods comes."""
    arrivals = entry.build("", seed).arrivals
    return {name: each.at for each in arrivals for name in (each.name, *entry.pod_names(each.name))}


def _subject(event: Event) -> str:
    if reference := event.patch or event.delete:
        return reference.of or (reference.name if reference.kind in ("Pod", "Job") else "")
    return event.remove_gate.pod if event.remove_gate else event.delete_pod or ""


def _retargeted(event: Event, name: str, at: float) -> Event:
    action: Any = name
    if reference := event.patch or event.delete:
        action = reference.model_copy(update={"of" if reference.of else "name": name})
    elif event.remove_gate:
        action = event.remove_gate.model_copy(update={"pod": name})
    return event.model_copy(update={event.action: action, "at": at})
