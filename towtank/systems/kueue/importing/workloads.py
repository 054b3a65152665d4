"""Reads one Workload of a dump, in v1beta1 or v1beta2: what it asks for, and what has become of it."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from pydantic import Field, model_validator

from towtank.clusters.kube.objects import Resources
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.topology import (
    DomainAssignment,
    SliceConstraint,
    TopologyAssignment,
    TopologyRequest,
)
from towtank.clusters.systems.kueue.topology import annotations as topology
from towtank.importing.job_kinds import ENDING, SERVING
from towtank.importing.manifest import Condition, Count, Manifest, Meta, Owner, Time, seconds
from towtank.importing.pods import read_shape
from towtank.importing.shapes import PodSet
from towtank.manifests.fields import Json, Section, dig
from towtank.manifests.names import Name, ResourceName
from towtank.manifests.values import Priority, Quantities, amounts

_Seconds = Annotated[int, Field(ge=0, lt=2**31)]
_PART_OF_JOB = keys.PREFIX + "component-workload-index"
# After an eviction for one of these reasons, a Workload is queued as if it had been created then.
_LOSES_ITS_PLACE = ("PodsReadyTimeout", "AdmissionCheck")
_SUCCESSES = ("Succeeded", "JobFinished")
_RECOVERY = ("Recovered", "WaitForRecovery")


@dataclass(frozen=True, slots=True)
class Assignment:
    count: int | None
    flavors: dict[str, str]
    topology: TopologyAssignment | None
    # All of its pods together were charged this.
    usage: Resources = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Admission:
    cluster_queue: str
    at: float
    # By pod set.
    assignments: dict[str, Assignment]


@dataclass(frozen=True, slots=True)
class DumpedWorkload:
    """Times are seconds since 1970."""

    name: str
    namespace: str
    uid: str
    # Its job has this name and this kind, which is empty if the Workload has no owner.
    job: str
    kind: str
    api_version: str
    owners: tuple[Owner, ...]
    # These are its labels and annotations that speak to Kueue.
    marks: dict[str, str]
    unknown_fields: tuple[str, ...]
    queue: str
    pod_sets: tuple[PodSet, ...]
    priority: int | None
    # This names a WorkloadPriorityClass.
    priority_class: str
    active: bool
    max_execution_time: int | None
    past_execution_time: int
    # By pod set, this many pods have given their quota back.
    reclaimable: dict[str, int]
    created: float | None
    # The Workload has an admission only once all of its checks have passed, and until it is evicted.
    admission: Admission | None
    # It was last evicted at this time for a reason that costs it its place, and stays out of its queue until the next.
    lost_place: float | None
    requeue_at: float | None
    finished: float | None
    latest: float
    has_failed: bool
    # Kueue reports whether its pods are ready, and they have been since this time, without a recovery in between.
    shows_readiness: bool
    ready: float | None
    # It was evicted at this time, and has had no quota since.
    evicted: float | None
    evictions: int
    deleted: float | None
    # MultiKueue has sent it to this cluster.
    worker: str
    message: str
    # Kueue has not yet written to it.
    is_new: bool


class _Layer(Section):
    topology: str
    size: Count


class _TopologyRequest(Section):
    harmless = frozenset({"podIndexLabel", "subGroupIndexLabel", "subGroupCount"})

    required: str = ""
    preferred: str = ""
    unconstrained: bool = False
    pod_set_group_name: str = ""
    pod_set_slice_required_topology: str = ""
    pod_set_slice_size: Count = 0
    layers: list[_Layer] = Field(default=[], alias="podsetSliceRequiredTopologyConstraints")

    def annotations(self) -> dict[str, str]:
        slices = tuple(SliceConstraint(each.topology, each.size) for each in self.layers)
        if not slices and self.pod_set_slice_required_topology:
            slices = (SliceConstraint(self.pod_set_slice_required_topology, self.pod_set_slice_size),)
        if not (self.required or self.preferred or self.unconstrained or slices):
            return {}
        request = TopologyRequest(self.required, self.preferred, self.unconstrained, slices, self.pod_set_group_name)
        return topology.annotations_of(request)


class _PodSet(Section):
    name: Name = "main"
    count: Count = 1
    min_count: Count | None = None
    template: Json
    topology_request: _TopologyRequest | None = None


class _ClassRef(Section):
    harmless = frozenset({"group"})

    kind: str = ""
    name: str = ""


class _Spec(Section):
    # Only MultiKueue and concurrent admission set such gates, and each shows for itself that it is in use.
    harmless = frozenset({"preemptionGates"})

    pod_sets: list[_PodSet] = Field(min_length=1)
    queue_name: str = ""
    priority: Priority | None = None
    priority_class_ref: _ClassRef = _ClassRef()
    active: bool = True
    maximum_execution_time_seconds: _Seconds | None = None
    # Only v1beta1 has these two.
    priority_class_name: str = ""
    priority_class_source: str = ""

    @property
    def workload_class(self) -> str:
        if self.priority_class_source == keys.PREFIX + "workloadpriorityclass":
            return self.priority_class_name
        return self.priority_class_ref.name if self.priority_class_ref.kind == "WorkloadPriorityClass" else ""


class _Domain(Section):
    values: list[str]
    count: Count


class _Roots(Section):
    prefix: str = ""
    suffix: str = ""
    roots: list[str] = []


class _LevelValues(Section):
    universal: str | None = None
    individual: _Roots = _Roots()

    def at(self, index: int) -> str:
        each = self.individual
        return each.prefix + each.roots[index] + each.suffix if self.universal is None else self.universal


class _PodCounts(Section):
    universal: Count | None = None
    individual: list[Count] = []


class _Slice(Section):
    domain_count: Count
    values_per_level: list[_LevelValues]
    pod_counts: _PodCounts

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        lists = [each.individual.roots for each in self.values_per_level if each.universal is None]
        lengths = [*map(len, lists), *[len(self.pod_counts.individual)] * (self.pod_counts.universal is None)]
        if any(length != self.domain_count for length in lengths):
            raise ValueError(
                f"should have a value for each of its {self.domain_count} domains; dump the Workload again"
            )
        return self

    def domains(self) -> Iterator[DomainAssignment]:
        for index in range(self.domain_count):
            count = self.pod_counts.universal
            values = tuple(level.at(index) for level in self.values_per_level)
            yield DomainAssignment(values, self.pod_counts.individual[index] if count is None else count)


class _TopologyAssignment(Section):
    levels: list[str]
    # v1beta1 lists the domains, and v1beta2 packs them into slices.
    domains: list[_Domain] = []
    slices: list[_Slice] = []

    def build(self) -> TopologyAssignment:
        listed = (DomainAssignment(tuple(each.values), each.count) for each in self.domains)
        packed = (domain for each in self.slices for domain in each.domains())
        return TopologyAssignment(tuple(self.levels), (*listed, *packed))


class _Assignment(Section):
    name: str = "main"
    count: Count | None = None
    flavors: dict[ResourceName, Name] = Field(default_factory=dict)
    topology_assignment: _TopologyAssignment | None = None
    resource_usage: Quantities = Field(default_factory=dict)

    def build(self) -> Assignment:
        domains = self.topology_assignment.build() if self.topology_assignment else None
        return Assignment(self.count, self.flavors, domains, amounts(self.resource_usage))


class _Admission(Section):
    cluster_queue: Name
    pod_set_assignments: list[_Assignment] = Field(default_factory=list)

    def build(self, at: float) -> Admission:
        return Admission(self.cluster_queue, at, {each.name: each.build() for each in self.pod_set_assignments})


class _Condition(Condition):
    reason: str = ""


class _Reclaimable(Section):
    name: str
    count: Count


class _Requeue(Section):
    requeue_at: Time | None = None


class _Evictions(Section):
    count: _Seconds = 0


class _SchedulingStats(Section):
    evictions: list[_Evictions] = Field(default_factory=list)


class _Check(Section):
    name: str = ""
    state: str = ""
    message: str = ""


class _Status(Section):
    scheduling_stats: _SchedulingStats | None = None
    admission_checks: list[_Check] = Field(default_factory=list)
    cluster_name: str = ""
    conditions: list[_Condition] = Field(default_factory=list)
    admission: _Admission | None = None
    reclaimable_pods: list[_Reclaimable] = Field(default_factory=list)
    requeue_state: _Requeue = _Requeue()
    accumulated_past_execution_time_seconds: _Seconds = 0
    # v1beta1 spells it so.
    accumulated_past_exexcution_time_seconds: _Seconds = 0


def read_workload(manifest: Manifest) -> DumpedWorkload:
    """Raises InputError."""
    meta, remarks = manifest.meta, manifest.remarks()
    spec = manifest.check(_Spec, manifest.document.data.get("spec") or {}, ["spec"], remarks)
    status, created = manifest.read(_Status, "status"), seconds(meta.creation_timestamp)
    marks = {key: meta.annotation(key) for key in meta.annotations if keys.PREFIX in key}
    marks |= {key: text for key, text in meta.labels.items() if keys.PREFIX in key}
    # A group of pods is owned by each of them, and a StatefulSet's Workload by its pods too.
    owner = min(meta.owner_references, key=lambda each: each.kind == "Pod", default=Owner())
    job = owner.name if owner.kind != "Pod" or keys.PREFIX + "is-group-workload" not in marks else ""
    if _PART_OF_JOB in marks:
        job += f"-{marks[_PART_OF_JOB]}"
    pod_sets = [_pod_set(manifest, each, index) for index, each in enumerate(spec.pod_sets)]
    ends = owner.kind in ENDING or (owner.kind not in SERVING and any(each.shape.finishes for each in pod_sets))
    holds = {each.type: each for each in status.conditions if each.status.lower() == "true"}
    since = {name: seconds(each.last_transition_time) or created or 0.0 for name, each in holds.items()}
    # A job may finish while it is being evicted.
    is_admitted = "Admitted" in holds and ("Evicted" not in holds or "Finished" in holds)
    conditions = {each.type: each for each in status.conditions}
    evictions = status.scheduling_stats.evictions if status.scheduling_stats else ()
    is_ready = is_admitted and "PodsReady" in holds and holds["PodsReady"].reason != "Recovered"
    return DumpedWorkload(
        name=manifest.name,
        namespace=manifest.namespace,
        uid=meta.uid,
        job=job or manifest.name,
        kind=owner.kind,
        api_version=owner.api_version,
        owners=tuple(meta.owner_references),
        marks=marks,
        unknown_fields=tuple(remarks.unknown),
        queue=spec.queue_name,
        pod_sets=tuple(_ending(each, ends=ends) for each in pod_sets),
        priority=spec.priority,
        priority_class=spec.workload_class,
        active=spec.active,
        max_execution_time=spec.maximum_execution_time_seconds,
        past_execution_time=status.accumulated_past_execution_time_seconds
        or status.accumulated_past_exexcution_time_seconds,
        reclaimable={each.name: each.count for each in status.reclaimable_pods},
        created=created,
        admission=status.admission.build(since["Admitted"]) if status.admission and is_admitted else None,
        lost_place=since["Evicted"] if "Evicted" in holds and holds["Evicted"].reason in _LOSES_ITS_PLACE else None,
        requeue_at=seconds(status.requeue_state.requeue_at),
        finished=since.get("Finished"),
        latest=max([created or 0.0, *(seconds(each.last_transition_time) or 0.0 for each in status.conditions)]),
        has_failed="Finished" in holds and holds["Finished"].reason not in _SUCCESSES,
        shows_readiness="PodsReady" in conditions and not conditions["PodsReady"].reason.endswith(_RECOVERY),
        ready=max(since["PodsReady"], since["Admitted"]) if is_ready else None,
        evicted=since.get("Evicted"),
        # Older releases keep no count, and then the condition shows one eviction at least.
        evictions=sum(each.count for each in evictions) or int("Evicted" in conditions),
        deleted=seconds(meta.deletion_timestamp),
        worker=status.cluster_name or _named_worker(status.admission_checks),
        message=_last_word(conditions, status.admission_checks, is_active=spec.active),
        is_new=not conditions,
    )


def _ending(pod_set: PodSet, *, ends: bool) -> PodSet:
    return pod_set if pod_set.shape.finishes == ends else replace(pod_set, shape=replace(pod_set.shape, finishes=ends))


def _named_worker(checks: Sequence[_Check]) -> str:
    """Older releases name the worker only in a message."""
    found = (re.fullmatch(r'The workload got reservation on "(.+)"', each.message) for each in checks)
    return next((match[1] for match in found if match), "")


def _last_word(conditions: Mapping[str, _Condition], checks: Sequence[_Check], *, is_active: bool) -> str:
    """Why it waits or has ended. The message of a failed job is its own, and may quote anything that it ran."""
    holds = {name for name, each in conditions.items() if each.status.lower() == "true"}
    if "Finished" in holds:
        return conditions["Finished"].reason
    if "QuotaReserved" in holds and "Admitted" not in holds:
        return "; ".join(f"{each.name}: {each.message or each.state}" for each in checks if each.state != "Ready")
    is_evicted = "Evicted" in holds and ("QuotaReserved" in holds or not is_active)
    name = "Evicted" if is_evicted else "PodsReady" if "Admitted" in holds else "QuotaReserved"
    return sys.intern(conditions[name].message) if name in conditions else ""


def _pod_set(manifest: Manifest, written: _PodSet, index: int) -> PodSet:
    path = ("spec", "podSets", index, "template")
    meta = manifest.check(Meta, dig(written.template, "metadata") or {}, [*path, "metadata"])
    shape = read_shape(manifest, meta, dig(written.template, "spec") or {}, [*path, "spec"], manifest.namespace)
    # Kueue goes by the request, and no longer by the annotations from which it made that.
    annotations = {key: text for key, text in shape.annotations.items() if not key.startswith(keys.PREFIX)}
    annotations |= written.topology_request.annotations() if written.topology_request else {}
    shape = shape if annotations == shape.annotations else replace(shape, annotations=annotations)
    return PodSet(written.name, written.count, shape, min_count=written.min_count)
