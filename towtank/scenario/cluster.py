"""Clusters as a scenario describes them."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from msgspec.structs import replace
from pydantic import BeforeValidator, Field, model_validator

from towtank.clusters.fleet.kinds import AnyObject
from towtank.clusters.kube import objects
from towtank.clusters.kube.api.journal import RESIDENT
from towtank.clusters.kube.controllers.autoscaler import NodeGroup, group_node
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.scenario.distributions import Distribution
from towtank.scenario.placement import Taint
from towtank.scenario.pod import PodFields
from towtank.scenario.queues import Qualified, Queue, split_qualified
from towtank.scenario.tuning import ClusterSettings
from towtank.scenario.values import (
    MAX_NODES,
    MAX_TARGETS,
    Duration,
    FieldError,
    Labels,
    Name,
    Priority,
    Quantities,
    Section,
    amounts,
    numbered,
)

DEFAULT_SOURCE = "source"
_PODS_PER_NODE = "110"


class Resident(PodFields):
    """Pods that already run on each node of a group. They take room, and are no part of the workload."""

    name: Name
    count: int | None = Field(default=None, ge=0, le=1000)

    @model_validator(mode="after")
    def _check_run_for(self) -> Self:
        if isinstance(self.run_for, Distribution):
            raise FieldError(["runFor"], "a pod that already runs takes one duration, such as 10m")
        return self


class Autoscale(Section):
    min: int = Field(default=0, ge=0, le=MAX_NODES)
    max: int = Field(ge=1, le=MAX_NODES)
    provisioning_time: Duration = 60.0

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min > self.max:
            raise FieldError(["min"], f"is above max ({self.max}); lower it")
        return self


class Nodes(Section):
    name: Name
    count: int | None = Field(default=None, ge=0, le=MAX_NODES)
    allocatable: Quantities = Field(description="`pods` is 110 unless given.")
    labels: Labels = {}
    taints: list[Taint] = []
    unschedulable: bool = False
    running: list[Resident] = []
    autoscale: Autoscale | None = Field(default=None, description="The group starts at `count`, or else at `min`.")
    price: float | None = Field(default=None, ge=0, le=1e9, description="What one node costs for an hour.")
    mean_lifetime: Duration | None = Field(
        default=None, ge=1, description="Each node is lost at random, after this long on average, as spot nodes are."
    )

    @property
    def first_size(self) -> int:
        if self.autoscale:
            return max(self.count or 0, self.autoscale.min)
        return 1 if self.count is None else self.count

    def template(self) -> objects.Node:
        return objects.Node(
            name=self.name,
            labels=self.labels,
            allocatable=amounts({"pods": _PODS_PER_NODE, **self.allocatable}),
            taints=tuple(taint.build() for taint in self.taints),
            unschedulable=self.unschedulable,
            price=self.price,
            mean_lifetime=self.mean_lifetime,
        )

    def nodes(self) -> list[objects.Node]:
        template = self.template()
        if self.autoscale:
            return [group_node(template, index) for index in range(self.first_size)]
        names = numbered(self.name, self.count)
        return [replace(template, name=name, labels={HOSTNAME: name, **self.labels}) for name in names]

    def residents(self) -> Iterator[objects.Pod]:
        running = objects.PodStatus("Running", objects.Condition(True), started=0.0)
        for resident in self.running:
            template = resident.template(elect=False)
            mark = {RESIDENT: ""}
            for node in self.nodes():
                for name in numbered(f"{resident.name}.{node.name}", resident.count):
                    yield replace(template.named(name), node=node.name, annotations=mark, status=running)

    def node_group(self) -> NodeGroup | None:
        scale = self.autoscale
        return NodeGroup(self.template(), scale.min, scale.max, scale.provisioning_time) if scale else None


class PriorityClass(Section):
    harmless = frozenset({"description"})

    name: Name
    value: Priority
    global_default: bool = False
    preemption_policy: Literal["PreemptLowerPriority", "Never"] = "PreemptLowerPriority"


class Quota(Section):
    unmodelled = frozenset({"scopes", "scopeSelector"})

    name: Name = "quota"
    namespace: Name = "default"
    hard: Quantities


class Webhook(Section):
    """A validating webhook that refuses the pods with these labels. A delegate's keys have Admiralty's prefix."""

    name: Name
    operations: list[Literal["create", "update"]] = ["create"]
    match_labels: Labels = {}
    message: str = "not allowed"


class Contents(Section):
    """The objects of a cluster, at the start or when an event creates them."""

    namespaces: list[Name] = Field(
        default=[], description='Besides "default", and those that other objects here are in.'
    )
    service_accounts: list[Qualified] = Field(default=[], description='Besides each namespace\'s "default".')
    priority_classes: list[PriorityClass] = []
    quotas: list[Quota] = []
    volume_claims: list[Qualified] = []
    webhooks: list[Webhook] = []
    queues: list[Queue] = Field(default=[], description="With an empty list, Kueue runs and has no queue.")
    nodes: list[Nodes] = []

    def objects(self) -> Iterator[tuple[tuple[str, int], AnyObject]]:
        """Each object, with the place in this section that describes it."""
        for index, name in enumerate(self.namespaces):
            yield ("namespaces", index), namespace_object(name)
        for index, (namespace, name) in enumerate(map(split_qualified, self.service_accounts)):
            yield ("serviceAccounts", index), objects.ServiceAccount(name=name, namespace=namespace)
        for index, (namespace, name) in enumerate(map(split_qualified, self.volume_claims)):
            yield ("volumeClaims", index), objects.PersistentVolumeClaim(name=name, namespace=namespace)
        for index, each in enumerate(self.priority_classes):
            never = each.preemption_policy == "Never"
            built = objects.PriorityClass(
                name=each.name, value=each.value, global_default=each.global_default, never_preempts=never
            )
            yield ("priorityClasses", index), built
        for index, quota in enumerate(self.quotas):
            yield (
                ("quotas", index),
                objects.ResourceQuota(name=quota.name, namespace=quota.namespace, hard=amounts(quota.hard)),
            )
        for index, hook in enumerate(self.webhooks):
            webhook = objects.ValidatingWebhook(
                name=hook.name, operations=tuple(hook.operations), match_labels=hook.match_labels, message=hook.message
            )
            yield ("webhooks", index), webhook
        for index, queue in enumerate(self.queues):
            yield from ((("queues", index), thing) for thing in queue.objects())
        for index, group in enumerate(self.nodes):
            yield from ((("nodes", index), node) for node in group.nodes())
            yield from ((("nodes", index), pod) for pod in group.residents())


def namespace_object(name: str) -> objects.Namespace:
    return objects.Namespace(name=name, labels={"kubernetes.io/metadata.name": name})


class Cluster(Contents):
    name: Name
    count: int | None = Field(default=None, ge=1, le=MAX_TARGETS)
    ledger: bool = Field(
        default=False, description="Its schedulers run a plugin that keeps its own record of nodes' use."
    )
    settings: ClusterSettings = Field(default={}, description="Of its API server and its own components.")

    def names(self) -> list[str]:
        return numbered(self.name, self.count)

    @property
    def has_kueue(self) -> bool:
        """`queues: []` is a Kueue whose last queue is gone, where jobs wait."""
        return "queues" in self.model_fields_set


class Target(Cluster):
    latency: Duration | None = Field(default=None, description="One way from a source. The default is loopback's.")


class TargetReference(Section):
    """A source's Targets for a cluster or a group, or with `kind: ClusterTarget` one for all namespaces."""

    cluster: Name
    kind: Literal["Target", "ClusterTarget"] = "Target"
    namespaces: list[Name] = Field(default=["default"], min_length=1)
    latency: Duration | None = None


def _from_name(written: Any) -> Any:
    return {"cluster": written} if isinstance(written, str) else written


Reference = Annotated[TargetReference, BeforeValidator(_from_name, json_schema_input_type=TargetReference | str)]


class Source(Cluster):
    targets: list[Reference] | None = Field(default=None, description="By default, all of the scenario's `targets`.")
