"""Changes to amounts: more quota for a queue, from other queues or from nobody, and wider limits.

A step doubles what the queue may use, or makes room for its largest job if that is more. It never goes beyond what the
queue's work would use at once. Other resources follow in the proportion in which its jobs ask for them.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from towtank.advising.change import Change
from towtank.advising.edits import Edit, patched
from towtank.analysis.wording import listed
from towtank.clusters.kube.objects import Resources
from towtank.clusters.kube.objects.quantity import format_amount, parse_amount
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.manifests.fields import Json, dig
from towtank.systems.kueue.advice.accounts import BORROWING, LENDING, QUOTA, account_of, set_amounts
from towtank.systems.kueue.advice.queues import Blamed, Queue, Queues, under
from towtank.terminal import some

_SHORT_OF_QUOTA = ("queue-quota", "cohort-quota", "lent-out", "overtaken", "fair-share", "usage-share")
_FIELDS = {BORROWING: "borrowing_limit", LENDING: "lending_limit"}


class Lack(NamedTuple):
    """One resource of one flavour, of which a queue's jobs could not get enough."""

    queue: Queue
    flavor: Flavor
    resource: str
    # These are the largest request that was refused, and the most that such a request fell short by.
    needs: int = 0
    short: int = 0


# This gives how much of each resource of a flavour a queue may use. It leaves out those that have no bound.
_Bound = Callable[[Queue, Flavor], Resources]
# This is how much more each queue gets, by flavour and resource.
_Gains = dict[Queue, dict[str, dict[str, int]]]


def amount_changes(queues: Queues) -> Iterator[Change]:
    for blamed in queues.blamed(["queue-quota"], under("queue", rule=["uncovered"]), always=True):
        yield _cover(queues, blamed)
    for blamed in queues.blamed(_SHORT_OF_QUOTA, under("queue")):
        yield from _more_quota(queues, blamed)
    for blamed in queues.blamed(["borrowing-limit"], under("owner")):
        yield _borrow_more(queues, blamed)
    for blamed in queues.blamed(["lending-limit"], under("queue")):
        yield _lend_more(queues, blamed)
    for blamed in queues.blamed(["lent-out"], under("queue")):
        yield _lend_less(queues, blamed)


def _lacks(queues: Queues, blamed: Blamed) -> list[Lack]:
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


def _quota(queue: Queue, flavor: Flavor) -> Resources:
    return flavor.quota


def _peak(queues: Queues, queue: Queue, resource: str) -> float:
    """No pod asks for a resource that a transformation makes, so its peak is not known."""
    return queues.peak(queue, resource) or math.inf


def _step(queues: Queues, lack: Lack, has: int) -> int:
    queue, resource = lack.queue, lack.resource
    step = min(_peak(queues, queue, resource) - has, max(has, lack.needs, queue.largest(resource)))
    return max(lack.short, int(step))


def _gains(queues: Queues, steps: Sequence[tuple[Lack, int]], bound: _Bound) -> _Gains:
    """The steps, with what they call for in other resources, and on the manager or the workers."""
    gains: _Gains = defaultdict(lambda: defaultdict(dict))
    for (queue, flavor, resource, *_), step in (*steps, *_at_other_level(queues, steps, bound)):
        gain, has = gains[queue][flavor.name], bound(queue, flavor)
        gain[resource] = max(gain.get(resource, 0), step)
        for other in (each for each in has if each != resource):
            ratio = max((each[other] / each[resource] for each in queue.requests if each[resource]), default=0)
            most = min(queues.peak(queue, other), (has.get(resource, 0) + step) * ratio)
            # A queue that cannot borrow must itself have enough for its largest job.
            least = 0 if queue.cohorts else queue.largest(other) - has[other]
            if (more := math.ceil(min(most - has[other], max(step * ratio, least)))) > 0:
                gain[other] = max(gain.get(other, 0), more)
    return gains


