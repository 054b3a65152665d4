"""By how much a quota or a limit is raised, and what must rise with it.

One step doubles what a queue may use, and another lets it fill the nodes that exist. Neither goes beyond what its work
would use at once. Other resources follow in the proportion in which its jobs ask for them.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from towtank.advising.edits import Edit
from towtank.clusters.kube.objects import Resources
from towtank.clusters.kube.objects.quantity import parse_amount
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.systems.kueue.advice.accounts import QUOTA, account_of, rounded_up, set_amounts
from towtank.systems.kueue.advice.queues import Blamed, Queue, Queues

SHORT_OF_QUOTA = ("queue-quota", "cohort-quota", "lent-out", "overtaken", "fair-share", "usage-share")


class Lack(NamedTuple):
    """One resource of one flavour, of which a queue's jobs could not get enough."""

    queue: Queue
    flavor: Flavor
    resource: str
    # These are the largest request that was refused, and the most that such a request fell short by.
    needs: int = 0
    short: int = 0

    def __hash__(self) -> int:
        return hash((self.queue, self.flavor.name, self.resource))


# This gives how much of each resource of a flavour a queue may use. It leaves out those that have no bound.
_Bound = Callable[[Queue, Flavor], Resources]
# This is how much more each queue gets, by flavour and resource.
Gains = dict[Queue, dict[str, dict[str, int]]]
Steps = Sequence[tuple[Lack, int]]


def lacks_of(queues: Queues, blamed: Blamed) -> list[Lack]:
    found: dict[tuple[Queue, str, str], Lack] = {}
    for fact in (each for each in blamed.facts if each.get("flavor")):
        resource = fact["resource"]
        for queue in queues.named([fact]):
            for flavor in queue.spec.all_flavors:
                if flavor.name == fact["flavor"] and resource in flavor.quota:
                    lack = found.get(key := (queue, flavor.name, resource)) or Lack(queue, flavor, resource)
                    needs, short = (parse_amount(resource, fact.get(each, "0")) for each in ("needs", "short"))
                    found[key] = lack._replace(needs=max(lack.needs, needs), short=max(lack.short, short))
    return list(found.values())


def nominal(queue: Queue, flavor: Flavor) -> Resources:
    return flavor.quota


def _peak(queues: Queues, queue: Queue, resource: str) -> float:
    """No pod asks for a resource that a transformation makes, so its peak is not known."""
    return queues.peak(queue, resource) or math.inf


def doubling(queues: Queues, lack: Lack, has: int) -> int:
    queue, resource = lack.queue, lack.resource
    step = min(_peak(queues, queue, resource) - has, max(has, lack.needs, queue.largest(resource)))
    return max(lack.short, int(step))


def filling(queues: Queues, lack: Lack, has: int) -> int:
    """The nodes are full when any resource runs out. Where neither they nor the work set a bound, it doubles."""
    queue, resource = lack.queue, lack.resource
    most = min(_peak(queues, queue, resource), capacity(queues, lack))
    jobs = [each for each in queue.requests if each[resource]]
    for other in lack.flavor.quota:
        if jobs and all(each[other] for each in jobs):
            room = capacity(queues, lack._replace(resource=other))
            most = min(most, max(room * each[resource] / each[other] for each in jobs))
    return doubling(queues, lack, has) if most == math.inf else max(0, int(most) - has)


def capacity(queues: Queues, lack: Lack) -> float:
    """What the nodes of the flavour have. It is infinite for a resource that they do not bound."""
    queue, account = lack.queue, account_of(lack.queue.entry, lack.queue.spec, lack.flavor)
    if amount := queues.levers.capacity(account, lack.resource, {}):
        return amount
    is_absent = not queue.is_on_manager and queues.levers.pools_under(account) and queue.largest(lack.resource)
    return 0 if is_absent else math.inf


def unassigned(queues: Queues, lack: Lack) -> float:
    """How much of the capacity no quota stands for."""
    account = account_of(lack.queue.entry, lack.queue.spec, lack.flavor)
    return math.inf if capacity(queues, lack) == math.inf else queues.levers.unassigned(account, lack.resource)


