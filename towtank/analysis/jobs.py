"""One row for each submitted Job or group of pods, which is what `jobs.csv` holds, and each time that one ran."""

from collections import defaultdict
from dataclasses import dataclass, field

from towtank.analysis.pods import Outcome
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log


@dataclass(slots=True)
class JobResult:
    """Times are model seconds since the start, and None where it never happened."""

    name: str
    created: float
    # The first time, in the cluster that it was submitted to.
    admitted: float | None = None
    # The last cluster that admitted it or started it.
    cluster: str = ""
    # When all the pods that it was to run at once first had a node.
    started: float | None = None
    # When the cluster that it was submitted to showed it as finished.
    finished: float | None = None
    evictions: int = 0
    # How often it was started, over all clusters.
    runs: int = 0
    namespace: str = ""
    # Its LocalQueue, and the ClusterQueue that last gave it quota in the cluster that it was submitted to.
    queue: str = ""
    cluster_queue: str = ""
    # These three are known when the run is over.
    waited: float | None = None
    outcome: Outcome = ""
    # If it ran past its deadline or was deactivated, this says so.
    failure: str = ""


@dataclass(slots=True)
class JobRun:
    """It lasts from when all the pods that the job was to run at once had a node, until the last one stopped."""

    cluster: str
    start: float
    end: float | None = None
    succeeded: bool = False


@dataclass(slots=True)
class _OpenRun:
    # By the name of the submitted pod, the cluster and name of each of its pods that have a node and have not stopped.
    # The entry of one that has succeeded stays, empty.
    pods: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    started: JobRun | None = None


class JobTable:
    """Give each record to the replay first."""

    def __init__(self, replay: Replay) -> None:
        self._submitted, self._job_of = replay.jobs, replay.job_of
        self.rows: dict[str, JobResult] = {}
        # By job, one for each of its `runs`.
        self.runs: defaultdict[str, list[JobRun]] = defaultdict(list)
        # For each group of plain pods: those that have yet to succeed where they were submitted.
        self._left: dict[str, set[str]] = {}
        # By job and by the cluster that keeps its pods together, which is "" if none does.
        self._open_runs: dict[tuple[str, str], _OpenRun] = {}
        # By the name of a replacement, the pod that was submitted with the job.
        self._first_names: dict[str, str] = {}
        # By Job and cluster, how many pods it is to run at once there.
        self._sizes: dict[tuple[str, str], int] = {}

    def on_job_submitted(self, record: log.JobSubmitted) -> None:
        self.rows[record.job] = JobResult(record.job, record.at)
        if record.kind == "PodGroup":
            self._left[record.job] = set(record.pods)

    def on_submitted(self, record: log.Submitted) -> None:
        if record.job and record.replaces:
            self._first_names[record.pod] = self._first_names.get(record.replaces, record.replaces)
        elif record.job:
            row = self.rows[record.job]
            row.namespace, row.queue = record.template.namespace, record.queue

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if not self._at_home(record.job, record.cluster):
            return
        row = self.rows[record.job]
        row.queue, row.cluster_queue = record.queue, record.cluster_queue or row.cluster_queue
        if record.admitted:
            row.cluster = record.worker or row.cluster or record.cluster
            if row.admitted is None:
                row.admitted = record.at

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if self._at_home(record.job, record.cluster):
            self.rows[record.job].evictions += 1

    def on_job_written(self, record: log.JobWritten) -> None:
        if record.gone or record.complete:
            self._sizes.pop((record.job, record.cluster), None)
        elif record.size:
            self._sizes[record.job, record.cluster] = record.size
        if record.complete and self._at_home(record.job, record.cluster) and self.rows[record.job].finished is None:
            self.rows[record.job].finished = record.at

    def on_pod_written(self, record: log.PodWritten) -> None:
        if (job := self._job_of.get(record.pod)) is None:
            return
        succeeded = record.phase == "Succeeded"
        stopped = succeeded or record.deleting or record.gone
        if record.node and record.role != "proxy" and (stopped or record.template is not None):
            self._follow_run(job, record, stopped=stopped)
        left = self._left.get(job) if succeeded else None
        if left is not None and record.role in ("plain", "proxy") and self._at_home(job, record.cluster):
            left.discard(record.pod)
            if not left:
                self.rows[job].finished = record.at
                del self._left[job]

    def _follow_run(self, job: str, record: log.PodWritten, *, stopped: bool) -> None:
        key = (job, "" if record.role == "delegate" else record.cluster)
        first, pod = self._first_names.get(record.pod, record.pod), (record.cluster, record.name)
        run = self._open_runs.get(key)
        if not stopped:
            run = self._open_runs[key] = run or _OpenRun()
            run.pods.setdefault(first, set()).add(pod)
            if run.started is not None:
                run.started.end, run.started.succeeded = None, False
            elif len(run.pods) >= self._size(key):
                run.started = self._start(self.rows[job], record)
        elif run is not None and pod in run.pods.get(first, ()):
            run.pods[first].remove(pod)
            if not run.pods[first] and record.phase != "Succeeded":
                del run.pods[first]
            if not any(run.pods.values()):
                total = self._submitted[job].completions
                succeeded = record.phase == "Succeeded" and self._size(key) <= len(run.pods)
                if run.started is not None:
                    run.started.end, run.started.succeeded = record.at, succeeded
                # A run goes on after the pause between two turns.
                if not succeeded or len(run.pods) >= total:
                    run.started = None
                if len(run.pods) in (0, total):
                    del self._open_runs[key]

    def _size(self, key: tuple[str, str]) -> int:
        whole = len(self._submitted[key[0]].pods)
        return min(whole, self._sizes.get(key, whole))

    def _start(self, row: JobResult, record: log.PodWritten) -> JobRun:
        row.runs, row.cluster = row.runs + 1, record.cluster
        if row.started is None:
            row.started = record.at
        self.runs[row.name].append(run := JobRun(record.cluster, record.at))
        return run

    def _at_home(self, job: str, cluster: str) -> bool:
        return job in self._submitted and self._submitted[job].cluster == cluster