def _at_other_level(queues: Queues, steps: Sequence[tuple[Lack, int]], bound: _Bound) -> Iterator[tuple[Lack, int]]:
    """A manager passes on no more than its own queue admits, and its workers run no more than theirs do."""
    groups = defaultdict(list)
    for lack, step in steps:
        groups[lack.flavor.name, lack.resource].append((lack, step))
    for (name, resource), group in groups.items():
        blamed = [lack.queue for lack, _ in group]
        if len({queue.is_on_manager for queue in blamed}) > 1:
            continue
        levels: dict[bool, list[tuple[Lack, float]]] = {True: [], False: []}
        for queue in queues.with_twins(blamed):
            # A manager's flavours need not have the workers' names.
            suitable = [each for each in queue.spec.all_flavors if resource in each.quota]
            if flavor := min(suitable, key=lambda each: each.name != name, default=None):
                has = bound(queue, flavor).get(resource, math.inf)
                levels[queue.is_on_manager == blamed[0].is_on_manager].append((Lack(queue, flavor, resource), has))
        if not levels[False]:
            continue
        own, other = (sum(has * lack.queue.copies for lack, has in levels[side]) for side in (True, False))
        gained, needs = sum(step * lack.queue.copies for lack, step in group), max(lack.needs for lack, _ in group)
        # A job runs whole on one worker, so all of the gain goes to the one that has the most room for it.
        twin, has = max(levels[False], key=lambda each: (_unassigned(queues, each[0]), each[1]))
        peak = _peak(queues, twin.queue, resource)
        if other < min(own + gained, peak) or has < needs:
            for_each = min(gained, own + gained - other) / twin.queue.copies
            if (more := min(max(for_each, needs), max(peak, needs) - has)) > 0:
                yield twin, math.ceil(more)


def _unassigned(queues: Queues, lack: Lack) -> float:
    """How much the nodes of the flavour have that no quota stands for. It is infinite if they lack the resource."""
    account = account_of(lack.queue.entry, lack.queue.spec, lack.flavor)
    return queues.levers.unassigned(account, lack.resource) if _capacity(queues, lack) else math.inf


def _capacity(queues: Queues, lack: Lack) -> int:
    return queues.levers.capacity(account_of(lack.queue.entry, lack.queue.spec, lack.flavor), lack.resource, {})


def _set_quotas(gains: _Gains) -> list[Edit | None]:
    return [
        set_amounts(queue.entry, "ClusterQueue", queue.name, QUOTA, _plus(queue.spec.all_flavors, "quota", gain))
        for queue, gain in gains.items()
    ]


def _plus(flavors: Iterable[Flavor], field: str, gain: Mapping[str, Mapping[str, int]]) -> dict[str, dict[str, int]]:
    return {
        each.name: {name: now + gain[each.name].get(name, 0) for name, now in getattr(each, field).items()}
        for each in flavors
        if each.name in gain
    }


def _more_quota(queues: Queues, blamed: Blamed) -> Iterator[Change]:
    steps = [(lack, _step(queues, lack, lack.flavor.quota[lack.resource])) for lack in _lacks(queues, blamed)]
    if not (steps := [(lack, step) for lack, step in steps if step]):
        return
    yield _move_quota(queues, blamed, steps)
    # It gets what no queue has been given, or else just enough for one more job.
    alone = []
    for lack, step in steps:
        room = (_capacity(queues, lack) or math.inf) - lack.flavor.quota[lack.resource]
        if room > 0:
            alone.append((lack, int(min(step, room, max(_unassigned(queues, lack), lack.needs, lack.short)))))
    is_beyond = any(step > _unassigned(queues, lack) for lack, step in alone)
    # Where the nodes are full too, more quota alone would only admit jobs that fit nowhere.
    if any(fact.get("nodes", "full" * is_beyond) != "full" for fact in blamed.facts):
        caution = "The quotas then add up to more than the nodes have, so a job may be admitted and find no node."
        title, edits = f"Raise the quota of the queue {blamed.name}", _set_quotas(_gains(queues, alone, _quota))
        if flavors := list(dict.fromkeys(lack.flavor.name for lack, _ in alone if _has_choice(lack))):
            title += f" for the flavour{'s' * (len(flavors) > 1)} {listed(flavors)}"
        yield blamed.change("quota", title, edits, caution * is_beyond)


def _has_choice(lack: Lack) -> bool:
    return sum(lack.resource in each.quota for each in lack.queue.spec.all_flavors) > 1


