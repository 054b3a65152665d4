"""A typed merge patch: it names what changes, and so never conflicts."""

from typing import Any, TypeVar, cast

from msgspec.structs import replace

from towtank.clusters.kube.objects.kinds import Node
from towtank.clusters.kube.objects.meta import Labels, Object, Resources, Value
from towtank.clusters.kube.objects.pod import Condition, Pod
from towtank.clusters.kube.objects.selectors import Taint

T = TypeVar("T", bound=Object)


class Patch(Value, frozen=True, kw_only=True):
    labels: Labels = {}
    drop_labels: tuple[str, ...] = ()
    annotations: Labels = {}
    drop_annotations: tuple[str, ...] = ()
    finalizers: tuple[str, ...] = ()
    drop_finalizers: tuple[str, ...] = ()
    # Pods only.
    drop_gates: tuple[str, ...] = ()
    scheduled: Condition | None = None
    nominated_node: str | None = None
    phase: str = ""
    started: float | None = None
    # Nodes only.
    unschedulable: bool | None = None
    taints: tuple[Taint, ...] = ()
    drop_taints: tuple[str, ...] = ()
    allocatable: Resources = {}
    drop_allocatable: tuple[str, ...] = ()
    # Only for a kind that has a `quota_field`.
    quota: Resources = {}
    # Only for a kind whose status has `reasons`, whose class is its system's own.
    reasons: tuple[Value, ...] = ()

    @property
    def touches_status(self) -> bool:
        return bool(self.scheduled or self.phase or self.nominated_node is not None)

    def apply(self, target: T) -> T:
        changes: dict[str, Any] = {}
        if self.labels or self.drop_labels:
            changes["labels"] = _merged(target.labels, self.labels, self.drop_labels)
        if self.annotations or self.drop_annotations:
            changes["annotations"] = _merged(target.annotations, self.annotations, self.drop_annotations)
        if self.finalizers or self.drop_finalizers:
            wanted = dict.fromkeys(target.finalizers + self.finalizers)
            for name in self.drop_finalizers:
                wanted.pop(name, None)
            changes["finalizers"] = tuple(wanted)
        if isinstance(target, Pod):
            self._change_pod(target, changes)
        elif isinstance(target, Node):
            self._change_node(target, changes)
        elif field := target.quota_field:
            changes[field] = {**getattr(target, field), **self.quota}
        elif self.reasons:
            changes["status"] = replace(cast(Any, target).status, reasons=self.reasons)
        return replace(target, **changes)

    def _change_pod(self, pod: Pod, changes: dict[str, Any]) -> None:
        if self.drop_gates:
            gates = tuple(gate for gate in pod.spec.gates if gate not in self.drop_gates)
            changes["spec"] = replace(pod.spec, gates=gates)
        if self.touches_status:
            status = pod.status
            changes["status"] = replace(
                status,
                phase=self.phase or status.phase,
                scheduled=self.scheduled or status.scheduled,
                nominated_node=status.nominated_node if self.nominated_node is None else self.nominated_node,
                started=status.started if self.started is None else self.started,
            )

    def _change_node(self, node: Node, changes: dict[str, Any]) -> None:
        if self.unschedulable is not None:
            changes["unschedulable"] = self.unschedulable
        if self.taints or self.drop_taints:
            replaced = (*self.drop_taints, *(taint.key for taint in self.taints))
            changes["taints"] = (*(taint for taint in node.taints if taint.key not in replaced), *self.taints)
        if self.allocatable or self.drop_allocatable:
            changes["allocatable"] = _merged(node.allocatable, self.allocatable, self.drop_allocatable)


def _merged(base: Any, added: Any, dropped: tuple[str, ...]) -> Any:
    merged = {**base, **added}
    for key in dropped:
        merged.pop(key, None)
    return merged
