"""The faults that a search injects. Each is a list of ordinary scenario events, and lasts a limited time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar

from towtank.analysis.checks import Check
from towtank.clusters.fleet.assembly import component_names
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.link import Link
from towtank.registry import parts
from towtank.scenario.cluster import Nodes
from towtank.scenario.fleet import Plan
from towtank.scenario.model import TroubleKind
from towtank.scenario.values import numbered

Data = dict[str, Any]

_POD_VERBS = ("bind", "create", "update", "patch", "delete")
_MAX_NODES = 3


class SystemFaults:
    """The part `faults` of a system: where a search can hurt it. Without one, it gets only Kubernetes' own faults."""

    # The components of a source that watch its targets.
    remote_watchers: ClassVar[Sequence[str]] = ()
    # Whether a pod's copy can be evicted from a target, and whether a target can be removed and added again.
    suffers_eviction: ClassVar[bool] = False
    suffers_target_removal: ClassVar[bool] = False
    # The checks that a search adds to each scenario, by the `module:name` under which a scenario file loads them.
    checks: ClassVar[Mapping[str, type[Check]]] = {}

    @staticmethod
    def calls(cluster: ClusterSpec) -> Mapping[str, Sequence[str]]:
        """The kinds through which it hands work on in a cluster, each with the verbs that it uses."""
        return {}


def system_faults() -> dict[str, type[SystemFaults]]:
    return parts("faults", SystemFaults)


def log_uniform(random: Random, least: float, most: float) -> float:
    """A random number that is as likely to fall in one order of magnitude as in another."""
    return math.exp(random.uniform(math.log(least), math.log(most)))


@dataclass(frozen=True)
class FaultSite:
    """Where and when a fault happens, and the pod that is being scheduled then."""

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
        """The links from other clusters to this one."""
        return [link for link in self.plan.fleet.links if link.target == self.cluster.name != link.source]

    @property
    def components(self) -> list[str]:
        return [name for name in component_names(self.plan.fleet, self.cluster) if name != "workload"]

    @property
    def system(self) -> type[SystemFaults]:
        """The scenario's system."""
        return system_faults().get(self.plan.scenario.system, SystemFaults)

    @property
    def system_calls(self) -> dict[str, Sequence[str]]:
        """The calls of all the systems that this cluster has."""
        installed = (system_faults().get(name, SystemFaults) for name in self.cluster.systems)
        return {kind: verbs for system in installed for kind, verbs in system.calls(self.cluster).items()}

    def lasting(self, **action: object) -> list[Data]:
        return [{"at": self.at, "cluster": self.place, **action, "for": self.length}]

    def paired(self, start: Data, end: Data) -> list[Data]:
        here = {"cluster": self.cluster.name}
        return [{"at": self.at, **here, **start}, {"at": round(self.at + self.length, 3), **here, **end}]

    def some_calls(self) -> Data:
        if self.random.random() < 0.2:
            return {"share": self.random.choice((0.2, 0.5, 0.8))}
        calls = self.system_calls | {"Pod": _POD_VERBS}
        kind, verb = self.random.choice([(kind, verb) for kind, verbs in calls.items() for verb in verbs])
        return {"resources": [kind], "verbs": [verb], **self.random.choice(({}, {}, {"calls": 1}, {"share": 0.5}))}

    def some_watches(self) -> Data:
        kinds = ["Pod", "Pod", "Node", *list(self.system_calls) * 3]
        remote = self.system.remote_watchers if self.links else ()
        watchers = list(dict.fromkeys([*self.components, *remote]))
        scope = {"resources": [self.random.choice(kinds)], "components": [self.random.choice(watchers)]}
        return {key: value for key, value in scope.items() if self.random.random() < 0.7}

    def some_nodes(self) -> list[tuple[str, Nodes]]:
        entry = self.plan.layout.clusters[self.cluster.name][0]
        # Autoscaled nodes are left out, since they may not exist when the fault happens.
        fixed = [
            (name, group) for group in entry.nodes if not group.autoscale for name in numbered(group.name, group.count)
        ]
        return self.random.sample(fixed, min(len(fixed), self.random.randint(1, _MAX_NODES)))


def _outage(site: FaultSite) -> list[Data]:
    return site.lasting(apiServer=site.random.choice(("hung", "down")))


