"""Nodes and the pods that take room on them, as each cluster's scheduler counts them: bound, or only assumed."""

from collections.abc import Mapping

from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod, PodTemplate
from towtank.clusters.kube.scheduler.node_info import NodeInfo


class Occupancy:
    """A pod on one of these nodes has its submitted name as `name`, and its object's name as `uid`."""

    def __init__(self, templates: Mapping[str, PodTemplate], events: LifeObserver) -> None:
        self._templates, self._events = templates, events
        # By cluster, then by name: the nodes that exist now.
        self._present: dict[str, dict[str, NodeInfo]] = {}
        # By cluster and name. A node that was removed stays here, with no room, because its pods outlive it.
        self._nodes: dict[tuple[str, str], NodeInfo] = {}
        self._places: dict[tuple[str, str], NodeInfo] = {}
        # The scheduler of each pod that holds room but is not bound yet.
        self._assumed: dict[tuple[str, str], str] = {}

    def node(self, cluster: str, name: str) -> NodeInfo:
        if (info := self._nodes.get((cluster, name))) is None:
            info = self._nodes[cluster, name] = NodeInfo(Node(name=name))
        return info

    def of(self, cluster: str) -> Mapping[str, NodeInfo]:
        return self._present.get(cluster, {})

    def is_assumed(self, cluster: str, name: str) -> bool:
        return (cluster, name) in self._assumed

    def with_assumed_pods(self, cluster: str) -> list[NodeInfo]:
        return list(dict.fromkeys(self._places[key] for key in self._assumed if key[0] == cluster))

    def bound_only(self, cluster: str, node: NodeInfo) -> NodeInfo:
        """The node as the API server knows it, without the pods that are only assumed there."""
        assumed = [pod for name, pod in node.pods.items() if (cluster, name) in self._assumed]
        return node.trial(removed=assumed) if assumed else node

    def on_node_written(self, record: log.NodeWritten) -> None:
        self._events.node_changing(record.at)
        info, present = self.node(record.cluster, record.node.name), self._present.setdefault(record.cluster, {})
        if record.gone:
            info.node = Node(name=info.name)
            present.pop(info.name, None)
        else:
            info.node, present[info.name] = record.node, info
        self._events.node_changed(record.cluster, info, record.at)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        key = (record.cluster, record.name)
        # A scheduler that picks "cluster/node" takes the room with a copy of the pod, which is bound there.
        if "/" in record.node:
            return
        if not record.reason and key not in self._places and (template := self._templates.get(record.pod)) is not None:
            self._assumed[key] = record.scheduler
            self._place(record, template, record.at)

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if self._assumed.pop((record.cluster, record.name), None) is not None and record.reason:
            self.release(record.cluster, record.name, record.at)

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        """A scheduler that restarts forgets what it had assumed."""
        restarted = (record.cluster, record.component.removesuffix("-scheduler"))
        for key in [key for key, scheduler in self._assumed.items() if (key[0], scheduler) == restarted]:
            del self._assumed[key]
            self.release(*key, record.at)

    def bind(self, copy: PodCopy, at: float) -> None:
        key = (copy.cluster, copy.name)
        self._assumed.pop(key, None)
        place, template = self._places.get(key), copy.template or self._templates.get(copy.pod)
        if template is not None and (place is None or place.name != copy.node):
            self.release(*key, at)
            self._place(copy, template, at)

    def release(self, cluster: str, name: str, at: float) -> None:
        if (info := self._places.pop((cluster, name), None)) is not None:
            self._assumed.pop((cluster, name), None)
            self._events.node_changing(at)
            info.remove(info.pods[name])
            self._events.room_released(cluster, info, name, at)
            self._events.node_changed(cluster, info, at)

    def _place(self, where: PodCopy | log.CycleEnded, template: PodTemplate, at: float) -> None:
        self._events.node_changing(at)
        info = self._places[where.cluster, where.name] = self.node(where.cluster, where.node)
        info.add(Pod(name=where.pod, uid=where.name, spec=template.spec))
        self._events.node_filled(where.cluster, info, where.name, at)