def _move_quota(queues: Queues, blamed: Blamed, steps: Sequence[tuple[Lack, int]]) -> Change:
    """It takes only what other queues' own work never needs, and only from those that do not lend it anyway."""
    moved: _Gains = defaultdict(lambda: defaultdict(dict))
    for queue, gain in _gains(queues, steps, _quota).items():
        others = [
            each
            for each in queues.of(queue.entry).values()
            if each is not queue and not (queue.cohorts and each.cohorts[-1:] == queue.cohorts[-1:])
        ]
        for flavor, wanted in gain.items():
            for resource, amount in wanted.items():
                spare = {each: _spare(queues, each, flavor, resource) for each in others}
                left = amount
                for giver in sorted(others, key=lambda each: -spare[each]):
                    if part := min(left, spare[giver]):
                        moved[giver][flavor][resource], left = -part, left - part
                moved[queue][flavor][resource] = amount - left
    is_enough = any(moved[lack.queue][lack.flavor.name][lack.resource] >= max(1, lack.short) for lack, _ in steps)
    givers = [each for each, gain in moved.items() if any(min(part.values()) < 0 for part in gain.values())]
    names = some(list(dict.fromkeys(each.name for each in givers)))
    caution = f"In this scenario, the work of {names} never needs the quota that is taken. Check that none will."
    title = f"Move quota from {names} to the queue {blamed.name}"
    return blamed.change("move-quota", title, _set_quotas(moved) if is_enough else (), caution)


def _spare(queues: Queues, queue: Queue, flavor: str, resource: str) -> int:
    has = next((each.quota.get(resource, 0) for each in queue.spec.all_flavors if each.name == flavor), 0)
    # What a transformation makes is in no request, so a queue that has work may need all of it.
    is_made = any(resource in each.outputs for each in queues.configuration_of(queue.entry).transformations)
    return 0 if not has or (is_made and queue.arrivals) else max(0, has - queues.peak(queue, resource))


def _flavors(queues: Queues, queue: Queue, kind: str, name: str) -> Sequence[Flavor]:
    """Those of a ClusterQueue or a Cohort in the same cluster as `queue`."""
    if kind == "Cohort":
        cohort = queues.cohorts_of(queue.entry).get(name)
        return cohort.flavors if cohort else ()
    other = queues.of(queue.entry).get(name)
    return other.spec.all_flavors if other else ()


def _borrow_more(queues: Queues, blamed: Blamed) -> Change:
    kind = blamed.facts[0]["owner_kind"]
    blamed = blamed._replace(facts=[fact for fact in blamed.facts if fact["owner_kind"] == kind])

    def owner(queue: Queue) -> str:
        return blamed.name if kind == "Cohort" else queue.name

    def bound(queue: Queue, flavor: Flavor) -> Resources:
        """A cohort's limit is shared with other queues, so this queue is sure only of its own quota."""
        limits = (each for each in _flavors(queues, queue, kind, owner(queue)) if each.name == flavor.name)
        return {
            name: flavor.quota.get(name, 0) + limit * (kind != "Cohort")
            for each in limits
            for name, limit in each.borrowing_limit.items()
        }

    # These limits bind too, so it is no use to raise the first alone.
    others = dict.fromkeys(_lenders(blamed), LENDING)
    others |= {("Cohort", name): BORROWING for fact in blamed.facts for name in under("limited_cohorts")(fact)}
    lacks = _lacks(queues, blamed)
    steps = [(each, _step(queues, each, bound(each.queue, each.flavor).get(each.resource, 0))) for each in lacks]
    edits = []
    for queue, gain in _largest_in_each_entry(_gains(queues, steps, bound)).items():
        limits = _plus(_flavors(queues, queue, kind, owner(queue)), "borrowing_limit", gain)
        edits.append(set_amounts(queue.entry, kind, owner(queue), BORROWING, limits))
        for (other, name), field in others.items():
            limits = _plus(_flavors(queues, queue, other, name), _FIELDS[field], gain)
            edits.append(set_amounts(queue.entry, other, name, field, limits))
    together = (
        ", with " + listed([f"the {field} of {name}" for (_, name), field in others.items()]) + "," if others else ""
    )
    title = f"Raise the borrowingLimit of the {kind} {blamed.name}{together}"
    return blamed.change("borrow", title, edits)


