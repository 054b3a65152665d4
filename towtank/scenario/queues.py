"""A scenario's shorthand for Kueue's queues, and the manifests that it stands for."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from towtank.manifests.fields import FieldError, Json, Section, present
from towtank.manifests.names import Labels, Name, follow, namespace_name, object_name
from towtank.manifests.placement import Taint, Toleration
from towtank.manifests.values import Priority, Quantities, amounts

# With this annotation, jobs may name a ClusterQueue as if each namespace had a LocalQueue of the same name.
EVERY_NAMESPACE = "towtank/in-every-namespace"
# With this one, a MultiKueue manager's queue has the MultiKueue admission check without naming it.
IMPLIES_CHECK = "towtank/multikueue-on-a-manager"
# A queue's own `quota` is of this flavour.
_DEFAULT_FLAVOR = "default"


def _check_qualified(text: str, info: ValidationInfo) -> str:
    invalid = (info.context or {}).get("invalid")
    *namespace, name = text.split("/", 1)
    follow(namespace_name, namespace[0] if namespace else "default", invalid)
    follow(object_name, name, invalid)
    return text


# `name`, in the namespace "default", or `namespace/name`.
Qualified = Annotated[str, AfterValidator(_check_qualified)]


def manifest(kind: str, name: str, **parts: object) -> Json:
    """`name` may be qualified."""
    namespace, _, name = name.rpartition("/")
    return {"kind": kind, "metadata": {"name": name, "namespace": namespace or "default"}, **parts}


class Limits(Section):
    name: Name
    quota: Quantities = {}
    borrowing_limit: Quantities = Field(default={}, description="The most that it takes from its cohort.")
    lending_limit: Quantities = Field(default={}, description="The most of its quota that its cohort may use.")

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        quota, borrowing, lending = map(amounts, (self.quota, self.borrowing_limit, self.lending_limit))
        for key, limit in (("borrowingLimit", borrowing), ("lendingLimit", lending)):
            if unknown := [name for name in limit if name not in quota]:
                raise FieldError([key, unknown[0]], "has no `quota` beside it; add one, even if it is 0")
        if above := [name for name in lending if lending[name] > quota[name]]:
            raise FieldError(["lendingLimit", above[0]], "is above the quota; lower it")
        return self

    def resources(self) -> list[Json]:
        """As a ClusterQueue lists them for one flavour."""
        return [
            {"name": name, "nominalQuota": quota}
            | present(borrowingLimit=self.borrowing_limit.get(name), lendingLimit=self.lending_limit.get(name))
            for name, quota in self.quota.items()
        ]


class Flavor(Limits):
    """A ResourceFlavor with the queue's quota of it. Pods that get it are sent to the nodes with its labels."""

    node_labels: Labels = {}
    node_taints: list[Taint] = Field(default=[], description="Only pods that tolerate these get this flavour.")
    tolerations: list[Toleration] = Field(default=[], description="Added to the pods that get it.")


class BorrowWithinCohort(Section):
    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: Priority | None = None


class Preemption(Section):
    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort | None = None

    @model_validator(mode="after")
    def _check_borrowing(self) -> Self:
        borrows = self.borrow_within_cohort and self.borrow_within_cohort.policy != "Never"
        if borrows and self.reclaim_within_cohort == "Never":
            raise FieldError(["borrowWithinCohort"], "needs a reclaimWithinCohort other than Never")
        return self


class Queue(Limits):
    """A ClusterQueue. Jobs join it with `queue`, and plain pods with the label `kueue.x-k8s.io/queue-name`."""

    flavors: list[Flavor] = Field(default=[], description="Tried in this order.")
    cohort: Name | None = None
    strategy: Literal["BestEffortFIFO", "StrictFIFO"] = "BestEffortFIFO"
    preemption: Preemption | None = None
    local_queues: list[Qualified] | None = Field(
        default=None, description="By default, every namespace has one with the queue's own name."
    )

    @model_validator(mode="after")
    def _check_flavors(self) -> Self:
        if "quota" not in self.model_fields_set and not self.flavors:
            raise FieldError(["quota"], "is missing; add it, or `flavors`")
        earlier: dict[str, Limits] = {_DEFAULT_FLAVOR: self} if self.quota else {}
        for index, flavor in enumerate(self.flavors):
            if flavor.name in earlier:
                raise FieldError(["flavors", index, "name"], f"the queue already has the flavour {flavor.name}")
            for name, other in earlier.items():
                if other.quota.keys() & flavor.quota.keys() and other.quota.keys() != flavor.quota.keys():
                    problem = f"shares a resource with the flavour {name}, and so must list all the same ones"
                    raise FieldError(["flavors", index, "quota"], f"{problem}; a quota may be 0")
            earlier[flavor.name] = flavor
        if self.cohort is None and any(each.borrowing_limit or each.lending_limit for each in earlier.values()):
            raise FieldError(["cohort"], "is missing; a queue borrows and lends only within a cohort")
        return self

    def manifests(self) -> list[Json]:
        """They are read apart from other queues', each of which may give a flavour's name its own meaning."""
        flavors: dict[str, Limits] = {flavor.name: flavor for flavor in self.flavors}
        if self.quota:
            flavors[_DEFAULT_FLAVOR] = self
        groups: dict[frozenset[str], list[Json]] = {}
        for name, flavor in flavors.items():
            groups.setdefault(frozenset(flavor.quota), []).append({"name": name, "resources": flavor.resources()})
        spec = {
            "resourceGroups": [{"flavors": group} for group in groups.values()],
            "namespaceSelector": {},
            "cohortName": self.cohort,
            "queueingStrategy": self.strategy,
            "preemption": self.preemption and self.preemption.model_dump(by_alias=True),
        }
        queue = manifest("ClusterQueue", self.name, spec=spec)
        queue["metadata"]["annotations"] = {IMPLIES_CHECK: ""}
        if self.local_queues is None:
            queue["metadata"]["annotations"][EVERY_NAMESPACE] = ""
        keys = {"node_labels", "node_taints", "tolerations"}
        specs = {name: each.model_dump(include=keys, by_alias=True) for name, each in flavors.items()}
        return [
            *(manifest("ResourceFlavor", name, spec=each) for name, each in specs.items()),
            queue,
            *(manifest("LocalQueue", name, spec={"clusterQueue": self.name}) for name in self.local_queues or ()),
        ]
