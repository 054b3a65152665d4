"""Turns the log's writes into the steps of the shared life cycle, and keeps what is true at present."""

from collections.abc import Iterable
from typing import ClassVar

from msgspec.structs import replace

from towtank.analysis.pods import PodResult, PodTable
from towtank.analysis.replay.faults import FaultHistory
from towtank.analysis.replay.life import Broadcast, PodCopy
from towtank.analysis.replay.occupancy import Occupancy
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod, PodTemplate
from towtank.clusters.kube.scheduler.node_info import NodeInfo

_MOST_VIEWS = 4096
_FINISHED = ("Succeeded", "Failed")


class Translator:
    """One system's part of the replay. Its `on_*` methods read that system's records, and call `replay.events`."""

    # The roles of its schedulers, if it has its own: for the pods that it takes, and for their copies in targets.
    source_scheduler: ClassVar[str] = "default"
    target_scheduler: ClassVar[str] = ""

    def __init__(self, replay: "Replay") -> None:
        self.replay = replay

    def takes(self, template: PodTemplate) -> bool:
        """Whether it will offer a pod that was submitted like this to other clusters."""
        return False

    def in_source(self, submitted: Pod) -> Pod:
        """A pod that it takes, as the source's scheduler sees it."""
        return submitted

    def in_target(self, submitted: Pod) -> Pod:
        """The same pod's copy, as a target's scheduler sees it."""
        return submitted

    def serves(self, row: PodResult, virtual_node: Node) -> bool:
        """Whether the system would ask the target behind this node about the pod."""
        return True

    def pinned_to(self, pod: str) -> str:
        """The target that the pod has to wait for, whatever room the others have, or "" if it is free to move."""
        return ""


