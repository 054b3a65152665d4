"""Kueue's queues as a scenario describes them."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from towtank.clusters.kube.objects import Resources
from towtank.clusters.systems.kueue import objects
from towtank.clusters.systems.kueue.keys import DEFAULT_FLAVOR
from towtank.scenario.placement import Taint, Toleration
from towtank.scenario.values import FieldError, Labels, Name, Priority, Quantities, Section, amounts, check_name


def _check_qualified(text: str) -> str:
    for part in text.split("/", 1):
        check_name(part)
    return text


# `name`, in the namespace "default", or `namespace/name`.
Qualified = Annotated[str, AfterValidator(_check_qualified)]


def split_qualified(text: str) -> tuple[str, str]:
    namespace, _, name = text.rpartition("/")
    return namespace or "default", name


class Limits(Section):
    name: Name
    quota: Quantities = {}
    borrowing_limit: Quantities = Field(default={}, description="The most that it takes from its cohort.")
    lending_limit: Quantities = Field(default={}, description="The most of its quota that its cohort may use.")

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        quota, borrowing, lending = self.limits()
        for key, limit in (("borrowingLimit", borrowing), ("lendingLimit", lending)):
            if unknown := [name for name in limit if name not in quota]:
                raise FieldError([key, unknown[0]], "has no `quota` beside it; add one, even if it is 0")
        if above := [name for name in lending if lending[name] > quota[name]]:
            raise FieldError(["lendingLimit", above[0]], "is above the quota; lower it")
        return self

    def limits(self) -> tuple[Resources, Resources, Resources]:
        return amounts(self.quota), amounts(self.borrowing_limit), amounts(self.lending_limit)


class Flavor(Limits):
    """A ResourceFlavor with the queue's quota of it. Pods that get it are sent to the nodes with its labels."""

    node_labels: Labels = {}
    node_taints: list[Taint] = Field(default=[], description="Only pods that tolerate these get this flavour.")
    tolerations: list[Toleration] = Field(default=[], description="Added to the pods that get it.")

    def build(self) -> objects.Flavor:
        taints, tolerations = (each.build() for each in self.node_taints), (each.build() for each in self.tolerations)
        return objects.Flavor(self.name, *self.limits(), self.node_labels, tuple(taints), tuple(tolerations))


class BorrowWithinCohort(Section):
    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: Priority | None = None


class Preemption(Section):
    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort | None = None

    @model_validator(mode="after")
    def _check_borrowing(self) -> Self:
        if self.build().borrow_within_cohort != "Never" and self.reclaim_within_cohort == "Never":
            raise FieldError(["borrowWithinCohort"], "needs a reclaimWithinCohort other than Never")
        return self

    def build(self) -> objects.Preemption:
        borrow = self.borrow_within_cohort or BorrowWithinCohort()
        return objects.Preemption(
            self.within_cluster_queue, self.reclaim_within_cohort, borrow.policy, borrow.max_priority_threshold
        )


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
        earlier: dict[str, Limits] = {DEFAULT_FLAVOR: self} if self.quota else {}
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

    def objects(self) -> Iterator[objects.ClusterQueue | objects.LocalQueue]:
        quota, borrowing, lending = self.limits()
        yield objects.ClusterQueue(
            name=self.name,
            quota=quota,
            borrowing_limit=borrowing,
            lending_limit=lending,
            flavors=tuple(flavor.build() for flavor in self.flavors),
            cohort=self.cohort or "",
            strict_fifo=self.strategy == "StrictFIFO",
            preemption=(self.preemption or Preemption()).build(),
            needs_local_queue=self.local_queues is not None,
        )
        for namespace, name in map(split_qualified, self.local_queues or ()):
            yield objects.LocalQueue(name=name, namespace=namespace, cluster_queue=self.name)
