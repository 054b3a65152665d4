"""Names the causes of a job's pods while no scheduler can act on them: they do not exist yet, or have Kueue's gate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from towtank.analysis.causes.account import NO_POD, Account
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.diagnosis import Diagnosis
from towtank.analysis.causes.kinds import ARRIVAL, CLUSTER_FAULT, REPLACING, Cause, Distance, Obstacle, State, ticks
from towtank.analysis.causes.no_node import read_refusal
from towtank.analysis.pods import PodResult
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.work import Work, WorkObserver
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE
from towtank.systems.kueue.analysis.lines import TrackedWorkload
from towtank.systems.kueue.analysis.watch import QueueWatch
from towtank.systems.kueue.analysis.wordings import ADMISSION, IN_PART, POD_CREATION, UNMANAGED

# If Kueue takes a job up at all, it has done so by this time.
_LONGEST_LAG = 30.0

# This maps each cluster to what is in a job's way there.
Obstacles = dict[str, Obstacle]


@dataclass(slots=True, eq=False)
class WaitingJob:
    """A Job, a group of pods or a lone pod, that may still need nodes."""

    name: str
    home: str
    is_job: bool
    # The first pod gives its namespace and its queue. `pods` has those that need a node now.
    first: str
    pods: dict[str, None] = field(default_factory=dict)
    # It has arrived once its own cluster has stored the Job, or one of the pods.
    arrived: bool = False
    # Its Job has as many active pods as it is to run at once.
    is_running: bool = False
    # These are by cluster. `suspended` has an entry wherever the Job exists.
    workloads: dict[str, TrackedWorkload] = field(default_factory=dict)
    suspended: dict[str, bool] = field(default_factory=dict)
    refusals: Obstacles = field(default_factory=dict)

    def may_be_unmanaged(self, cluster: str) -> bool:
        """Nothing shows that Kueue there has seen the Job. On a worker, it is the manager that made the Workload."""
        workload = self.workloads.get(cluster)
        is_foreign = workload is None or (bool(workload.written.origin) and workload.written.admitted)
        return self.is_job and self.suspended.get(cluster, True) and is_foreign


class JobWaits(LifeObserver, WorkObserver):
    """Follows each job and its Workloads. Its `watch` must be given each record first."""

    def __init__(self, attribution: Attribution) -> None:
        self.attribution, self.replay, self.watch = attribution, attribution.replay, QueueWatch(attribution)
        self.jobs: dict[str, WaitingJob] = {}
        self._nearest = Diagnosis(attribution.causes).nearest
        self._stopped: set[tuple[str, str]] = set()
        # Each waiting pod has these Pod objects that are free for a scheduler, oldest first.
        self._free: defaultdict[str, list[PodCopy]] = defaultdict(list)
        self.replay.events.add(self)
        self.watch.listeners.append(self.obstacle_changed)
        attribution.work.listeners.append(self)
        attribution.dividers[UNMANAGED] = self._excuse_short_wait

    def follows(self, record: log.Submitted) -> bool:
        """A lone pod is left to `GatedPodDiagnosis`."""
        return bool(record.job)

    def runs_in(self, job: WaitingJob, cluster: str) -> bool:
        return cluster == job.home

    def on_submitted(self, record: log.Submitted) -> None:
        if self.follows(record):
            name = record.job or record.pod
            is_job = bool(record.job) and self.replay.jobs[name].kind == "Job"
            job = self.jobs.setdefault(name, WaitingJob(name, record.cluster, is_job, record.pod))
            job.pods[record.pod] = None
            account = self.attribution.accounts[record.pod]
            self.attribution.hold(account, ticks(record.at), "arriving", (ARRIVAL, ""))
            self._review_pods(job, [record.pod], self._obstacles_of(job), record.at)

    def wait_ended(self, row: PodResult, at: float) -> None:
        if (job := self._job_of(row.name)) is not None:
            job.pods.pop(row.name, None)
            self._free.pop(row.name, None)

    def wait_resumed(self, row: PodResult, at: float) -> None:
        if (job := self._job_of(row.name)) is not None:
            job.pods[row.name] = None
            self._review_pods(job, [row.name], self._obstacles_of(job), at)

    def work_decided(self, work: Work, at: float) -> None:
        for name in (work.name, *work.pods) if work.ended is not None else ():
            if (job := self.jobs.get(name)) is not None:
                self.forget(job)

    def forget(self, job: WaitingJob) -> None:
        del self.jobs[job.name]

    def on_job_written(self, record: log.JobWritten) -> None:
        if (job := self.jobs.get(record.job)) is None:
            return
        job.arrived, was_running, job.is_running = True, job.is_running, 0 < record.size <= record.active
        if record.gone:
            job.suspended.pop(record.cluster, None)
        elif job.suspended.get(record.cluster) == record.suspended and job.is_running == was_running:
            return
        else:
            job.suspended[record.cluster] = record.suspended
        job.refusals.pop(record.cluster, None)
        self.review(job, record.at)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        job, cluster = self.jobs.get(record.pod), record.cluster
        if job is None or not (record.origin or cluster == job.home):
            return
        if record.verb == "create":
            job.refusals.pop(cluster, None)
        if record.gone:
            job.workloads.pop(cluster, None)
        else:
            workload = job.workloads[cluster] = self.watch.lines[cluster].workloads[record.name]
            if workload.is_retold:
                return
        self.review(job, record.at)

    def obstacle_changed(self, workload: TrackedWorkload, at: float) -> None:
        job = self.jobs.get(workload.written.pod)
        if job is not None and job.workloads.get(workload.written.cluster) is workload:
            self.review(job, at)

    def on_refused(self, record: log.Refused) -> None:
        job = self.jobs.get(record.pod) or self._job_of(record.pod) or self.jobs.get(record.name)
        if job is None or record.verb != "create" or not self.runs_in(job, record.cluster):
            return
        refusal = read_refusal(record.message, record.cluster, self.replay.rows[job.first].namespace)
        kind = "not-admitted" if record.cluster == job.home else "target-refused"
        cause = self.attribution.causes.get(kind, refusal.words, advice=refusal.advice)
        job.refusals[record.cluster] = Obstacle(cause, Distance.ONLY_THIS, refusal.facts)
        self.review(job, record.at)

    def on_troubled(self, record: log.Troubled) -> None:
        self.review_all(record.at)

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        (self._stopped.add if record.state == "stopped" else self._stopped.discard)((record.cluster, record.component))
        self.review_all(record.at)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        job, account = self._job_of(copy.pod), self.attribution.waiting(copy.pod)
        # The central scheduler's copies are instances too, but it is the submitted pod that it schedules.
        if job is None or account is None or copy.role == "delegate" or copy.written.by.endswith("-scheduler"):
            return
        job.arrived = True
        if ADMISSION_GATE in copy.gates or not self.runs_in(job, copy.cluster):
            self._review_pods(job, [copy.pod], self.obstacles(job), at)
        elif copy.pending and copy not in self._free[copy.pod]:
            self._free[copy.pod].append(copy)
            if account.stand_in == NO_POD:
                self.attribution.release(account, copy, ticks(at))

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        self.copy_created(copy, at)

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if copy not in (free := self._free.get(copy.pod, [])):
            return
        free.remove(copy)
        job, account = self._job_of(copy.pod), self.attribution.waiting(copy.pod)
        if job is None or account is None or not account.is_own(copy.cluster, copy.name):
            return
        self.attribution.hold(account, ticks(at), "arriving", (ARRIVAL, ""))
        if free:
            self.attribution.release(account, free[0], ticks(at))
        else:
            self._review_pods(job, [copy.pod], self.obstacles(job), at)

    def review_all(self, at: float) -> None:
        for job in self.jobs.values():
            self.review(job, at)

    def review(self, job: WaitingJob, at: float) -> None:
        if job.pods:
            self._review_pods(job, job.pods, self._obstacles_of(job), at)

    def accounts_of(self, job: WaitingJob) -> Iterator[Account]:
        return (account for pod in job.pods if (account := self.attribution.waiting(pod)) is not None)

    def obstacles(self, job: WaitingJob) -> Obstacles:
        return self.in_cluster(job, job.home)

    def in_cluster(self, job: WaitingJob, cluster: str) -> Obstacles:
        """The cluster must have the job itself, and not only its Workload."""
        workload = job.workloads.get(cluster)
        if obstacle := (workload and workload.obstacle) or job.refusals.get(cluster):
            return {cluster: obstacle}
        if job.suspended.get(cluster) is False:
            if workload is not None and workload.is_partial and job.is_running:
                return {cluster: Obstacle(IN_PART, Distance.ONLY_THIS, ({"cluster": cluster},))}
            return self.step(POD_CREATION, cluster, "controller-manager")
        return self.step(UNMANAGED if job.may_be_unmanaged(cluster) else ADMISSION, cluster, "kueue")

    def step(self, cause: Cause, cluster: str, component: str) -> Obstacles:
        """An ordinary step takes no time to speak of, unless the cluster has a fault."""
        if cluster in self.replay.faults.unwell or (cluster, component) in self._stopped:
            return {cluster: Obstacle(CLUSTER_FAULT, Distance.UNKNOWN, ({"cluster": cluster},))}
        return {cluster: _ordinary(cause)}

    def state_of(self, job: WaitingJob) -> State:
        if not job.arrived:
            return "arriving"
        if not job.is_job:
            return "gated"
        for cluster, suspended in job.suspended.items():
            if not suspended and self.runs_in(job, cluster):
                return "arriving"
        return "suspended"

    def _obstacles_of(self, job: WaitingJob) -> Obstacles:
        return self.obstacles(job) if job.arrived else job.refusals or self.step(ARRIVAL, job.home, "")

    def _review_pods(self, job: WaitingJob, pods: Iterable[str], obstacles: Obstacles, at: float) -> None:
        attribution, now, state = self.attribution, ticks(at), self.state_of(job)
        for pod in pods:
            account = attribution.waiting(pod)
            if account is None or account.stand_in != NO_POD or not (blame := self._nearest(account, obstacles)):
                continue
            if blame[0] == POD_CREATION and self.replay.rows[pod].interrupted is not None:
                attribution.hold(account, now, "stopped", (REPLACING, ""))
            else:
                attribution.hold(account, now, state, blame)

    def _excuse_short_wait(self, account: Account, whole: Stretch) -> Iterator[Stretch]:
        """Kueue may only have been slow to take the job up, and that shows in hindsight."""
        job = self._job_of(account.pod)
        was_slow = (
            job is None or not job.may_be_unmanaged(whole.target) or whole.end - whole.start < ticks(_LONGEST_LAG)
        )
        yield whole._replace(cause=ADMISSION) if was_slow else whole

    def _job_of(self, pod: str) -> WaitingJob | None:
        return self.jobs.get(self.replay.job_or_pod(pod))


@cache
def _ordinary(step: Cause) -> Obstacle:
    """It is always the same object, by which a pod's account sees that there is no news."""
    return Obstacle(step, Distance.ORDERED)
