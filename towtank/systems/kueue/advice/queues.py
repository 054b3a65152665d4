"""The user's queues as advice sees them: which were blamed, what work each serves, and which serve the same work."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from towtank.advising.change import Change, Evidence, clusters_in
from towtank.advising.demand import Demand, PodShape
from towtank.advising.edits import Edit
from towtank.advising.levers import Levers
from towtank.analysis.causes.kinds import Fact
from towtank.clusters.kube.controllers.workload import Arrival
from towtank.clusters.systems.kueue.keys import QUEUE_NAME, SUPPLIED
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort
from towtank.clusters.systems.kueue.quota import cohorts_above
from towtank.scenario.cluster import Cluster
from towtank.scenario.pod import Distribution
from towtank.scenario.workload import Pods
from towtank.systems.kueue.advice.accounts import KueueQuotas

# Each change costs runs. So a remedy is tried only for so many of the objects that cost the most waiting, and only for
# those that cost this share of what the worst does.
_MOST_SUBJECTS, _LEAST_SHARE = 3, 0.1


class Team(NamedTuple):
    """The work that is submitted to one LocalQueue of one cluster."""

    origin: str
    # It stays in that cluster.
    is_direct: bool
    namespace: str
    queue: str


@dataclass(eq=False)
class Queue:
    """A ClusterQueue, in each cluster of one entry of the scenario, with the work that may reach it."""

    entry: Cluster
    spec: ClusterQueue
    # Its cohorts, from its own up to the root.
    cohorts: list[str]
    is_on_manager: bool
    teams: list[Team] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def copies(self) -> int:
        return len(self.entry.names())

    @cached_property
    def requests(self) -> list[Counter[str]]:
        """What each of its jobs asks for in all."""
        totals = [Counter[str]() for _ in self.arrivals]
        for total, arrival in zip(totals, self.arrivals, strict=True):
            for pod_set in arrival.pod_sets:
                each = {**pod_set.template.spec.requests, "pods": 1}
                total.update({name: amount * pod_set.at_once for name, amount in each.items()})
        return totals

    @cached_property
    def longest_run(self) -> float:
        times = (template.spec.run_for for arrival in self.arrivals for template in arrival.templates)
        return max((math.inf if each is None else each for each in times), default=0.0)

    def largest(self, resource: str) -> int:
        return max((each[resource] for each in self.requests), default=0)


class Blamed(NamedTuple):
    """The facts that name one object, and the kinds of cause that they are from."""

    name: str
    kinds: tuple[str, ...]
    facts: list[Fact]

    def change(self, verb: str, title: str, edits: Iterable[Edit | None], caution: str = "") -> Change:
        """The title gets the clusters of the edits."""
        made = [each for each in edits if each is not None]
        entries = {each.entry.name: each.entry for each in made if each.entry is not None}
        where = f" in {clusters_in(entries.values())}" if entries else ""
        name = f"{verb}-{self.name}" if self.name else verb
        return Change(name, title + where, made, cures=self.kinds, caution=caution)


class Queues:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self._plan = evidence, evidence.plan
        self.entries = evidence.entries_of(self._plan.layout.clusters)
        self._by_entry: dict[str, dict[str, Queue]] = {}
        self._written: dict[str, dict[str, list[Pods]]] = {}
        self._peaks: dict[tuple[Queue, str, float], int] = {}

    def blamed(
        self, kinds: Sequence[str], subjects: Callable[[Fact], Iterable[str]], *, always: bool = False
    ) -> list[Blamed]:
        """The objects that cost the most waiting through these causes. `subjects` gives those that a fact names."""
        seconds: Counter[str] = Counter()
        found: defaultdict[str, list[tuple[str, Fact]]] = defaultdict(list)
        for cause in (each for each in self.evidence.causes if each["cause"] in kinds):
            for part in cause["parts"]:
                named = [(name, fact) for fact in part["facts"] for name in subjects(fact)]
                seconds.update(dict.fromkeys((name for name, _ in named), part["seconds"]))
                for name, fact in named:
                    found[name].append((cause["cause"], fact))
        least = _LEAST_SHARE * max(seconds.values(), default=0)
        worst = [
            Blamed(name, tuple(dict.fromkeys(kind for kind, _ in found[name])), [fact for _, fact in found[name]])
            for name, cost in seconds.most_common(_MOST_SUBJECTS)
            if always or cost >= least
        ]
        return [each for each in worst if always or self.evidence.matters(*each.kinds)]

    def entry_of(self, fact: Fact) -> Cluster:
        return self.evidence.entry_of(fact["cluster"])

    def of(self, entry: Cluster) -> dict[str, Queue]:
        """A queue that was only supplied to the fleet is not there to be changed, and is left out."""
        if entry.name not in self._by_entry:
            parents = {name: cohort.parent for name, cohort in self.cohorts_of(entry).items()}
            is_on_manager = self.dispatches and entry.names()[0] in self._plan.layout.sources
            self._by_entry[entry.name] = queues = {
                spec.name: Queue(entry, spec, cohorts_above(spec.cohort, parents) or [], is_on_manager)
                for spec in self.evidence.objects_of(entry, ClusterQueue)
                if SUPPLIED not in spec.annotations
            }
            for team, name in self.teams_in(entry).items():
                if name in queues:
                    queues[name].teams.append(team)
                    queues[name].arrivals += self._arrivals[team]
        return self._by_entry[entry.name]

    def configuration_of(self, entry: Cluster) -> Configuration:
        return Configuration.among(self.evidence.objects_of(entry, Configuration))

    def cohorts_of(self, entry: Cluster) -> dict[str, Cohort]:
        return {each.name: each for each in self.evidence.objects_of(entry, Cohort)}

    def teams_in(self, entry: Cluster) -> dict[Team, str]:
        """The teams whose work may reach the entry's clusters, each with its ClusterQueue there, or ""."""
        names = set(entry.names())
        sources = {link.source for link in self._plan.layout.known_links if link.target in names}
        quotas = KueueQuotas(entry, self._plan.fleet.by_name[entry.names()[0]])
        return {
            team: quotas.behind(team.namespace, team.queue)
            for team in self._arrivals
            if team.queue and (team.origin in names or (team.origin in sources and not team.is_direct))
        }

    def named(self, facts: Iterable[Fact]) -> list[Queue]:
        found = (self.of(self.entry_of(fact)).get(fact["queue"]) for fact in facts)
        return list(dict.fromkeys(filter(None, found)))

    def with_twins(self, queues: Sequence[Queue]) -> list[Queue]:
        """A job that a manager dispatches must pass a queue there and one on a worker, so they change together."""
        teams = {team for queue in queues for team in queue.teams if self.dispatches and not team.is_direct}
        others = (each for entry in self.entries for each in self.of(entry).values()) if teams else ()
        return list(dict.fromkeys((*queues, *(each for each in others if not teams.isdisjoint(each.teams)))))

    def entries_with_twins(self, facts: Sequence[Fact]) -> list[Cluster]:
        entries = [*map(self.entry_of, facts), *(each.entry for each in self.with_twins(self.named(facts)))]
        return list({entry.name: entry for entry in entries}.values())

    def shapes(self, queue: Queue) -> Iterator[PodShape]:
        return iter(dict.fromkeys(shape for each in queue.arrivals for shape in self.demand.shapes_of[each.name]))

    def peak(self, queue: Queue, resource: str, delay: float = 0.0) -> int:
        """The most that the first seed's work would use at once, if no job waited for longer than `delay`."""
        if (key := (queue, resource, delay)) not in self._peaks:
            weights = {shape: shape.requests.get(resource, 0) for shape in self.shapes(queue)}
            self._peaks[key] = int(self.demand.peak(weights, delay))
        return self._peaks[key]

    def sure_peak(self, queue: Queue, resource: str, delay: float) -> float:
        """A peak that holds on any seed, if its jobs wait `delay` longer than they did. Random work has none."""
        entries = self._entries_by_queue(queue.entry).get(queue.name, [])
        # What a transformation makes is in no request.
        is_made = any(resource in each.outputs for each in self.configuration_of(queue.entry).transformations)
        if any(is_made or each.arrivals or each.mix or each.share or self._plan.scenario.load != 1 for each in entries):
            return math.inf
        for entry in entries:
            if entry.after or any(isinstance(sort.run_for, Distribution) for _, sort in entry.sorts()):
                return self.peak(queue, resource, math.inf)
        waited = max((self._longest_waits[each.name] for each in queue.arrivals), default=0.0)
        return self.peak(queue, resource, delay + waited + max((each.at_within for each in entries), default=0.0))

    def _entries_by_queue(self, entry: Cluster) -> dict[str, list[Pods]]:
        """The work that is written for each ClusterQueue's teams, although a seed may draw none of it."""
        if entry.name not in self._written:
            quotas = KueueQuotas(entry, self._plan.fleet.by_name[entry.names()[0]])
            found = self._written[entry.name] = {}
            for pods in self._plan.scenario.workload:
                if pods.cluster is None or pods.cluster in entry.names():
                    for namespace, _, name in (team.partition("/") for team in pods.teams()):
                        found.setdefault(quotas.behind(namespace, name), []).append(pods)
        return self._written[entry.name]

    @cached_property
    def _longest_waits(self) -> defaultdict[str, float]:
        waits: defaultdict[str, float] = defaultdict(float)
        for pod in self.evidence.pods:
            waits[pod.work] = max(waits[pod.work], pod.waited or 0.0)
        return waits

    @property
    def dispatches(self) -> bool:
        return self._plan.layout.system.dispatches_jobs

    @cached_property
    def levers(self) -> Levers:
        return Levers(self._plan, self.demand.shapes, math.inf)

    @cached_property
    def demand(self) -> Demand:
        return Demand(self._plan)

    @cached_property
    def _arrivals(self) -> dict[Team, list[Arrival]]:
        by_team = defaultdict(list)
        for entry, group in zip(self._plan.workload, self._plan.fleet.workload, strict=True):
            for arrival in group.arrivals:
                queue = arrival.queue or arrival.template.labels.get(QUEUE_NAME, "")
                by_team[Team(group.cluster, entry.cluster is not None, arrival.template.namespace, queue)].append(
                    arrival
                )
        return by_team


def under(key: str, **wanted: Sequence[str]) -> Callable[[Fact], list[str]]:
    """For `Queues.blamed`: the names that a fact lists under the key, if its other keys have one of these values."""

    def subjects(fact: Fact) -> list[str]:
        matches = all(fact.get(other, "") in values for other, values in wanted.items())
        return [name for name in fact.get(key, "").split(",") if name and matches]

    return subjects
