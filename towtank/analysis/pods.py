"""One row for each submitted pod: what `pods.csv` holds."""

from dataclasses import dataclass
from typing import Literal

from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import PodTemplate

# What became of a job, or of a pod outside any job. One without a run time is "started" if it runs at the end. It is
# "stuck" if it could not progress, and "cut" if the run ended first. It is empty until it is known. A Job that
# failed, or that its queue deactivated, is "lost".
Outcome = Literal["", "finished", "started", "refused", "lost", "deleted", "stuck", "cut"]
DONE: tuple[Outcome, ...] = ("finished", "started")
DEADLINE_EXCEEDED = "DeadlineExceeded"


def deactivation(record: log.WorkloadEvicted) -> str:
    """Why the Workload will never be queued again, or "" if it will."""
    return f"Deactivated: {record.cause}".removesuffix(": ") if record.reason == "Deactivated" else ""


@dataclass(slots=True)
class PodResult:
    """Times are model seconds since the start, and None where it never happened."""

    name: str
    created: float
    first_attempt: float | None = None
    attempts: int = 0
    scheduled: float | None = None
    cluster: str = ""
    node: str = ""
    first_bind: float | None = None
    binds: int = 0
    running: float | None = None
    deleted: float | None = None
    message: str = ""
    finished: float | None = None
    # When admission turned it away for good.
    refused: float | None = None
    # The cluster that it was submitted to.
    source: str = ""
    namespace: str = ""
    group: str = ""
    # When it lost its node, if it is to get another and has had none since.
    interrupted: float | None = None
    # The lost pod whose place it takes.
    replaces: str = ""
    # Its job, or else the first pod of those that it replaces, or else itself. The rest is about that piece of work.
    work: str = ""
    team: str = ""
    waited: float | None = None
    outcome: Outcome = ""

    @property
    def waiting(self) -> bool:
        """Whether it needs a node."""
        unplaced = self.scheduled is None or self.interrupted is not None
        return unplaced and self.deleted is None and self.refused is None

    def queue_latency(self, end: float) -> float:
        """A pod that was never tried counts with its wait until its deletion, or until `end`."""
        return self.scheduling_latency(end) if self.first_attempt is None else self.first_attempt - self.created

    def scheduling_latency(self, end: float) -> float:
        for time in (self.scheduled, self.refused, self.deleted):
            if time is not None:
                return time - self.created
        return end - self.created

    def slowness(self, end: float) -> tuple[float, bool, float]:
        """Sorts by the wait of its work, and then by its own first wait for a node."""
        return self.waited or 0.0, self.waiting, self.scheduling_latency(end)


