"""Makes a scenario from one seed, with other timings and with faults at the times when pods are being scheduled."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.manifests.values import format_duration
from towtank.scenario.cluster import Cluster
from towtank.scenario.events import Event
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import TROUBLE_KINDS, Scenario, SearchBudget
from towtank.scenario.tuning import SETTINGS, build_settings
from towtank.searching.faults import FAULTS, Data, FaultSite, log_uniform

C = TypeVar("C", bound=Cluster)

# Informers may take a minute to recover from a fault, and a leftover is an orphan only a minute after that.
_SETTLE = 150.0
# By setting, how many times slower a seed may make it.
_SLOWER = {"read-time": 8.0, "write-time": 8.0, "watch-lag": 80.0}
_MAX_ADDED_LATENCY = 0.2
_TRIES_PER_FAULT = 20


@dataclass(frozen=True)
class PodTiming:
    """When a pod arrived in the scenario as written, how long it waited, and where it went."""

    pod: str
    created: float
    waited: float
    cluster: str


@dataclass(frozen=True)
class Baseline:
    """The scenario to search, and what one plain run of it has shown."""

    scenario: Scenario
    timings: tuple[PodTiming, ...]

    @property
    def budget(self) -> SearchBudget:
        return self.scenario.search or SearchBudget()


def variant(baseline: Baseline, seed: int) -> Scenario:
    """The scenario for this seed. The same arguments always give the same scenario."""
    random, budget = Random(f"search {seed}"), baseline.budget
    scenario = baseline.scenario.changed(seed=seed)
    if budget.timing:
        scenario = _retimed(scenario, random)
    planned = plan(scenario)
    timings = _pod_timings(baseline, planned)
    added = [
        Event.model_validate(event, context={"invalid": {}}) for event in _faults(planned, budget, timings, random)
    ]
    events = sorted([*(each for each in scenario.events if each.at <= scenario.time_limit), *added], key=lambda e: e.at)
    ends = [*(each.at + (each.length or 0) for each in events), *(each.created + each.waited for each in timings)]
    settle = format_duration(max(_SETTLE, planned.fleet.settings.settle))
    return scenario.model_copy(
        update={
            "events": events,
            "until": float(round(max(ends) + max(_SETTLE, budget.recovery))),
            "settings": scenario.settings | {"settle": settle},
            "search": None,
        }
    )


def _retimed(scenario: Scenario, random: Random) -> Scenario:
    """Vary the latencies. The seed alone already changes every timer's phase and every call's jitter."""
    factors = {key: log_uniform(random, 0.5, slower) for key, slower in _SLOWER.items() if random.random() < 0.4}

    def scaled(written: dict[str, str], keys: Iterable[str]) -> dict[str, str]:
        settings = build_settings(written)
        seconds = {key: getattr(settings, SETTINGS[key].name) * factors[key] for key in keys}
        return written | {key: format_duration(max(0.001, round(each, 3))) for key, each in seconds.items()}

    def retimed(cluster: C) -> C:
        """A cluster's own settings override the scenario's, so they must vary too."""
        own = [key for key in factors if key in cluster.settings]
        return cluster.model_copy(update={"settings": scaled(cluster.settings, own)}) if own else cluster

    targets = [
        target.model_copy(
            update={"latency": round((target.latency or 0) + log_uniform(random, 0.002, _MAX_ADDED_LATENCY), 3)}
        )
        if random.random() < 0.4
        else target
        for target in map(retimed, scenario.targets)
    ]
    sources = {"sources": list(map(retimed, scenario.sources))} if scenario.sources else {}
    return scenario.model_copy(update={"settings": scaled(scenario.settings, factors), "targets": targets, **sources})


def _pod_timings(baseline: Baseline, planned: Plan) -> list[PodTiming]:
    """Random arrival times change with the seed. Pods that wait for others keep their times from the baseline."""
    seen, timings = {timing.pod: timing for timing in baseline.timings}, []
    for group in planned.fleet.workload:
        reacts = group.after or group.parallelism or group.ordered
        for arrival in group.arrivals:
            name = arrival.pod_names()[0]
            known = seen.get(name)
            if reacts:
                timings += [known] if known else []
            elif arrival.at <= planned.scenario.time_limit:
                timings.append(PodTiming(name, arrival.at, *((known.waited, known.cluster) if known else (0, ""))))
    return timings or [PodTiming("", 0.0, 0.0, "")]


def _faults(planned: Plan, budget: SearchBudget, timings: list[PodTiming], random: Random) -> list[Data]:
    """A race needs its causes close together, so most of a seed's faults are aimed at one pod and one cluster."""
    if not budget.events:
        return []
    allowed = {name for each in budget.clusters for name in planned.layout.clusters_of(each, [])}
    clusters = [cluster for cluster in planned.fleet.clusters if not allowed or cluster.name in allowed]
    kinds = [kind for kind in TROUBLE_KINDS if kind in (budget.kinds or TROUBLE_KINDS)]
    # Half of the seeds use only a few kinds, so that faults of the same kind overlap.
    if random.random() < 0.5:
        kinds = random.sample(kinds, min(len(kinds), 4))
    weights = [FAULTS[kind][1] for kind in kinds]

    focus = random.choice(timings)
    home = _cluster_for(focus, clusters, random)
    faults: list[list[Data]] = []
    wanted, last_end = random.randint(1, budget.events), None
    for _ in range(wanted * _TRIES_PER_FAULT):
        timing = focus if random.random() < 0.8 else random.choice(timings)
        cluster = home if random.random() < 0.4 else _cluster_for(timing, clusters, random)
        group = planned.layout.clusters[cluster.name][0].name
        whole = random.random() < 0.2 and (not allowed or allowed >= set(planned.layout.groups[group]))
        at = round(max(0.0, _time(timing, last_end, random)), 3)
        longest = budget.longest
        length = round(random.uniform(1, longest) if random.random() < 0.6 else log_uniform(random, 0.5, longest), 1)
        site = FaultSite(
            planned, random, cluster, group if whole else cluster.name, timing.pod, at, min(length, longest)
        )
        if events := FAULTS[random.choices(kinds, weights)[0]][0](site):
            faults.append(events)
            last_end = at + length
        if len(faults) == wanted:
            break
    return [event for events in faults for event in events]


def _cluster_for(timing: PodTiming, clusters: list[ClusterSpec], random: Random) -> ClusterSpec:
    """Pick a cluster. The sources and the pod's likely target are picked often, however many targets there are."""
    sources = [cluster for cluster in clusters if cluster.is_source]
    likely = [cluster for cluster in clusters if cluster.name == timing.cluster]
    others = [cluster for cluster in clusters if cluster.is_target]
    return random.choice(random.choices((sources, likely, others), (3, 2, 5))[0] or clusters)


def _time(timing: PodTiming, last_end: float | None, random: Random) -> float:
    """Pick a time just before the pod arrives, during its scheduling, later, or near the end of the last fault."""
    match random.choices(("before", "during", "later", "recovery"), (3, 4, 2, 2))[0]:
        case "before":
            return timing.created - log_uniform(random, 0.01, 5.0)
        case "during":
            return timing.created + random.uniform(0, timing.waited) + log_uniform(random, 0.005, 1.0)
        case "recovery" if last_end is not None:
            return last_end + random.choice((-1, 1)) * log_uniform(random, 0.01, 5.0)
    return timing.created + timing.waited + log_uniform(random, 0.5, 45.0)