def _largest_in_each_entry(gains: _Gains) -> _Gains:
    """Several queues may be held back by the one limit."""
    first: dict[str, Queue] = {}
    merged: _Gains = defaultdict(lambda: defaultdict(dict))
    for queue, gain in gains.items():
        for flavor, amounts in gain.items():
            known = merged[first.setdefault(queue.entry.name, queue)][flavor]
            known |= {name: max(amount, known.get(name, 0)) for name, amount in amounts.items()}
    return merged


def _lenders(blamed: Blamed) -> list[tuple[str, str]]:
    """The kind and the name of each that has a lending limit in the way."""
    keys = (("ClusterQueue", "lenders"), ("Cohort", "lender_cohorts"))
    return list(dict.fromkeys((kind, name) for fact in blamed.facts for kind, key in keys for name in under(key)(fact)))


def _lend_more(queues: Queues, blamed: Blamed) -> Change:
    steps = [(lack, _step(queues, lack, lack.flavor.quota[lack.resource])) for lack in _lacks(queues, blamed)]
    lenders = _lenders(blamed)
    edits = [
        set_amounts(queue.entry, kind, name, LENDING, _plus(_flavors(queues, queue, kind, name), "lending_limit", gain))
        for queue, gain in _largest_in_each_entry(_gains(queues, steps, _quota)).items()
        for kind, name in lenders
    ]
    title = f"Raise the lendingLimit of {some([name for _, name in lenders])}, for the queue {blamed.name},"
    return blamed.change("lend-to", title, edits)


def _lend_less(queues: Queues, blamed: Blamed) -> Change:
    """This keeps the quota at hand, and unlike reclaiming it preempts nobody."""
    names, edits = {fact["flavor"] for fact in blamed.facts}, []
    for queue in queues.with_twins(queues.named(blamed.facts)):
        limits = {
            flavor.name: {
                resource: limit
                for resource, quota in flavor.quota.items()
                if (limit := max(0, quota - queues.peak(queue, resource))) < flavor.lending_limit.get(resource, quota)
            }
            for flavor in queue.spec.all_flavors
            if flavor.name in names and queue.cohorts
        }
        edits.append(set_amounts(queue.entry, "ClusterQueue", queue.name, LENDING, limits))
    title = f"Let the queue {blamed.name} lend only the quota that its own work never needs"
    return blamed.change("lend-less", title, edits, "Quota that it keeps stands idle whenever it has no work.")


def _cover(queues: Queues, blamed: Blamed) -> Change:
    """Kueue names only the first resource that a queue lacks, so all that its work asks for are added."""
    edits, added = [], dict[str, None]()
    for queue in queues.with_twins(queues.named(blamed.facts)):
        configuration, flavors = queues.configuration_of(queue.entry), queue.spec.all_flavors
        known = {"pods", *(name for flavor in flavors for name in flavor.quota)}
        known |= {each.input for each in configuration.transformations if each.replace}
        asked = dict.fromkeys(name for requests in queue.requests for name in requests)
        lacking = [
            name for name in asked if name not in known and not name.startswith(configuration.exclude_resource_prefixes)
        ]
        if lacking and not configuration.ignore_undeclared:
            quotas = {
                flavor.name: {
                    name: min(queues.peak(queue, name), _capacity(queues, Lack(queue, flavor, name)) or 2**63)
                    for name in lacking
                }
                for flavor in flavors
            }
            edits.append(patched(queue.entry, "ClusterQueue", queue.name, partial(_add_resources, quotas)))
            added |= dict.fromkeys(lacking)
    return blamed.change("cover", f"Give the queue {blamed.name} a quota for {some(list(added))}", edits)


def _add_resources(quotas: Mapping[str, Resources], manifest: Json) -> None:
    """Each flavour of a group must list all of its `coveredResources`, and in their order."""
    for group in (dig(manifest, "spec", "resourceGroups") or ())[:1]:
        for flavor in group["flavors"]:
            amounts = quotas[flavor["name"]]
            flavor["resources"] += [{"name": name, QUOTA: format_amount(name, amounts[name])} for name in amounts]
        if "coveredResources" in group:
            group["coveredResources"] += list(next(iter(quotas.values())))
