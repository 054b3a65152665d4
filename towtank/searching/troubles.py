"""The menu of what a real fleet could suffer. Each trouble is ordinary scenario events, and each ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from towtank.clusters.fleet.assembly import component_names
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.link import Link
from towtank.clusters.systems.admiralty.keys import virtual_node_name
from towtank.scenario.budget import TroubleKind
from towtank.scenario.cluster import Nodes
from towtank.scenario.fleet import Plan
from towtank.scenario.values import numbered

Data = dict[str, Any]

_CALLS = (
    ("PodChaperon", "patch"),
    ("PodChaperon", "create"),
    ("PodChaperon", "update"),
    ("PodChaperon", "delete"),
    ("PodChaperon", "list"),
    ("PodChaperon", "get"),
    ("Pod", "bind"),
    ("Pod", "create"),
    ("Pod", "update"),
    ("Pod", "patch"),
    ("Pod", "delete"),
)
_MOST_NODES = 3


def spread(random: Random, least: float, most: float) -> float:
    """As likely to fall in one order of magnitude as in another."""
    return math.exp(random.uniform(math.log(least), math.log(most)))


@dataclass(frozen=True)
class Scene:
    """Where and when a trouble strikes, and the pod that is under way then."""

    plan: Plan
    random: Random
    cluster: ClusterSpec
    # The cluster's name, or its group's if a fault is to hit all of that.
    place: str
    pod: str
    at: float
    length: float

    @property
    def links(self) -> list[Link]:
        """Those from other clusters to this one."""
        return [link for link in self.plan.fleet.links if link.target == self.cluster.name != link.source]

    @property
    def components(self) -> list[str]:
        return [name for name in component_names(self.plan.fleet, self.cluster) if name != "workload"]

    def lasting(self, **action: object) -> list[Data]:
        return [{"at": self.at, "cluster": self.place, **action, "for": self.length}]

    def paired(self, start: Data, end: Data) -> list[Data]:
        here = {"cluster": self.cluster.name}
        return [{"at": self.at, **here, **start}, {"at": round(self.at + self.length, 3), **here, **end}]

    def some_calls(self) -> Data:
        if self.random.random() < 0.2:
            return {"share": self.random.choice((0.2, 0.5, 0.8))}
        kind, verb = self.random.choice([call for call in _CALLS if self.cluster.is_target or call[0] == "Pod"])
        return {"resources": [kind], "verbs": [verb], **self.random.choice(({}, {}, {"calls": 1}, {"share": 0.5}))}

    def some_watches(self) -> Data:
        kinds = ["Pod", "Pod", "Node", *["PodChaperon"] * 3 * self.cluster.is_target]
        # A source's agent and scheduler watch their targets too.
        watchers = list(dict.fromkeys(self.components + ["admiralty-agent", "proxy-scheduler"] * bool(self.links)))
        scope = {"resources": [self.random.choice(kinds)], "components": [self.random.choice(watchers)]}
        return {key: value for key, value in scope.items() if self.random.random() < 0.7}

    def some_nodes(self) -> list[tuple[str, Nodes]]:
        entry = self.plan.layout.clusters[self.cluster.name][0]
        # Those of an autoscaled group come and go by themselves.
        fixed = [
            (name, group) for group in entry.nodes if not group.autoscale for name in numbered(group.name, group.count)
        ]
        return self.random.sample(fixed, min(len(fixed), self.random.randint(1, _MOST_NODES)))


def _outage(scene: Scene) -> list[Data]:
    return scene.lasting(apiServer=scene.random.choice(("hung", "down")))


def _partition(scene: Scene) -> list[Data]:
    if not (links := scene.links):
        return []
    return scene.lasting(cluster=scene.cluster.name, partition=scene.random.choice(links).source)


def _restart(scene: Scene) -> list[Data]:
    return scene.lasting(cluster=scene.cluster.name, restart=scene.random.choice(scene.components))


def _failed_calls(scene: Scene) -> list[Data]:
    fault = {"effect": scene.random.choice(("error", "lost-reply")), **scene.some_calls()}
    submits = any(group.cluster == scene.cluster.name for group in scene.plan.fleet.workload)
    if submits and fault["effect"] == "lost-reply" and "create" in fault.get("verbs", ["create"]):
        # The workload would try again, and might bring back a pod that was deleted meanwhile. The log knows pods
        # by name, so the checks would take the two for one.
        fault["components"] = scene.components
    return scene.lasting(fault=fault)


def _slow_calls(scene: Scene) -> list[Data]:
    effect = {"effect": "hang"} if scene.random.random() < 0.3 else {"effect": "delay", "delay": _delay(scene)}
    return scene.lasting(fault=effect | scene.some_calls())


def _failed_binds(scene: Scene) -> list[Data]:
    return scene.lasting(fault={"effect": "error", "verbs": ["bind"], "calls": scene.random.randint(1, 3)})


def _slow_watch(scene: Scene) -> list[Data]:
    return scene.lasting(fault={"effect": "slow-watch", "delay": _delay(scene), **scene.some_watches()})


def _delay(scene: Scene) -> float:
    return round(spread(scene.random, 0.1, max(0.2, min(scene.length, 20.0))), 2)


def _broken_watch(scene: Scene) -> list[Data]:
    return [{"at": scene.at, "cluster": scene.place, "breakWatches": scene.some_watches()}]


def _node_loss(scene: Scene) -> list[Data]:
    if not (nodes := scene.some_nodes()):
        return []
    same = {"allocatable", "labels", "taints", "unschedulable"}
    back = [
        {"name": name, **group.model_dump(include=same, by_alias=True, exclude_unset=True)} for name, group in nodes
    ]
    return scene.paired({"removeNodes": [name for name, _ in nodes]}, {"addNodes": back})


def _cordon(scene: Scene) -> list[Data]:
    names = [name for name, group in scene.some_nodes() if not group.unschedulable]
    virtual = [virtual_node_name(link) for link in scene.plan.fleet.links if link.source == scene.cluster.name]
    if virtual and (not names or scene.random.random() < 0.5):
        names = [scene.random.choice(virtual)]
    return [
        event
        for name in names
        for event in scene.paired(
            *({"patch": {"kind": "Node", "name": name, "unschedulable": on}} for on in (True, False))
        )
    ]


def _refused_pods(scene: Scene) -> list[Data]:
    if not scene.links or scene.cluster.is_source:
        return []
    name = f"freeze-{scene.random.randrange(16**4):04x}"
    return scene.paired(
        {"create": {"webhooks": [{"name": name}]}}, {"delete": {"kind": "ValidatingWebhook", "name": name}}
    )


def _pod_deletion(scene: Scene) -> list[Data]:
    return [{"at": scene.at, "deletePod": scene.pod}] if scene.pod else []


def _eviction(scene: Scene) -> list[Data]:
    if not scene.links or not scene.pod:
        return []
    return [{"at": scene.at, "cluster": scene.place, "delete": {"kind": "Pod", "of": scene.pod}}]


def _target_removal(scene: Scene) -> list[Data]:
    if not scene.links:
        return []
    first = scene.random.choice(scene.links)
    namespaces = [link.namespace for link in scene.links if link.source == first.source]
    if "" in namespaces and len(namespaces) > 1:
        return []
    scope = {"namespaces": namespaces} if first.namespace else {"kind": "ClusterTarget"}
    back = {"cluster": first.target, "latency": first.latency, **scope}
    source = {"cluster": first.source}
    return scene.paired(source | {"removeTarget": first.target}, source | {"addTarget": back})


# Each gives no events where it cannot happen. The number is its weight.
MENU: dict[TroubleKind, tuple[Callable[[Scene], list[Data]], int]] = {
    "outage": (_outage, 3),
    "partition": (_partition, 3),
    "restart": (_restart, 4),
    "failed-calls": (_failed_calls, 4),
    "slow-calls": (_slow_calls, 3),
    "failed-binds": (_failed_binds, 2),
    "slow-watch": (_slow_watch, 4),
    "broken-watch": (_broken_watch, 1),
    "node-loss": (_node_loss, 1),
    "cordon": (_cordon, 2),
    "refused-pods": (_refused_pods, 1),
    "pod-deletion": (_pod_deletion, 2),
    "eviction": (_eviction, 1),
    "target-removal": (_target_removal, 1),
}
