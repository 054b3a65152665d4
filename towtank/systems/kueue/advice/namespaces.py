"""Raises the ResourceQuotas that would refuse the pods of the jobs that a raised queue admits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from towtank.advising.change import Change
from towtank.advising.edits import patched
from towtank.advising.missing import quota_use
from towtank.clusters.kube.objects import Pod, ResourceQuota
from towtank.clusters.kube.objects.quantity import format_amount, parse_amount
from towtank.manifests.fields import Json
from towtank.systems.kueue.advice.accounts import rounded_up
from towtank.systems.kueue.advice.queues import Queue, Queues
from towtank.systems.kueue.advice.steps import Gains, Lack, capacity
from towtank.terminal import some


def raising(queues: Queues, change: Change, gains: Gains) -> Change:
    """The change with those patches. Where both limits bind, neither helps alone."""
    raised = [
        queue for queue, gain in gains.items() if any(max(each.values(), default=0) > 0 for each in gain.values())
    ]
    users: dict[tuple[str, str], list[Queue]] = {}
    # A manager makes no pods.
    for queue in (each for each in queues.with_twins(raised) if change.edits and not each.is_on_manager):
        for namespace in dict.fromkeys(team.namespace for team in queue.teams):
            users.setdefault((queue.entry.name, namespace), []).append(queue)
    edits, names = [], dict[str, None]()
    for (_, namespace), group in users.items():
        for quota in queues.evidence.objects_of(group[0].entry, ResourceQuota):
            if quota.namespace == namespace:
                make_room = partial(_make_room, queues, group, gains, namespace)
                if edit := patched(group[0].entry, "ResourceQuota", quota.name, make_room, namespace):
                    edits.append(edit)
                    names[quota.key] = None
    if not edits:
        return change
    title = f"{change.title}, and raise the ResourceQuota {some(list(names))} to match"
    return replace(change, title=title, edits=[*change.edits, *edits])


def _make_room(queues: Queues, group: Sequence[Queue], gains: Gains, namespace: str, manifest: Json) -> None:
    hard, demand, entry = manifest["spec"]["hard"], queues.demand, group[0].entry
    own = {queue: [shape for shape in queues.shapes(queue) if shape.namespace == namespace] for queue in group}
    queued = {shape for shapes in own.values() for shape in shapes}
    here = [each for each in demand.shapes if each.namespace == namespace and each.origin in entry.names()]
    running = [pod.spec for pod in queues.evidence.objects_of(entry, Pod) if pod.namespace == namespace]
    # A count of objects includes those that have finished, so it does not follow the queue's quota.
    for limit in (each for each in hard if not each.startswith("count/")):
        uses = {
            shape: quota_use(limit, shape.requests, shape.limits)
            for shape in (*here, *(each for shapes in own.values() for each in shapes))
        }
        admitted = 0.0
        for queue, shapes in own.items():
            users = [shape for shape in shapes if uses[shape]]
            bounds = (
                amount * max(uses[shape] / shape.requests[resource] for shape in users)
                for resource, amount in _admits(queues, queue, gains.get(queue, {})).items()
                if users and amount < math.inf and all(resource in shape.requests for shape in users)
            )
            admitted += min(demand.peak({shape: uses[shape] for shape in shapes}), *bounds, math.inf)
        rest = demand.peak({shape: use for shape, use in uses.items() if shape not in queued})
        held = sum(quota_use(limit, spec.requests, spec.limits) for spec in running)
        needed = held + math.ceil(round(min(demand.peak(uses), admitted + rest), 3))
        if admitted and needed > parse_amount(limit, str(hard[limit])):
            hard[limit] = format_amount(limit, rounded_up(limit, needed))


def _admits(queues: Queues, queue: Queue, gain: Mapping[str, Mapping[str, int]]) -> dict[str, float]:
    """The most of each resource that it may then have in use. A queue that borrows may fill its nodes."""
    most: dict[str, float] = {}
    for flavor in queue.spec.all_flavors:
        for name, quota in flavor.quota.items():
            own = quota + flavor.borrowing_limit.get(name, math.inf if queue.cohorts else 0)
            now = min(own, capacity(queues, Lack(queue, flavor, name)))
            most[name] = most.get(name, 0) + now + gain.get(flavor.name, {}).get(name, 0)
    return most
