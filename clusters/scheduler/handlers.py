"""Carries informers' news into the scheduler's cache and queue."""

from functools import partial

from clusters.objects import Node, Pod
from clusters.scheduler.cache import Cache, NodeInfo
from clusters.scheduler.plugin import Event
from clusters.scheduler.plugins.node_resources import shortages
from clusters.scheduler.queue import SchedulingQueue


def might_fit(node: NodeInfo, pod: Pod) -> bool:
    """The quick check that decides whether a new or changed node is worth waking a pod for."""
    placement = pod.spec.placement
    return (
        not shortages(pod, node)
        and placement.selects(node.name, node.node.labels)
        and placement.untolerated(node.node.taints, ("NoSchedule",)) is None
    )


def _wants_to_be_near(bound: Pod, pod: Pod) -> bool:
    return any(
        term.weight == 0 and term.selector is not None and term.selector.matches(bound.labels)
        for term in pod.spec.placement.affinity
    )


def _node_change(old: Node, new: Node) -> tuple[Event, str] | None:
    if old.unschedulable and not new.unschedulable:
        return Event.NODE_TAINTS, "NodeSpecUnschedulableChange"
    if old.allocatable != new.allocatable:
        return Event.NODE_ALLOCATABLE, "NodeAllocatableChange"
    if old.labels != new.labels:
        return Event.NODE_LABELS, "NodeLabelChange"
    if old.taints != new.taints:
        return Event.NODE_TAINTS, "NodeTaintChange"
    if old.annotations != new.annotations:
        return Event.NODE_ANNOTATIONS, "NodeAnnotationChange"
    return None


class Handlers:
    def __init__(self, cache: Cache, queue: SchedulingQueue) -> None:
        self._cache, self._queue = cache, queue

    def on_node(self, old: Node | None, new: Node | None) -> None:
        if new is None:
            assert old is not None
            self._cache.remove_node(old.name)
            return
        info = self._cache.set_node(new)
        if (change := (Event.NODE_ADDED, "NodeAdd") if old is None else _node_change(old, new)) is not None:
            self._queue.on_event(*change, partial(might_fit, info))

    def on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            assert old is not None
            if old.node:
                self._cache.remove_pod(old)
                self._queue.on_event(Event.POD_DELETED, "AssignedPodDelete")
            else:
                # If it is assumed, it keeps its room until its binding cycle fails.
                self._queue.delete(old)
        elif new.node:
            self._cache.add_pod(new)
            if old is not None and old.node:
                self._queue.on_event(Event.POD_UPDATED, "AssignedPodUpdate", partial(_wants_to_be_near, new))
            else:
                self._queue.delete(new)
                self._queue.on_event(Event.POD_ADDED, "AssignedPodAdd", partial(_wants_to_be_near, new))
        elif old is None:
            self._queue.add(new)
        elif not self._cache.is_assumed(new):
            self._queue.update(old, new)