def gains_of(queues: Queues, steps: Steps, bound: _Bound) -> Gains:
    """The steps, with what they call for in other resources, and on the manager or the workers."""
    gains: Gains = defaultdict(lambda: defaultdict(dict))
    for (queue, flavor, resource, *_), step in (*steps, *_at_other_level(queues, steps, bound)):
        gain, has = gains[queue][flavor.name], bound(queue, flavor)
        gain[resource] = max(gain.get(resource, 0), step)
        for other in (each for each in has if each != resource):
            ratio = max((each[other] / each[resource] for each in queue.requests if each[resource]), default=0)
            # A queue that cannot borrow must itself have enough for its largest job.
            least = 0 if queue.cohorts else queue.largest(other)
            wanted = min((has.get(resource, 0) + step) * ratio, max(has[other] + step * ratio, least))
            # A part of a job is of no use.
            unit = math.gcd(*(each[other] for each in queue.requests)) or 1
            whole = math.ceil(round(wanted / unit, 6)) * unit
            most = min(whole, queues.peak(queue, other), capacity(queues, Lack(queue, flavor, other)))
            if (more := int(most) - has[other]) > 0:
                gain[other] = max(gain.get(other, 0), more)
    return gains


def _at_other_level(queues: Queues, steps: Steps, bound: _Bound) -> Iterator[tuple[Lack, int]]:
    """A manager passes on no more than its own queue admits, and its workers run no more than theirs do."""
    groups = defaultdict(list)
    planned = {(lack.queue, lack.flavor.name, lack.resource): step for lack, step in steps}
    for lack, step in steps:
        groups[lack.flavor.name, lack.resource, lack.queue.is_on_manager].append((lack, step))
    for (name, resource, is_on_manager), group in groups.items():
        own, twins = 0.0, []
        for queue in queues.with_twins([lack.queue for lack, _ in group]):
            # A manager's flavours need not have the workers' names.
            suitable = [each for each in queue.spec.all_flavors if resource in each.quota]
            if flavor := min(suitable, key=lambda each: each.name != name, default=None):
                has = bound(queue, flavor).get(resource, math.inf)
                if queue.is_on_manager == is_on_manager:
                    own += has * queue.copies
                else:
                    twins.append((Lack(queue, flavor, resource), has, planned.get((queue, flavor.name, resource), 0)))
        if twins:
            gained = sum(step * lack.queue.copies for lack, step in group)
            yield from _spread(queues, twins, own, gained, max(lack.needs for lack, _ in group))


def _spread(
    queues: Queues, twins: Sequence[tuple[Lack, float, int]], own: float, gained: int, needs: int
) -> Iterator[tuple[Lack, int]]:
    """Each twin comes with what it has, and the step that it takes anyway. None gets more than its nodes hold."""
    twins = sorted(twins, key=lambda each: (-unassigned(queues, each[0]), -each[1]))
    steps: list[float] = [step for *_, step in twins]
    peak = max(needs, *(_peak(queues, twin.queue, twin.resource) for twin, *_ in twins))
    total = sum(has * twin.queue.copies for twin, has, _ in twins)
    if total == math.inf:
        return
    # A job runs whole on one worker.
    if all(has + step < needs for _, has, step in twins):
        for index in [index for index, (twin, *_) in enumerate(twins) if capacity(queues, twin) >= needs][:1]:
            steps[index] = needs - twins[index][1]
    # What no quota stands for goes first.
    for is_free in (True, False):
        for index, (twin, has, _) in enumerate(twins):
            given = sum(step * each.queue.copies for step, (each, *_) in zip(steps, twins, strict=True))
            if (left := min(gained, min(own + gained, peak) - total) - given) > 0:
                room = min(min(peak, capacity(queues, twin)) - has, unassigned(queues, twin) if is_free else math.inf)
                steps[index] = max(steps[index], min(room, max(steps[index] + left / twin.queue.copies, needs)))
    yield from ((twin, math.ceil(step)) for step, (twin, *_) in zip(steps, twins, strict=True) if step > 0)


def set_quotas(gains: Gains) -> list[Edit | None]:
    return [
        set_amounts(queue.entry, "ClusterQueue", queue.name, QUOTA, plus(queue.spec.all_flavors, "quota", gain))
        for queue, gain in gains.items()
    ]


def plus(flavors: Iterable[Flavor], field: str, gain: Mapping[str, Mapping[str, int]]) -> dict[str, dict[str, int]]:
    return {
        each.name: {
            name: rounded_up(name, now + more)
            for name, now in getattr(each, field).items()
            if (more := gain[each.name].get(name))
        }
        for each in flavors
        if each.name in gain
    }
