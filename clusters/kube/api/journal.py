"""Turns an API server's committed writes into log records."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.objects import (
    INSTANCE,
    PROXY,
    STANDS_FOR,
    Job,
    Node,
    Object,
    Pod,
    PodTemplate,
    Value,
    submitted_name,
)
from towtank.clusters.sim.log import BaseRecord, Sink
from towtank.clusters.sim.loop import ModelLoop

# Marks the pods that were running before the run began.
RESIDENT = "towtank/resident"


class Write(Value, frozen=True):
    at: float
    cluster: str
    # The component that wrote.
    by: str
    verb: str
    gone: bool
    # The object before the write, if there was one.
    old: Any = None


# Makes the record, or the records, of a write to an object of one kind.
Describe = Callable[[Write, Any], BaseRecord | Iterable[BaseRecord]]


def component_of(address: str) -> str:
    return address.partition("/")[2]


def _role(pod: Pod) -> log.PodRole:
    if PROXY in pod.annotations:
        return "proxy"
    if STANDS_FOR in pod.annotations:
        return "instance" if INSTANCE in pod.annotations else "delegate"
    return "resident" if RESIDENT in pod.annotations else "plain"


class Journal:
    def __init__(
        self, cluster: str, store: Store, clock: ModelLoop, sink: Sink, describers: Mapping[type[Object], Describe]
    ) -> None:
        """`describers` are for the kinds of systems that have records of their own."""
        self._cluster, self._clock, self._sink = cluster, clock, sink
        describers = {Job: _job_written, **describers}
        for name, table in store.tables.items():
            if name in ("Pod", "Node"):
                table.listeners.append(self._pod if name == "Pod" else self._node)
            else:
                table.listeners.append(partial(self._other, describers.get(table.kind, object_written)))

    @property
    def _now(self) -> float:
        # What is seeded before time zero counts as there from the start.
        now = self._clock.now
        return now if now > 0 else 0.0

    def _pod(self, by: str, verb: str, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod is not None
        role, condition = _role(pod), pod.status.scheduled
        failed_anew = condition is not None and (old is None or old.status.scheduled != condition)
        took_node = pod.node != "" and (old is None or not old.node)
        is_narrowed = old is not None and old.spec is not pod.spec and old.spec.placement != pod.spec.placement
        template = None
        if (took_node and role != "proxy") or (old is None and role in ("plain", "instance")):
            template = PodTemplate(pod.namespace, pod.spec, pod.labels)
        self._sink(
            log.PodWritten(
                at=self._now,
                cluster=self._cluster,
                by=component_of(by),
                verb=verb,
                pod=submitted_name(pod),
                name=pod.name,
                role=role,
                version=pod.version,
                node=pod.node,
                phase=pod.status.phase,
                reason=condition.reason if condition else "",
                message=condition.message if condition and failed_anew else "",
                gates=pod.spec.gates,
                deleting=pod.deleting,
                gone=new is None,
                template=template,
                finalizers=pod.finalizers if pod.deleting else (),
                placement=pod.spec.placement if is_narrowed else None,
            )
        )

    def _node(self, by: str, verb: str, old: Node | None, new: Node | None) -> None:
        if old and new and replace(new, annotations=old.annotations, version=old.version) == old:
            return
        node = new or old
        assert node is not None
        self._sink(log.NodeWritten(self._now, self._cluster, component_of(by), verb, node, node.target, new is None))

    def _other(self, describe: Describe, by: str, verb: str, old: Object | None, new: Object | None) -> None:
        made = describe(Write(self._now, self._cluster, component_of(by), verb, new is None, old), new or old)
        for record in (made,) if isinstance(made, BaseRecord) else made:
            self._sink(record)


def _job_written(write: Write, job: Job) -> log.JobWritten:
    status = job.status
    progress = (status.active, status.ready, len(status.succeeded), status.completed is not None)
    about = (write.at, write.cluster, write.by, write.verb, job.name, job.suspend)
    return log.JobWritten(*about, *progress, write.gone, failed=status.failed is not None, size=job.size)


def object_written(write: Write, thing: Object) -> log.ObjectWritten:
    kind = type(thing).__name__
    return log.ObjectWritten(
        write.at, write.cluster, write.by, write.verb, kind, thing.namespace, thing.name, thing.labels, write.gone
    )