class Replay(PodTable):
    """Give each record to `observers`, in order, before anyone else. Users' checks get this as their `PodTable`."""

    def __init__(self, translators: Iterable[type[Translator]]) -> None:
        super().__init__()
        self.events, self.faults = Broadcast(), FaultHistory()
        self.nodes = Occupancy(self.templates, self.events)
        # By cluster and object's name, until the object is gone.
        self.copies: dict[tuple[str, str], PodCopy] = {}
        # The PersistentVolumeClaims that exist, by cluster, namespace and name.
        self.claims: set[tuple[str, str, str]] = set()
        # The Jobs and groups of pods by name, and the one to which each of their pods belongs.
        self.jobs: dict[str, log.JobSubmitted] = {}
        self.job_of: dict[str, str] = {}
        self._views: dict[int, tuple[Pod, Pod, PodTemplate]] = {}
        self._taken_by: dict[str, Translator | None] = {}
        # By submitted pod: the targets that tell its source that they hold room for it.
        self._room: dict[str, dict[str, None]] = {}
        self.translators = [translator(self) for translator in translators]

    @property
    def observers(self) -> list[object]:
        return [self, self.faults, self.nodes, *self.translators]

    def system_of(self, pod: str) -> Translator | None:
        """The system that offers the pod to other clusters, or None if the pod stays where it was submitted."""
        return self._taken_by.get(pod)

    def as_scheduled(self, pod: str, *, in_target: bool) -> Pod:
        """The pod as a scheduler sees it. Pods of one template share the result, which therefore has no name."""
        template = self.templates[pod]
        if (views := self._views.get(id(template))) is None:
            if len(self._views) >= _MOST_VIEWS:
                self._views.clear()
            submitted, system = template.named(""), self._taken_by[pod]
            both = (system.in_source(submitted), system.in_target(submitted)) if system else (submitted, submitted)
            # The template is kept so that no other can get its id.
            views = self._views[id(template)] = (*both, template)
        return views[1] if in_target else views[0]

    def virtual_nodes(self, pod: str) -> list[NodeInfo]:
        """The nodes of the pod's source that stand for a target which serves its namespace."""
        row, system = self.rows[pod], self._taken_by[pod]
        nodes = self.nodes.of(row.source).values() if system else ()
        return [info for info in nodes if system and info.node.virtual and system.serves(row, info.node)]

    def offers_room(self, pod: str) -> dict[str, None]:
        return self._room.get(pod, {})

    def set_room(self, pod: str, cluster: str, at: float, *, offered: bool) -> None:
        """For translators: whether a target now tells the source that it holds room for the pod."""
        if offered == (cluster in self._room.get(pod, ())):
            return
        if offered:
            self._room.setdefault(pod, {})[cluster] = None
        elif len(self._room[pod]) > 1:
            del self._room[pod][cluster]
        else:
            del self._room[pod]
        self.events.room_offered(pod, cluster, at)

    def job_or_pod(self, pod: str) -> str:
        """The name of the pod's job, or its own if it has none."""
        return self.job_of.get(pod, pod)

    def pods_of(self, job: str) -> tuple[str, ...]:
        """Those of its first turn, as they were submitted. A lone pod counts as a job of one, with the pod's name."""
        return self.jobs[job].pods if job in self.jobs else (job,)

    def completions_of(self, job: str) -> int:
        """How many of its pods have to succeed, in all of its turns."""
        return self.jobs[job].completions if job in self.jobs else 1

    def on_job_submitted(self, record: log.JobSubmitted) -> None:
        super().on_job_submitted(record)
        self.jobs[record.job] = record

    def on_submitted(self, record: log.Submitted) -> None:
        super().on_submitted(record)
        if record.job:
            self.job_of[record.pod] = record.job
        self._taken_by[record.pod] = next((each for each in self.translators if each.takes(record.template)), None)

    def on_refused(self, record: log.Refused) -> None:
        rows = self.rows_of_job(record.cluster, record.name) if record.kind == "Job" else [self.rows.get(record.name)]
        waiting = [row for row in rows if row is not None and row.waiting]
        super().on_refused(record)
        self._tell_ended(waiting, record.at)

    def on_job_written(self, record: log.JobWritten) -> None:
        if record.gone or record.complete or record.failed:
            waiting = [row for row in self.rows_of_job(record.cluster, record.job) if row.waiting]
            super().on_job_written(record)
            self._tell_ended(waiting, record.at)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        waiting = [row for row in self.rows_of_job(record.cluster, record.job) if row.waiting]
        super().on_workload_evicted(record)
        self._tell_ended(waiting, record.at)

    def _tell_ended(self, were_waiting: list[PodResult], at: float) -> None:
        for row in were_waiting:
            if not row.waiting:
                self.events.wait_ended(row, at)

    def on_object_written(self, record: log.ObjectWritten) -> None:
        if record.kind == "PersistentVolumeClaim":
            (self.claims.discard if record.gone else self.claims.add)((record.cluster, record.namespace, record.name))

    def on_pod_written(self, record: log.PodWritten) -> None:
        waiting, events, at, key = self.waiting, self.events, record.at, (record.cluster, record.name)
        PodTable.on_pod_written(self, record)
        if self.waiting < waiting:
            events.wait_ended(self.rows[record.pod], at)
        elif self.waiting > waiting:
            events.wait_resumed(self.rows[record.pod], at)

        if (copy := self.copies.get(key)) is None:
            copy = PodCopy(record.pod, record.name, record.cluster, record.role, record, record.template, record.gates)
            self.copies[key] = copy
            events.copy_created(copy, at)
        else:
            copy.written = record
            if record.gates != copy.gates:
                copy.gates = record.gates
                events.gates_changed(copy, at)
        if record.placement is not None and copy.template is not None:
            copy.template = replace(copy.template, spec=replace(copy.template.spec, placement=record.placement))
        if record.finalizers and not record.gone:
            copy.finalizers = record.finalizers
        if not copy.deleted and (record.deleting or record.gone):
            copy.deleted = True
            events.copy_deleted(copy, at)

        if record.node and not copy.node:
            copy.node, copy.running, copy.template = record.node, True, record.template or copy.template
            self.nodes.bind(copy, at)
            events.copy_bound(copy, at)
        if copy.pending and (copy.node or copy.deleted):
            copy.pending = False
            events.pending_ended(copy, at)
        if copy.running and (record.gone or record.phase in _FINISHED):
            copy.running = False
            self.nodes.release(copy.cluster, copy.name, at)
            events.copy_stopped(copy, at)
        if record.gone:
            del self.copies[key]
            events.copy_gone(copy, at)