def _partition(site: FaultSite) -> list[Data]:
    if not (links := site.links):
        return []
    return site.lasting(cluster=site.cluster.name, partition=site.random.choice(links).source)


def _restart(site: FaultSite) -> list[Data]:
    return site.lasting(cluster=site.cluster.name, restart=site.random.choice(site.components))


def _failed_calls(site: FaultSite) -> list[Data]:
    fault = {"effect": site.random.choice(("error", "lost-reply")), **site.some_calls()}
    submits = any(group.cluster == site.cluster.name for group in site.plan.fleet.workload)
    if submits and fault["effect"] == "lost-reply" and "create" in fault.get("verbs", ["create"]):
        # The workload would try again, and might bring back a pod that was deleted meanwhile. The log knows pods
        # by name, so the checks would take the two for one.
        fault["components"] = site.components
    return site.lasting(fault=fault)


def _slow_calls(site: FaultSite) -> list[Data]:
    effect = {"effect": "hang"} if site.random.random() < 0.3 else {"effect": "delay", "delay": _delay(site)}
    return site.lasting(fault=effect | site.some_calls())


def _failed_binds(site: FaultSite) -> list[Data]:
    return site.lasting(fault={"effect": "error", "verbs": ["bind"], "calls": site.random.randint(1, 3)})


def _slow_watch(site: FaultSite) -> list[Data]:
    return site.lasting(fault={"effect": "slow-watch", "delay": _delay(site), **site.some_watches()})


def _delay(site: FaultSite) -> float:
    return round(log_uniform(site.random, 0.1, max(0.2, min(site.length, 20.0))), 2)


def _broken_watch(site: FaultSite) -> list[Data]:
    return [{"at": site.at, "cluster": site.place, "breakWatches": site.some_watches()}]


def _node_loss(site: FaultSite) -> list[Data]:
    if not (nodes := site.some_nodes()):
        return []
    same = {"allocatable", "labels", "taints", "unschedulable"}
    back = [
        {"name": name, **group.model_dump(include=same, by_alias=True, exclude_unset=True)} for name, group in nodes
    ]
    return site.paired({"removeNodes": [name for name, _ in nodes]}, {"addNodes": back})


def _cordon(site: FaultSite) -> list[Data]:
    names = [name for name, group in site.some_nodes() if not group.unschedulable]
    links = (link for link in site.plan.fleet.links if link.source == site.cluster.name)
    virtual = list(filter(None, map(site.plan.layout.system.virtual_node, links)))
    if virtual and (not names or site.random.random() < 0.5):
        names = [site.random.choice(virtual)]
    return [
        event
        for name in names
        for event in site.paired(
            *({"patch": {"kind": "Node", "name": name, "unschedulable": on}} for on in (True, False))
        )
    ]


def _refused_pods(site: FaultSite) -> list[Data]:
    if not site.links or site.cluster.is_source:
        return []
    name = f"freeze-{site.random.randrange(16**4):04x}"
    return site.paired(
        {"create": {"webhooks": [{"name": name}]}}, {"delete": {"kind": "ValidatingWebhook", "name": name}}
    )


def _pod_deletion(site: FaultSite) -> list[Data]:
    return [{"at": site.at, "deletePod": site.pod}] if site.pod else []


def _eviction(site: FaultSite) -> list[Data]:
    if not site.links or not site.pod or not site.system.suffers_eviction:
        return []
    return [{"at": site.at, "cluster": site.place, "delete": {"kind": "Pod", "of": site.pod}}]


def _target_removal(site: FaultSite) -> list[Data]:
    if not site.links or not site.system.suffers_target_removal:
        return []
    first = site.random.choice(site.links)
    namespaces = [link.namespace for link in site.links if link.source == first.source]
    if "" in namespaces and len(namespaces) > 1:
        return []
    scope = {"namespaces": namespaces} if first.namespace else {"kind": "ClusterTarget"}
    back = {"cluster": first.target, "latency": first.latency, **scope}
    source = {"cluster": first.source}
    return site.paired(source | {"removeTarget": first.target}, source | {"addTarget": back})


# Each fault's function and weight. A function returns no events if its fault cannot happen in that cluster.
FAULTS: dict[TroubleKind, tuple[Callable[[FaultSite], list[Data]], int]] = {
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
