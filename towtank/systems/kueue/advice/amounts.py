"""More quota for a queue: what no queue has been given, what others do not use, or more than the nodes have.

Free capacity must be tried before nodes are bought, so each of these may go as far as the nodes that exist.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from towtank.advising.change import Change
from towtank.analysis.wording import listed
from towtank.systems.kueue.advice.namespaces import raising
from towtank.systems.kueue.advice.queues import Blamed, Queue, Queues, under
from towtank.systems.kueue.advice.steps import (
    SHORT_OF_QUOTA,
    Gains,
    Lack,
    filling,
    gains_of,
    lacks_of,
    nominal,
    set_quotas,
    unassigned,
)
from towtank.terminal import some

_OVERCOMMITS = "The quotas then add up to more than the nodes have, so a job may be admitted and find no node."
# This is one resource of one flavour, in one entry of the scenario.
_Stock = tuple[str, str, str]


def quota_changes(queues: Queues) -> Iterator[Change]:
    short = [(blamed, lacks_of(queues, blamed)) for blamed in queues.blamed(SHORT_OF_QUOTA, under("queue"))]
    wants = {lack: filling(queues, lack, _has(lack)) for _, lacks in short for lack in lacks}
    free = _shared(wants, lambda lack: unassigned(queues, lack))
    moved, givers = _moved(queues, wants)
    if takers := [each for each, lacks in short if any(_gain(moved, lack) > free[lack] for lack in lacks)]:
        yield _move(queues, takers, moved, givers)
    for blamed, lacks in short:
        # It gets what no queue has been given, or else just enough for one more job.
        small = {lack: min(wants[lack], max(free[lack], lack.needs, lack.short)) for lack in lacks}
        large = {lack: wants[lack] for lack in lacks}
        for steps in (small, large)[: 1 + (large != small)]:
            gains = gains_of(queues, [(lack, step) for lack, step in steps.items() if step], nominal)
            is_beyond = any(step > free[lack] for lack, step in steps.items())
            # Where the nodes are full too, more quota alone would only admit jobs that fit nowhere.
            has_room = any(fact.get("nodes", "full" * is_beyond) != "full" for fact in blamed.facts)
            # To move quota is better than to promise it twice.
            is_outdone = is_beyond and all(_gain(moved, lack) >= step for lack, step in steps.items())
            if has_room and not is_outdone:
                title = f"Raise the quota of the queue {blamed.name}"
                if flavors := list(
                    dict.fromkeys(each.flavor.name for each in lacks if steps[each] and _has_choice(each))
                ):
                    title += f" for the flavour{'s' * (len(flavors) > 1)} {listed(flavors)}"
                verb, far = ("quota", "") if steps is small else ("quota-all", " to all that it can use of the nodes")
                caution = _OVERCOMMITS * (is_beyond or _overcommits(queues, gains))
                yield raising(queues, blamed.change(verb, title + far, set_quotas(gains), caution), gains)


def _has(lack: Lack) -> int:
    return lack.flavor.quota[lack.resource]


def _gain(gains: Gains, lack: Lack) -> int:
    return gains.get(lack.queue, {}).get(lack.flavor.name, {}).get(lack.resource, 0)


def _stock(lack: Lack) -> _Stock:
    return lack.queue.entry.name, lack.flavor.name, lack.resource


def _each(gains: Gains) -> dict[Lack, int]:
    return {
        Lack(queue, flavor, resource): amount
        for queue, gain in gains.items()
        for flavor in queue.spec.all_flavors
        for resource, amount in gain.get(flavor.name, {}).items()
    }


def _overcommits(queues: Queues, gains: Gains) -> bool:
    return any(amount > unassigned(queues, lack) for lack, amount in _each(gains).items())


def _has_choice(lack: Lack) -> bool:
    return sum(lack.resource in each.quota for each in lack.queue.spec.all_flavors) > 1


def _shared(wants: Mapping[Lack, int], available: Callable[[Lack], float]) -> dict[Lack, int]:
    """Those that want the same stock get equal parts of it, in whole jobs, and leave what they do not want."""
    parts, rivals, taken = {}, Counter(map(_stock, wants)), Counter[_Stock]()
    for lack in sorted(wants, key=wants.__getitem__):
        stock = _stock(lack)
        part = int(min(wants[lack], max(0, available(lack) - taken[stock]) / rivals[stock]))
        if rivals[stock] > 1 and part < wants[lack]:
            unit = math.gcd(*(each[lack.resource] for each in lack.queue.requests)) or 1
            part = max(0, part - (_has(lack) + part) % unit)
        parts[lack] = part
        taken[stock] += part
        rivals[stock] -= 1
    return parts


def _moved(queues: Queues, wants: Mapping[Lack, int]) -> tuple[Gains, list[Queue]]:
    """It is empty unless some queue gives. All takers are in one change, since two would overwrite a giver's quota."""
    takers = {lack.queue for lack in wants}

    def spares(lack: Lack) -> dict[Queue, int]:
        """A queue of the same cohort lends its quota anyway."""
        root, others = lack.queue.cohorts[-1:], queues.of(lack.queue.entry).values()
        givers = (each for each in others if each not in takers and not (root and each.cohorts[-1:] == root))
        return {each: _spare(queues, each, lack) for each in givers}

    parts = _shared(wants, lambda lack: unassigned(queues, lack) + sum(spares(lack).values()))
    steps = [(lack, part) for lack, part in parts.items() if part >= max(1, lack.short)]
    moved: Gains = defaultdict(lambda: defaultdict(dict))
    taken, givers = Counter[_Stock](), dict[Queue, None]()
    for lack, amount in _each(gains_of(queues, steps, nominal)).items():
        free = int(min(amount, unassigned(queues, lack) - taken[_stock(lack)]))
        taken[_stock(lack)] += free
        left = amount - free
        for giver, spare in sorted(spares(lack).items(), key=lambda each: -each[1]):
            so_far = _gain(moved, lack._replace(queue=giver))
            if (part := min(left, spare + so_far)) > 0:
                moved[giver][lack.flavor.name][lack.resource], left, givers[giver] = so_far - part, left - part, None
        moved[lack.queue][lack.flavor.name][lack.resource] = amount - left
    return moved if givers else {}, list(givers)


def _spare(queues: Queues, giver: Queue, lack: Lack) -> int:
    resource = lack.resource
    has = next((each.quota.get(resource, 0) for each in giver.spec.all_flavors if each.name == lack.flavor.name), 0)
    # The taker's pods may be in the way of the giver's jobs, which then pile up until one of those pods ends.
    return int(max(0, has - queues.sure_peak(giver, resource, delay=lack.queue.longest_run))) if has else 0


def _move(queues: Queues, takers: Sequence[Blamed], moved: Gains, givers: Sequence[Queue]) -> Change:
    names, to = some(list(dict.fromkeys(each.name for each in givers))), [each.name for each in takers]
    caution = f"What is left to {names} covers the peak of its work in this scenario. Check that no more is to come."
    title = f"Move quota from {names} to the queue{'s' * (len(to) > 1)} {listed(to)}"
    together = Blamed("-".join(to), tuple(dict.fromkeys(kind for each in takers for kind in each.kinds)), [])
    return raising(queues, together.change("move-quota", title, set_quotas(moved), caution), moved)
