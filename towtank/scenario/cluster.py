"""Clusters as a scenario describes them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from msgspec.structs import replace
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from towtank.clusters.kube import objects
from towtank.clusters.kube.api.journal import RESIDENT
from towtank.clusters.kube.controllers.autoscaler import NodeGroup, group_node
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.files.documents import Unquoted, typed
from towtank.manifests import core
from towtank.manifests.fields import FieldError, Json, Remarks, Section, within
from towtank.manifests.kinds import converter_of, converters, implied_settings, read_all
from towtank.manifests.names import Labels, Name, NamespaceName
from towtank.manifests.placement import Taint
from towtank.manifests.pods import SYSTEM_CLASSES
from towtank.manifests.values import Duration, Quantities, parse_duration
from towtank.scenario.pod import Distribution, PodFields
from towtank.scenario.queues import IMPLIES_CHECK, Qualified, Queue, manifest
from towtank.scenario.tuning import ClusterSettings
from towtank.scenario.values import MAX_NODES, MAX_TARGETS, numbered

DEFAULT_SOURCE = "source"
# Karpenter gives each node this label, with the name of its NodePool.
NODE_POOL_LABEL = "karpenter.sh/nodepool"
_PODS_PER_NODE = "110"
_RUNNING = objects.PodStatus("Running", objects.Condition(True), started=0.0)


def _from_shorthand(*manifests: Json) -> list[objects.Object]:
    """The shorthand has been checked, and its warnings given."""
    things = read_all(manifests, Remarks(invalid={}))
    # Each entry of the shorthand has its own copy of what it refers to, which is therefore no object of the cluster.
    return [
        replace(thing, annotations={IMPLIES_CHECK: ""} if IMPLIES_CHECK in thing.annotations else {})
        for _, thing in things
        if not converters()[type(thing).__name__].is_copied
    ]


def _as_resident(pod: objects.Pod, node: str) -> objects.Pod:
    return replace(pod, node=node, annotations={RESIDENT: ""}, status=_RUNNING)


class Resident(PodFields):
    """Pods that already run on each node of a group. They take room, and are no part of the workload."""

    name: Name
    count: int | None = Field(default=None, ge=0, le=1000)

    @model_validator(mode="after")
    def _check_run_for(self) -> Self:
        if isinstance(self.run_for, Distribution):
            raise FieldError(["runFor"], "a pod that already runs takes one duration, such as 10m")
        return self


def _duration_or_never(written: Any) -> float | str:
    return "never" if written in ("never", "Never") else parse_duration(written)


class Autoscale(Section):
    min: int = Field(default=0, ge=0, le=MAX_NODES)
    max: int = Field(ge=0, le=MAX_NODES)
    provisioning_time: Duration = 60.0
    priority: int = Field(
        default=0, ge=-(2**31), lt=2**31, description="A group that suits a pod is used before any of lower priority."
    )
    consolidate_after: Annotated[Duration | Literal["never"], BeforeValidator(_duration_or_never)] | None = Field(
        default=None, description="Makes the group a Karpenter NodePool, whose empty nodes go after this long."
    )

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
        spec = self.model_dump(include={"taints", "unschedulable"})
        allocatable = {"pods": _PODS_PER_NODE, **self.allocatable}
        [node] = _from_shorthand(manifest("Node", self.name, spec=spec, status={"allocatable": allocatable}))
        assert isinstance(node, objects.Node)
        return replace(node, labels=self.labels, price=self.price, mean_lifetime=self.mean_lifetime)

    def nodes(self) -> list[objects.Node]:
        template = self.template()
        if self.autoscale:
            return [group_node(template, index) for index in range(self.first_size)]
        names = numbered(self.name, self.count)
        return [replace(template, name=name, labels={HOSTNAME: name, **self.labels}) for name in names]

    def residents(self, nodes: list[objects.Node]) -> Iterator[objects.Pod]:
        for resident in self.running:
            template = resident.template(elect=False)
            for node in nodes:
                for name in numbered(f"{resident.name}.{node.name}", resident.count):
                    yield _as_resident(template.named(name), node.name)

    def node_group(self) -> NodeGroup | None:
        if (scale := self.autoscale) is None:
            return None
        return NodeGroup(
            self.template(),
            minimum=scale.min,
            maximum=scale.max,
            provisioning_time=scale.provisioning_time,
            priority=scale.priority,
            consolidate_after=math.inf if scale.consolidate_after == "never" else scale.consolidate_after,
        )


class NodePool(Section):
    """A Karpenter NodePool as the real cluster has it. Its node groups have its name as karpenter.sh/nodepool."""

    name: Name
    api_version: str = Field(default="karpenter.sh/v1", pattern=r"^karpenter\.sh/[a-z0-9]{1,20}$")
    limits: Quantities = {}
    replicas: int | None = Field(default=None, ge=0, le=MAX_NODES)
    used: Quantities = Field(default={}, description="The capacity of its present nodes, which its limits count.")
    node_capacity: Quantities = Field(default={}, description="That of a new node; by default, what is allocatable.")
    guessed_size: Quantities = Field(default={}, description="What the import guessed that a new node has.")


class PriorityClass(core.PriorityClassFields):
    name: Name


class Quota(core.QuotaSpec):
    name: Name = "quota"
    namespace: NamespaceName = "default"
    hard: Quantities


class Webhook(Section):
    """A validating webhook that refuses the pods with these labels. A delegate's keys have Admiralty's prefix."""

    name: Name
    operations: list[Literal["create", "update"]] = ["create"]
    match_labels: Labels = {}
    message: str = "not allowed"


def _as_written(data: Any) -> Any:
    """With YAML's own types wherever they give the same text again, so that a label `1.30` stays as it is."""
    if isinstance(data, dict):
        return {str(key): _as_written(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_as_written(item) for item in data]
    if isinstance(data, Unquoted) and (data[:1].isdigit() or data[:1] == "-" or data in ("true", "false")):
        value = typed(data)
        return value if str(value).lower() == data else str(data)
    return data if isinstance(data, bool | int | float | None) else str(data)


def check_manifests(manifests: list[Json], info: ValidationInfo) -> list[Json]:
    """What they refer to may be elsewhere in the scenario, and is looked for once the fleet is planned."""
    context, manifests = info.context or {}, [_as_written(each) for each in manifests]
    for index, written in enumerate(manifests):
        with within(index):
            converter, kind = converter_of(written), written["kind"]
            if kind.endswith("List"):
                raise FieldError(["kind"], "is a list; put its items here instead")
            if kind in ("Job", "Deployment", "StatefulSet") or (converter and not converter.is_setup):
                raise FieldError(["kind"], f"a cluster cannot be given a {kind}; work goes in `workload`")
            spec = written.get("spec")
            if kind == "ResourceQuota" and isinstance(spec, dict) and (spec.get("scopes") or spec.get("scopeSelector")):
                problem = "a quota's scopes are not modelled; remove the quota, or its scopes if it covers all the work"
                raise FieldError(["spec"], problem)
    remarks = Remarks(invalid=context.get("invalid"))
    for index, thing in read_all(manifests, remarks, None):
        if isinstance(thing, objects.Pod) and not thing.node:
            raise FieldError([index, "spec", "nodeName"], "is missing; a pod that has no node yet goes in `workload`")
    if info.context is not None:
        info.context.setdefault("unmodelled", {}).update(remarks.unmodelled)
        info.context.setdefault("unknown in manifests", {}).update(remarks.unknown)
    return manifests


class Contents(Section):
    """The objects of a cluster, at the start or when an event creates them."""

    namespaces: list[NamespaceName] = Field(
        default=[], description='Besides "default", and those that other objects here are in.'
    )
    service_accounts: list[Qualified] = Field(default=[], description='Besides each namespace\'s "default".')
    priority_classes: list[PriorityClass] = []
    quotas: list[Quota] = []
    volume_claims: list[Qualified] = []
    webhooks: list[Webhook] = []
    queues: list[Queue] = Field(default=[], description="With an empty list, Kueue runs and has no queue.")
    nodes: list[Nodes] = []
    manifests: Annotated[list[Json], AfterValidator(check_manifests)] = Field(
        default=[], description="Kubernetes and Kueue manifests, as they are. The keys above are shorthand for such."
    )

    @property
    def has_kueue(self) -> bool:
        """`queues: []` is a Kueue whose last queue is gone, where jobs wait."""
        return "queues" in self.model_fields_set or any(map(self.holds, ("ClusterQueue", "LocalQueue")))

    def holds(self, kind: str) -> int:
        """How many of its `manifests` are of this kind."""
        return sum(each["kind"] == kind for each in self.manifests)

    def objects(self, beside: Iterable[Json] = ()) -> Iterator[tuple[tuple[str, int], objects.Object]]:
        """Each object, with the place in this section that describes it. Raises FieldError.

        Its manifests may refer to those `beside` them.
        """
        shorthand = {
            "namespaces": [[manifest("Namespace", name)] for name in self.namespaces],
            "serviceAccounts": [[manifest("ServiceAccount", name)] for name in self.service_accounts],
            "volumeClaims": [[manifest("PersistentVolumeClaim", name)] for name in self.volume_claims],
            "priorityClasses": [
                [manifest("PriorityClass", each.name) | each.model_dump(exclude={"name"})]
                for each in self.priority_classes
            ],
            "quotas": [
                [manifest("ResourceQuota", f"{each.namespace}/{each.name}", spec={"hard": each.hard})]
                for each in self.quotas
            ],
            "queues": [queue.manifests() for queue in self.queues],
        }
        for key, entries in shorthand.items():
            for index, manifests in enumerate(entries):
                yield from (((key, index), thing) for thing in _from_shorthand(*manifests))
        for index, hook in enumerate(self.webhooks):
            webhook = objects.ValidatingWebhook(
                name=hook.name, operations=tuple(hook.operations), match_labels=hook.match_labels, message=hook.message
            )
            yield ("webhooks", index), webhook
        with within("manifests"):
            held = read_all(self.manifests, Remarks(invalid={}), beside)
        classes = {"": 0} | {name: value for value, name in SYSTEM_CLASSES.items()}
        classes |= {each.name: each.value for each in self.priority_classes}
        classes |= {thing.name: thing.value for _, thing in held if isinstance(thing, objects.PriorityClass)}

        def admitted(pod: objects.Pod) -> objects.Pod:
            """A pod that runs has passed admission, which gave it the priority of its class."""
            priority = pod.spec.priority or classes.get(pod.spec.priority_class, 0)
            return pod if priority == pod.spec.priority else replace(pod, spec=replace(pod.spec, priority=priority))

        nodes = {thing.name for _, thing in held if isinstance(thing, objects.Node)}
        for index, group in enumerate(self.nodes):
            members = group.nodes()
            for node in members:
                nodes.add(node.name)
                yield ("nodes", index), node
            yield from ((("nodes", index), admitted(pod)) for pod in group.residents(members))
        for index, thing in sorted(held, key=lambda entry: isinstance(entry[1], objects.Pod)):
            if not isinstance(thing, objects.Pod):
                yield ("manifests", index), thing
            elif thing.node not in nodes:
                raise FieldError(["manifests", index, "spec", "nodeName"], f"no node here is named {thing.node:.80}")
            elif not thing.spec.priority and thing.spec.priority_class not in classes:
                problem = f"no class here is named {thing.spec.priority_class}; add it, or the pod's priority"
                raise FieldError(["manifests", index, "spec", "priorityClassName"], problem)
            elif not thing.status.finished:
                yield ("manifests", index), _as_resident(admitted(thing), thing.node)


class Cluster(Contents):
    name: Name
    count: int | None = Field(default=None, ge=1, le=MAX_TARGETS)
    ledger: bool = Field(
        default=False, description="Its schedulers run a plugin that keeps its own record of nodes' use."
    )
    settings: ClusterSettings = Field(default={}, description="Of its API server and its own components.")
    node_pools: list[NodePool] = Field(default=[], description="Only `advise` reads it, to patch these NodePools.")
    config_maps: dict[str, Qualified] = Field(
        default={},
        description="Only `advise` reads it: by a program's file, the ConfigMap that has that file as a key.",
    )

    def settings_over(self, shared: Mapping[str, str]) -> dict[str, str] | None:
        """Its settings, unless they are just the scenario's. What a user sets counts above a program's own file."""
        implied = implied_settings(self.manifests)
        return {**implied, **shared, **self.settings} if implied or self.settings else None

    def names(self) -> list[str]:
        return numbered(self.name, self.count)


class Target(Cluster):
    latency: Duration | None = Field(default=None, description="One way from a source. The default is loopback's.")


class TargetReference(Section):
    """A source's Targets for a cluster or a group, or with `kind: ClusterTarget` one for all namespaces."""

    cluster: Name
    kind: Literal["Target", "ClusterTarget"] = "Target"
    namespaces: list[NamespaceName] = Field(default=["default"], min_length=1)
    latency: Duration | None = None
    object_names: list[Name] = Field(
        default=[], description="Only `advise` reads it: the real objects' names, if not the cluster's."
    )


def _from_name(written: Any) -> Any:
    return {"cluster": written} if isinstance(written, str) else written


Reference = Annotated[TargetReference, BeforeValidator(_from_name, json_schema_input_type=TargetReference | str)]


class Source(Cluster):
    targets: list[Reference] | None = Field(default=None, description="By default, all of the scenario's `targets`.")
