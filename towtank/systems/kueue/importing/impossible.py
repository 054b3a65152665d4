"""Finds observed admissions that the dump's queues and quotas cannot have made.

Times are whole seconds, and a dump does not say when a job gave part of its quota back. So only what a job certainly
held is counted: within one second, all that ends goes before all that begins.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort, Flavor, LocalQueue, ResourceFlavor
from towtank.manifests.values import quantities
from towtank.systems.kueue.importing.completeness import as_time
from towtank.systems.kueue.importing.following import Followed
from towtank.systems.kueue.importing.observed import Life
from towtank.systems.kueue.importing.setup import Setup
from towtank.systems.kueue.importing.workloads import Admission, DumpedWorkload
from towtank.terminal import counted

# A flavour and a resource.
_Slot = tuple[str, str]
_SHOWN = 10


@dataclass(frozen=True, slots=True)
class _Hold:
    workload: DumpedWorkload
    admission: Admission
    until: float
    usage: Mapping[_Slot, int]


class _Member:
    """A ClusterQueue or a cohort, with what it has left of its own quota and of that which its children lend."""

    def __init__(self, title: str, flavors: Sequence[Flavor]) -> None:
        self.title = title
        self.parent: _Member | None = None
        self.left = Counter({(each.name, name): amount for each in flavors for name, amount in each.quota.items()})
        self.lending = {(each.name, name): most for each in flavors for name, most in each.lending_limit.items()}
        self.borrowing = {(each.name, name): most for each in flavors for name, most in each.borrowing_limit.items()}

    def lent(self, slot: _Slot) -> int:
        """This is negative if it borrows."""
        return min(self.left[slot], self.lending.get(slot, self.left[slot]))

    def add(self, slot: _Slot, amount: int) -> None:
        before = self.lent(slot)
        self.left[slot] += amount
        if self.parent:
            self.parent.add(slot, self.lent(slot) - before)

    def join(self, parent: "_Member") -> None:
        above: _Member | None = parent
        while above and above is not self:
            above = above.parent
        # Kueue admits nothing to cohorts that form a cycle, and the model says so by itself.
        if above is None:
            self.parent = parent
            for slot in self.left:
                parent.add(slot, self.lent(slot))

    def breach(self, slot: _Slot) -> tuple["_Member", int] | None:
        """The lowest member that uses more than it may, and by how much."""
        allowed = self.borrowing.get(slot, math.inf) if self.parent else 0
        if self.left[slot] < -allowed:
            return self, int(-self.left[slot] - allowed)
        return self.parent.breach(slot) if self.parent and self.left[slot] < 0 else None


def impossible_admissions(lives: Sequence[Life], setups: Mapping[str, Setup], start: float) -> list[str]:
    """A sentence for each cause, with the first admission that it rules out."""
    holds: dict[str, list[_Hold]] = defaultdict(list)
    for life in lives:
        holds[life.home] += _holds(life.followed, life)
        if life.copy and life.cluster != life.home:
            holds[life.cluster] += _holds(life.copy, life)
    sentences = []
    for cluster, found in holds.items():
        causes: dict[str, list[tuple[_Hold, str]]] = defaultdict(list)
        for hold, cause, detail in _ruled_out(found, setups[cluster]):
            # What was admitted before the window is not replayed, and so may have had other quotas.
            if hold.admission.at >= start:
                causes[cause].append((hold, detail))
        for cause, ((first, detail), *others) in causes.items():
            job, where = f"{first.workload.namespace}/{first.workload.job}", f" in {cluster}" * (len(setups) > 1)
            more = f" The same rules out {counted(len(others), 'later admission')}." if others else ""
            sentences.append(f"{job} was admitted{where} at {as_time(first.admission.at)}, but {cause}{detail}.{more}")
    hidden = len(sentences) - _SHOWN
    return sentences[:_SHOWN] + [f"There are {counted(hidden, 'more cause')} of this sort."] * (hidden > 0)


def _holds(followed: Followed, life: Life) -> Iterator[_Hold]:
    workload = followed.workload
    for number, run in followed.runs.items():
        if (admission := run.admission) is None:
            continue
        is_last = number == workload.evictions and workload.admission is not None
        last = min(filter(None, [life.seen_until, workload.finished, followed.deleted]))
        # Older releases do not count evictions, so an eviction may belong to a later run than it seems to.
        until = last if is_last else run.evicted if run.evicted and len(followed.dumps) == 1 else admission.at
        usage: Counter[_Slot] = Counter()
        for pod_set in workload.pod_sets:
            if (assignment := admission.assignments.get(pod_set.name)) and (count := assignment.count or pod_set.count):
                kept = max(count - run.reclaimed.get(pod_set.name, 0), 0)
                for name, flavor in assignment.flavors.items():
                    usage[flavor, name] += assignment.usage.get(name, 0) * kept // count
        # A job that is still there holds its quota through the last second.
        yield _Hold(workload, admission, until + (is_last and life.is_open), usage)


def _ruled_out(holds: Sequence[_Hold], setup: Setup) -> Iterator[tuple[_Hold, str, str]]:
    members, causes = _members(setup), [_closed(hold, setup) for hold in holds]
    changes = [(hold.admission.at, 1, index) for index, hold in enumerate(holds)]
    changes += [(hold.until, 0, index) for index, hold in enumerate(holds) if hold.until > hold.admission.at]
    for _, begins, index in sorted(changes):
        hold = holds[index]
        if begins and causes[index]:
            yield hold, causes[index], ""
        if causes[index] or hold.until <= hold.admission.at:
            continue
        member = members[hold.admission.cluster_queue]
        for slot, amount in hold.usage.items():
            member.add(slot, -amount if begins else amount)
        for (flavor, name), amount in hold.usage.items() if begins else ():
            if amount and (found := member.breach((flavor, name))):
                over = quantities({name: found[1]})[name]
                yield hold, f"that took {found[0].title} over what it may use of {name} in {flavor}", f", by {over}"
                break


def _members(setup: Setup) -> dict[str, _Member]:
    """The ClusterQueues, joined to their cohorts."""
    cohorts = {each.name: _Member(f"the cohort {each.name}", each.flavors) for each in setup.all(Cohort)}
    queues = {each.name: _Member(f"the ClusterQueue {each.name}", each.all_flavors) for each in setup.all(ClusterQueue)}
    links = [(cohorts[each.name], each.parent) for each in setup.all(Cohort)]
    for member, parent in [*links, *((queues[each.name], each.cohort) for each in setup.all(ClusterQueue))]:
        if parent:
            member.join(cohorts.setdefault(parent, _Member(f"the cohort {parent}", ())))
    return queues


def _closed(hold: _Hold, setup: Setup) -> str:
    """Why the queues would not have admitted the job, however much quota was free."""
    workload, name = hold.workload, hold.admission.cluster_queue
    queue, local = setup.get(ClusterQueue, name), setup.get(LocalQueue, workload.queue, workload.namespace)
    if queue is None:
        return f"the files have no ClusterQueue {name}"
    if local is None:
        return f"the files have no LocalQueue {workload.namespace}/{workload.queue}"
    if local.cluster_queue != name:
        return f"its LocalQueue leads to {local.cluster_queue}, and not to {name}"
    if queue.stop_policy or local.stop_policy:
        return f"the ClusterQueue {name} is stopped" if queue.stop_policy else f"the LocalQueue {local.key} is stopped"
    if not (queue.namespace_selector and queue.namespace_selector.matches(setup.labels_of(workload.namespace))):
        return f"the ClusterQueue {name} does not select the namespace {workload.namespace}"
    offered = {(each.name, resource) for each in queue.all_flavors for resource in each.quota}
    for flavor, resource in hold.usage:
        if (flavor, resource) not in offered:
            return f"the ClusterQueue {name} has no {resource} in the flavour {flavor}"
    if missing := next((each.name for each in queue.all_flavors if not setup.get(ResourceFlavor, each.name)), ""):
        return f"the ClusterQueue {name} is inactive, as the files have no ResourceFlavor {missing}"
    return ""