class PodTable:
    def __init__(self) -> None:
        self.rows: dict[str, PodResult] = {}
        self.templates: dict[str, PodTemplate] = {}
        self.waiting = 0
        # When `waiting` last changed.
        self.changed_at = 0.0
        # For each source's virtual node, the cluster behind it.
        self.targets: dict[tuple[str, str], str] = {}
        # The pods of each Job, without those that replace a lost one.
        self._jobs: dict[tuple[str, str], dict[str, None]] = {}
        # They stay when they are gone, since a scheduler may try one before its cache shows that.
        self._instances: set[tuple[str, str]] = set()
        self._retried: set[str] = set()
        # By submitted pod: its instances that have a node, and have neither finished nor been deleted.
        self._live: dict[str, set[tuple[str, str]]] = {}
        # Of pods that still wait: the node of their delegate in each cluster.
        self._delegates: dict[str, dict[str, str]] = {}

    def on_submitted(self, record: log.Submitted) -> None:
        name, template = record.pod, record.template
        self.rows[name] = PodResult(
            name,
            record.at,
            source=record.cluster,
            namespace=template.namespace,
            group=record.group,
            replaces=record.replaces,
        )
        self.templates[name] = template
        self.waiting, self.changed_at = self.waiting + 1, record.at
        if record.retried:
            self._retried.add(name)
        if not record.replaces and (pods := self._jobs.get((record.cluster, record.job))) is not None:
            pods[name] = None

    def on_job_submitted(self, record: log.JobSubmitted) -> None:
        if record.kind == "Job":
            self._jobs[record.cluster, record.job] = dict.fromkeys(record.pods)

    def on_job_written(self, record: log.JobWritten) -> None:
        for row in self.rows_of_job(record.cluster, record.job) if record.gone else ():
            if row.deleted is None:
                self._stop_waiting(row, record.at)
                row.deleted = record.at
        if record.failed:
            self._give_up(record.cluster, record.job, record.at, DEADLINE_EXCEEDED)
        # A Job that was admitted in part may be complete without its other pods.
        for row in self.rows_of_job(record.cluster, record.job) if record.complete else ():
            if row.waiting:
                self._stop_waiting(row, record.at)
                row.deleted = record.at

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if failure := deactivation(record):
            self._give_up(record.cluster, record.job, record.at, failure)

    def _give_up(self, cluster: str, job: str, at: float, why: str) -> None:
        for row in self.rows_of_job(cluster, job):
            if row.finished is None and row.deleted is None:
                self._stop_waiting(row, at)
                row.deleted, row.message = at, why

    def rows_of_job(self, cluster: str, job: str) -> list[PodResult]:
        """Empty unless the Job was submitted to that cluster."""
        return [self.rows[pod] for pod in self._jobs.get((cluster, job), ())]

    def on_refused(self, record: log.Refused) -> None:
        if (record.verb, record.kind) == ("create", "Job"):
            for pod in self.rows_of_job(record.cluster, record.name):
                self._stop_waiting(pod, record.at)
                pod.refused, pod.message = record.at, record.message
        row = self.rows.get(record.name)
        if row is not None and (record.verb, record.kind, record.cluster) == ("create", "Pod", row.source):
            row.message = record.message
            if row.name not in self._retried:
                self._stop_waiting(row, record.at)
                row.refused = record.at

    def on_node_written(self, record: log.NodeWritten) -> None:
        if record.target:
            self.targets[record.cluster, record.node.name] = record.target

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        is_its_own = record.name == record.pod or (record.cluster, record.name) in self._instances
        if is_its_own and (row := self.rows.get(record.pod)) is not None:
            row.attempts += 1
            if row.first_attempt is None:
                row.first_attempt = record.at

    def on_pod_written(self, record: log.PodWritten) -> None:
        if (row := self.rows.get(record.pod)) is None:
            return
        if record.node and record.template is not None:
            row.binds += 1
            if row.first_bind is None:
                row.first_bind = record.at
            if row.waiting:
                self._delegates.setdefault(row.name, {})[record.cluster] = record.node
        if record.role == "delegate":
            return
        if record.role == "instance" and record.name != record.pod:
            self._instances.add((record.cluster, record.name))
        if record.node and row.scheduled is None:
            row.cluster = self.targets.get((record.cluster, record.node), record.cluster)
            row.node = self._delegates.get(row.name, {}).get(row.cluster, "")
            self._stop_waiting(row, record.at)
            row.scheduled = record.at
        if record.role == "instance" and record.node:
            self._follow_instance(row, record)
        if record.message:
            row.message = record.message
        if record.phase == "Running" and row.running is None:
            row.running = record.at
        elif record.phase == "Succeeded" and row.finished is None:
            row.finished = record.at
        if (record.deleting or record.gone) and row.deleted is None and record.role != "instance":
            self._stop_waiting(row, record.at)
            row.deleted = record.at

    def _follow_instance(self, row: PodResult, record: log.PodWritten) -> None:
        """A pod whose last instance is lost keeps its row, and needs a node again."""
        key, succeeded = (record.cluster, record.name), record.phase == "Succeeded"
        if not (succeeded or record.deleting or record.gone):
            self._live.setdefault(row.name, set()).add(key)
            if row.interrupted is not None:
                self._stop_waiting(row, record.at)
                row.interrupted = None
        elif key in (live := self._live.get(row.name, set())):
            live.remove(key)
            if not live:
                del self._live[row.name]
                if not succeeded and row.finished is None and row.deleted is None:
                    row.interrupted = record.at
                    self.waiting, self.changed_at = self.waiting + 1, record.at

    def _stop_waiting(self, row: PodResult, at: float) -> None:
        if row.waiting:
            self.waiting, self.changed_at = self.waiting - 1, at
            self._delegates.pop(row.name, None)
            self._retried.discard(row.name)
