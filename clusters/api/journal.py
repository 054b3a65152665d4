"""Turns an API server's committed writes into log records."""

from msgspec.structs import replace

from clusters import log
from clusters.api.store import Store
from clusters.objects import Node, Object, Pod, PodChaperon, PodTemplate, Workload, marks
from clusters.runtime.loop import ModelLoop

# Marks the pods that were running before the run began.
RESIDENT = "towtank/resident"


def component_of(address: str) -> str:
    return address.partition("/")[2]


def _role(pod: Pod) -> log.PodRole:
    if pod.original is not None:
        return "proxy"
    if marks.PARENT_NAME in pod.annotations:
        return "delegate"
    return "resident" if RESIDENT in pod.annotations else "plain"


class Journal:
    def __init__(self, cluster: str, store: Store, clock: ModelLoop, sink: log.Sink) -> None:
        self._cluster, self._clock, self._sink = cluster, clock, sink
        special = {"Pod": self._pod, "PodChaperon": self._chaperon, "Node": self._node, "Workload": self._workload}
        for kind, table in store.tables.items():
            table.listeners.append(special.get(kind, self._other))  # type: ignore[arg-type]

    @property
    def _now(self) -> float:
        # What is seeded before time zero counts as there from the start.
        return max(0.0, self._clock.now)

    def _pod(self, by: str, verb: str, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod is not None
        role, condition = _role(pod), pod.status.scheduled
        failed_anew = condition is not None and (old is None or old.status.scheduled != condition)
        took_node = pod.node != "" and (old is None or not old.node)
        template = None
        if (took_node and role != "proxy") or (old is None and role == "plain"):
            template = PodTemplate(pod.namespace, pod.spec, pod.labels)
        self._sink(
            log.PodWritten(
                self._now,
                self._cluster,
                component_of(by),
                verb,
                marks.submitted_name(pod),
                pod.name,
                role,
                pod.version,
                pod.node,
                pod.status.phase,
                condition.reason if condition else "",
                condition.message if condition and failed_anew else "",
                pod.spec.gates,
                pod.deleting,
                new is None,
                template,
            )
        )

    def _chaperon(self, by: str, verb: str, old: PodChaperon | None, new: PodChaperon | None) -> None:
        chaperon = new or old
        assert chaperon is not None
        annotations, condition = chaperon.annotations, chaperon.status.scheduled
        self._sink(
            log.ChaperonWritten(
                self._clock.now,
                self._cluster,
                component_of(by),
                verb,
                marks.submitted_name(chaperon),
                chaperon.name,
                chaperon.version,
                marks.IS_RESERVED in annotations,
                marks.IS_ALLOWED in annotations,
                condition is not None and condition.status,
                condition.reason if condition else "",
                chaperon.status.phase,
                new is None,
            )
        )

    def _node(self, by: str, verb: str, old: Node | None, new: Node | None) -> None:
        if old and new and replace(new, annotations=old.annotations, version=old.version) == old:
            return
        node = new or old
        assert node is not None
        target = node.labels.get(marks.TARGET_NAME) or node.labels.get(marks.CLUSTER_TARGET_NAME, "")
        self._sink(log.NodeWritten(self._now, self._cluster, component_of(by), verb, node, target, new is None))

    def _workload(self, by: str, verb: str, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload is not None
        self._sink(
            log.WorkloadWritten(
                self._now,
                self._cluster,
                component_of(by),
                verb,
                marks.submitted_name(workload),
                workload.name,
                workload.queue,
                admitted=workload.admitted_at is not None,
                gone=new is None,
                message=workload.message,
            )
        )

    def _other(self, by: str, verb: str, old: Object | None, new: Object | None) -> None:
        thing = new or old
        assert thing is not None
        self._sink(
            log.ObjectWritten(
                self._now,
                self._cluster,
                component_of(by),
                verb,
                type(thing).__name__,
                thing.namespace,
                thing.name,
                thing.labels,
                gone=new is None,
            )
        )
