"""Carries informers' news into the scheduler's cache and queue."""

from functools import partial

from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.scheduler.cache import Cache
from towtank.clusters.kube.scheduler.framework import Framework
from towtank.clusters.kube.scheduler.handle import TermMatcher
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugins.node_ports import has_free_ports
from towtank.clusters.kube.scheduler.plugins.node_resources import shortages
from towtank.clusters.kube.scheduler.queue import SchedulingQueue
from towtank.clusters.kube.scheduler.status import Event


def might_fit(node: NodeInfo, pod: Pod) -> bool:
    """The quick check that decides whether a new or changed node is worth waking a pod for."""
    placement = pod.spec.placement
    return (
        not shortages(pod, node)
        and placement.selects(node.name, node.node.labels)
        and has_free_ports(pod, node)
        and placement.untolerated(node.node.taints, ("NoSchedule",)) is None
    )


def _node_changes(old: Node | None, new: Node) -> list[tuple[Event, str]]:
    if old is None:
        return [(Event.NODE_ADDED, "NodeAdd")]
    changes = (
        (old.unschedulable and not new.unschedulable, Event.NODE_TAINTS, "NodeSpecUnschedulableChange"),
        (old.allocatable != new.allocatable, Event.NODE_ALLOCATABLE, "NodeAllocatableChange"),
        (old.labels != new.labels, Event.NODE_LABELS, "NodeLabelChange"),
        (old.taints != new.taints, Event.NODE_TAINTS, "NodeTaintChange"),
        (old.annotations != new.annotations, Event.NODE_ANNOTATIONS, "NodeAnnotationChange"),
    )
    return [(event, why) for happened, event, why in changes if happened]


class Handlers:
    def __init__(self, cache: Cache, queue: SchedulingQueue, framework: Framework, terms: TermMatcher) -> None:
        self._cache, self._queue, self._framework, self._terms = cache, queue, framework, terms
        self._nominations = framework.nominations

    def on_node(self, old: Node | None, new: Node | None) -> None:
        if new is None:
            assert old is not None
            self._cache.remove_node(old.name)
            return
        info = self._cache.set_node(new)
        for change in _node_changes(old, new):
            self._queue.on_event(*change, partial(might_fit, info))

    def on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            assert old is not None
            if old.node:
                self._cache.remove_pod(old)
                self._queue.on_event(Event.POD_DELETED, "AssignedPodDelete")
            else:
                self._queue.delete(old)
                self._nominations.set(old, "")
                # An assumed pod keeps its room until its binding cycle fails. Only a wait in Permit is cut short.
                if self._framework.reject_waiting_pod(old, "removed"):
                    self._queue.on_event(Event.POD_DELETED, "AssignedPodDelete")
        elif new.node:
            self._cache.add_pod(new)
            if old is not None and old.node:
                self._queue.on_event(Event.POD_UPDATED, "AssignedPodUpdate", partial(self._wants_to_be_near, new))
            else:
                self._queue.delete(new)
                self._nominations.set(new, "")
                self._queue.on_event(Event.POD_ADDED, "AssignedPodAdd", partial(self._wants_to_be_near, new))
        elif old is None:
            self._queue.add(new)
            self._nominations.set(new, new.status.nominated_node)
        elif not self._cache.is_assumed(new):
            self._queue.update(old, new)
            self._nominations.update(old, new)

    def on_pod_tombstone(self, pod: Pod) -> None:
        """The pod may have been bound while the watch was down, so any room that it was assumed to take is freed."""
        if not pod.node:
            self._cache.remove_pod(pod)
            self._queue.on_event(Event.POD_DELETED, "AssignedPodDelete")

    def _wants_to_be_near(self, bound: Pod, pod: Pod) -> bool:
        affinity = pod.spec.placement.affinity
        return bool(affinity) and any(not term.weight and self._terms.matches(term, pod, bound) for term in affinity)
