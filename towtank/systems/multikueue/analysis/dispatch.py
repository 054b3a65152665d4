"""Names the causes of a job's wait between getting quota on the manager and having pods on a worker."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from towtank.analysis.causes.account import NO_POD, Account
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import FINISHING, TICKS, Cause, Distance, Kind, Obstacle, ticks
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.keys import QUEUE_NAME
from towtank.clusters.systems.kueue.reasons import CHECK_INACTIVE, CLUSTER_QUEUE_INACTIVE
from towtank.clusters.systems.multikueue.log import WATCH_ENDED
from towtank.clusters.systems.reach import ONLY_CLUSTERS
from towtank.systems.kueue.analysis.job_waits import JobWaits, Obstacles, WaitingJob
from towtank.systems.kueue.analysis.lines import TrackedWorkload
from towtank.systems.kueue.analysis.wordings import ADMISSION, PASSING, is_closed

KINDS = {
    "dispatch": Kind("Dispatch", "the manager had yet to take its next step with the workers", routine=True),
    "remote-throttled": Kind(
        "Manager's rate limit",
        "the manager's calls to its workers were held back by its own rate limit",
        settings=(("raise", "remote-qps"),),
    ),
    "hung-worker": Kind(
        "Hung worker",
        "the manager stood still until {targets} answered",
        advice="repair {targets}",
    ),
    "lost-worker": Kind("Lost worker", "the manager had lost its connection to {targets}"),
    "overlooked-worker": Kind(
        "Overlooked worker",
        "the job was never offered to {targets}, which had free quota but had been away when the manager last looked "
        "at the job",
        ("offer-on-reconnect",),
        advice="use --set dispatcher=Incremental, with a dispatcher-step that covers all workers, since it tries "
        "again for a worker that is away",
    ),
    "unseen-finish": Kind(
        "Unseen finish",
        "the work was done, but the manager could not record that, since the worker had restarted the job unseen",
        ("keep-start-time",),
        advice="delete the Job on the manager, which frees its quota",
    ),
    "not-offered": Kind(
        "Not offered",
        "{targets} had free quota, but the dispatcher had not nominated it yet",
        settings=(("raise", "dispatcher-step"),),
    ),
}

COPYING = Cause("dispatch", "copying the Workload to them")
STARTING = Cause("dispatch", "seeing which one admitted it, and creating the job there")
THROTTLED, LOST_WORKER, NOT_OFFERED = Cause("remote-throttled"), Cause("lost-worker"), Cause("not-offered")
HUNG_CALL = Cause("hung-worker", "each pass over a job asks every connected worker in turn")
HUNG_WATCH = Cause("hung-worker", "it connects to one worker at a time")
OVERLOOKED, UNSEEN_FINISH = Cause("overlooked-worker"), Cause("unseen-finish")


# A worker that keeps one pass waiting for longer than this is more than far away.
_SLOW = 3.0


class Manager:
    """One manager's connections and passes tell in hindsight why it took long over a step. Times are in ticks."""

    def __init__(self) -> None:
        # These give each worker's latest record, and since when it has had a fault, if it has one.
        self.connections: dict[str, log.WorkerConnection] = {}
        self.unwell_since: dict[str, int] = {}
        # The times in which some pass waited for a slow worker, in order and without overlap.
        self._stalls: list[Stretch] = []
        # At the end of each pass, the running totals of the passes' time and of its throttled part.
        self._totals: list[tuple[int, float, float]] = [(0, 0.0, 0.0)]

    def is_connected(self, worker: str) -> bool:
        return worker in self.connections and self.connections[worker].state == "connected"

    def add(self, record: log.PassEnded) -> None:
        end, (_, busy, throttled) = ticks(record.at), self._totals[-1]
        slow = record.waited if record.waited > _SLOW else 0.0
        self._totals.append((end, busy + record.at - record.began - slow, throttled + record.throttled))
        if slow:
            start = ticks(record.at - slow)
            while self._stalls and self._stalls[-1].end >= start:
                start = min(start, self._stalls.pop().start)
            self._stalls.append(Stretch(start, end, HUNG_CALL, record.slowest))

    def divide(self, whole: Stretch) -> Iterator[Stretch]:
        """A job also waits while the manager's few goroutines are taken by other jobs, so all passes count."""
        at = whole.start
        for stall in (*self._stalls[bisect_left(self._stalls, at, key=itemgetter(1)) :], *self._open_stall(whole.end)):
            start, end = max(at, stall.start), min(whole.end, stall.end)
            if end > start:
                yield from self._without_stall(whole._replace(start=at, end=start))
                yield stall._replace(start=start, end=end)
                at = end
        yield from self._without_stall(whole._replace(start=at))

    def _open_stall(self, now: int) -> Iterator[Stretch]:
        """A pass is logged only when it ends. One hangs if none has ended since a connected worker fell ill."""
        for worker, since in self.unwell_since.items():
            latest, start = self.connections.get(worker), max(since, self._totals[-1][0])
            just_dropped = latest is not None and latest.reason == WATCH_ENDED and ticks(latest.at) == now
            if (self.is_connected(worker) or just_dropped) and now - start > ticks(_SLOW):
                yield Stretch(start, now, HUNG_CALL, worker)

    def _without_stall(self, stretch: Stretch) -> Iterator[Stretch]:
        """The stretch is divided as the time of the passes that ended in it was."""
        first, last = (max(0, bisect_left(self._totals, at, key=itemgetter(0)) - 1) for at in stretch[:2])
        busy, throttled = (self._totals[last][index] - self._totals[first][index] for index in (1, 2))
        # With one throttled pass among idle goroutines, the share would overstate it, so its seconds are the limit.
        length = (
            min(ticks(throttled), round((stretch.end - stretch.start) * min(1.0, throttled / busy))) if busy > 0 else 0
        )
        yield Stretch(stretch.start, stretch.start + length, THROTTLED)
        yield stretch._replace(start=stretch.start + length)


# The copies of one round of nominations are all made within this time, in seconds.
_ONE_ROUND = 10.0


class Loss(NamedTuple):
    """The time that one worker cost a pod."""

    since: float
    seconds: float
    worker: str
    why: str


# The losses are listed by job, and then by pod.
Losses = dict[str, dict[str, Loss]]


def losses_over(seconds: float, losses: Losses) -> Iterator[tuple[str, Loss]]:
    """Each job of which a pod lost more than that, with the loss of the pod that lost most."""
    for job, by_pod in losses.items():
        if (worst := max(by_pod.values(), key=lambda loss: loss.seconds)).seconds > seconds:
            yield job, worst


class DispatchWaits(JobWaits):
    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        self._managers: dict[str, Manager] = {}
        # These are the losses to hung workers, and to workers that were never offered the job.
        self.stalls: Losses = {}
        self.overlooks: Losses = {}
        # For each job, these say which workers its last pass left out, and when each worker was first nominated.
        self._left_out: dict[str, tuple[str, ...]] = {}
        self._nominated: dict[str, dict[str, float]] = {}
        # The Workloads of these jobs have the MultiKueue check.
        self._checked: set[str] = set()
        # A worker has evicted each of the first, and the manager has then failed to record the finish of the second.
        self._restarted: set[str] = set()
        self._unseen: set[str] = set()
        # Another system may have its own reasons for a late finish.
        self._other_finishes = attribution.dividers.get(FINISHING)
        attribution.dividers[FINISHING] = self._divide_finish
        for cause in (COPYING, STARTING, HUNG_WATCH):
            attribution.dividers[cause] = self._divide
        attribution.dividers[OVERLOOKED] = self._note_overlook
        self.watch.causes.capacity.workers_of = self._workers_for

    def follows(self, record: log.Submitted) -> bool:
        return super().follows(record) or (record.cluster in self._managers and QUEUE_NAME in record.template.labels)

    def runs_in(self, job: WaitingJob, cluster: str) -> bool:
        return (cluster != job.home) if self._is_dispatched(job) else super().runs_in(job, cluster)

    def forget(self, job: WaitingJob) -> None:
        super().forget(job)
        self._left_out.pop(job.name, None)
        self._nominated.pop(job.name, None)
        self._checked.discard(job.name)
        self._restarted.discard(job.name)

    def on_worker_connection(self, record: log.WorkerConnection) -> None:
        self._managers.setdefault(record.cluster, Manager()).connections[record.worker] = record
        self.review_all(record.at)

    def on_troubled(self, record: log.Troubled) -> None:
        for manager in self._managers.values():
            if record.faults:
                manager.unwell_since.setdefault(record.cluster, ticks(record.at))
            else:
                manager.unwell_since.pop(record.cluster, None)
        super().on_troubled(record)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if record.origin and record.pod in self.jobs:
            self._restarted.add(record.pod)

    def on_pass_ended(self, record: log.PassEnded) -> None:
        manager = self._managers.setdefault(record.cluster, Manager())
        manager.add(record)
        if record.error and record.pod in self._restarted and not self.replay.faults.unwell:
            copies = (each.written for each in self.jobs[record.pod].workloads.values())
            if any(each.origin and each.finished for each in copies):
                self._unseen.add(record.pod)
        if (job := self.jobs.get(record.pod)) is not None and not record.error:
            before = self._left_out.pop(job.name, ())
            if record.left_out:
                self._left_out[job.name] = record.left_out
            if before != record.left_out:
                self.review(job, record.at)

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if not record.dispatches or (job := self.jobs.get(record.pod)) is None:
            return
        if job.name not in self._checked:
            self._checked.add(job.name)
            self.review(job, record.at)
        before = self._nominated.get(job.name, {})
        self._nominated[job.name] = {worker: before.get(worker, record.at) for worker in record.nominated}
        if before and record.at - max(before.values()) > _ONE_ROUND:
            self._blame_late_offer(job, [worker for worker in record.nominated if worker not in before], record.at)
        for account in self.accounts_of(job) if record.worker else ():
            if not (timeline := account.timeline(record.worker)).chosen:
                timeline.chosen = True
                timeline.observe(record.at, "chosen")

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        super().on_workload_written(record)
        workload = self.watch.lines[record.cluster].workloads.get(record.name)
        if workload is not None and workload.is_retold:
            return
        # While a worker is away every job leaves it out, but none is overlooked by it yet.
        if self._left_out and any(each.is_connected(record.cluster) for each in self._managers.values()):
            for name, workers in self._left_out.items():
                if record.cluster in workers:
                    self.review(self.jobs[name], record.at)
        if record.origin and (job := self.jobs.get(record.pod)) is not None:
            self._show_copy(job, record.cluster, record.at)

    def obstacle_changed(self, workload: TrackedWorkload, at: float) -> None:
        super().obstacle_changed(workload, at)
        job, cluster = self.jobs.get(workload.written.pod), workload.written.cluster
        if workload.written.origin and job is not None and job.workloads.get(cluster) is workload:
            self._show_copy(job, cluster, at)

    def _show_copy(self, job: WaitingJob, cluster: str, at: float) -> None:
        workload = job.workloads.get(cluster)
        for account in self.accounts_of(job):
            timeline = account.timeline(cluster)
            at = max(at, timeline.changes[-1][0]) if timeline.changes else at
            if workload is None:
                timeline.enter(at, "gone")
            elif workload.written.admitted:
                timeline.enter(at, "admitted", workload.written.cluster_queue)
            elif workload.obstacle is not None:
                timeline.enter(at, "no quota", workload.obstacle.cause.detail or workload.obstacle.cause.kind)
            else:
                timeline.enter(at, "asked")

    def obstacles(self, job: WaitingJob) -> Obstacles:
        if not self._is_dispatched(job):
            return super().obstacles(job)
        own = job.workloads.get(job.home)
        if own is not None and _may_lack_workers(own.written) and (obstacles := self._without_workers(job)):
            return obstacles
        if own is None or own.obstacle or not own.written.cluster_queue:
            obstacle = own and own.obstacle
            return {job.home: obstacle} if obstacle else self.step(ADMISSION, job.home, "kueue")
        return self._on_workers(job, own.written.worker)

    def _on_workers(self, job: WaitingJob, winner: str) -> Obstacles:
        manager = self._managers[job.home]
        copies = {name: workload for name, workload in job.workloads.items() if name != job.home}
        admitting = [name for name, workload in copies.items() if workload.written.admitted]
        for name in admitting:
            if name in job.suspended or name in job.refusals or (name == winner and not job.is_job):
                return self.in_cluster(job, name)
        if winner and not manager.is_connected(winner):
            return _in(LOST_WORKER, [winner])
        if any(map(manager.is_connected, admitting)):
            return self._managers_step(STARTING, job)
        if admitting:
            return _in(LOST_WORKER, admitting)
        left_out = self._left_out.get(job.name, ())
        if overlooked := [name for name in left_out if manager.is_connected(name) and self._has_quota(name, job)]:
            return _in(OVERLOOKED, overlooked)
        if known := job.refusals | {name: workload.obstacle for name, workload in copies.items() if workload.obstacle}:
            return self._closed_first(known, copies)
        if copies:
            return self.step(ADMISSION, next(iter(copies)), "kueue")
        return self._without_workers(job) or self._managers_step(COPYING, job)

    def _closed_first(self, known: Obstacles, copies: dict[str, TrackedWorkload]) -> Obstacles:
        """A worker that would start the job at once if its queue were open is the nearest, however final that is."""
        closed = [name for name, obstacle in known.items() if name in copies and is_closed(obstacle)]
        if not closed or (nearest := min(each.distance for each in known.values())) == Distance.ORDERED:
            return known

        def would_start(name: str) -> bool:
            copy, quotas = copies[name], self.watch.ledger.clusters[name]
            # A queue that does not exist has no quota, and is worth creating if the others would need new nodes.
            is_missing = quotas.node(quotas.cluster_queue(copy.written)) is None
            has_quota = nearest >= Distance.FULL if is_missing else quotas.has_quota_for(copy.written, copy.info)
            return has_quota and self.watch.causes.capacity.has_nodes_for(copy)

        return {name: known[name]._replace(distance=nearest) for name in closed if would_start(name)} or known

    def _has_quota(self, worker: str, job: WaitingJob) -> bool:
        own = job.workloads.get(job.home)
        return own is not None and self.watch.ledger.clusters[worker].has_quota_for(own.written, own.info)

    def _without_workers(self, job: WaitingJob) -> Obstacles:
        """There are no obstacles if the manager has a worker to which it can offer the job."""
        manager, workers = self._managers[job.home], self._workers_of(job)
        if not workers:
            cause = self.attribution.causes.get("constraints", "its proxy constraints match no worker")
            return {job.home: Obstacle(cause, Distance.UNSUITABLE)}
        if any(map(manager.is_connected, workers)):
            return {}
        opening = [name for name, latest in manager.connections.items() if latest.state == "connecting"]
        hung = [name for name in opening if name in manager.unwell_since]
        if hung and any(name not in manager.unwell_since for name in workers):
            return _in(HUNG_WATCH, hung)
        return _in(LOST_WORKER, workers)

    def _managers_step(self, cause: Cause, job: WaitingJob) -> Obstacles:
        step = self.step(cause, job.home, "kueue")
        return {"": step[job.home]} if step[job.home].cause == cause else step

    def _blame_late_offer(self, job: WaitingJob, workers: list[str], at: float) -> None:
        """A worker that has quota now has had it at least since it last got any back."""
        if (name := next((each for each in workers if self._has_quota(each, job)), None)) is None:
            return
        connection = self._managers[job.home].connections.get(name)
        was_away = connection is None or connection.at > min(self._nominated[job.name].values())
        cause = LOST_WORKER if was_away else NOT_OFFERED
        self.attribution.causes.note(cause, [{"cluster": name}])
        for account in self.accounts_of(job):
            if account.stand_in == NO_POD and account.cause and account.cause.kind in PASSING:
                freed_at = self.watch.ledger.clusters[name].freed_at
                self.attribution.hold(account, ticks(freed_at), account.state, (cause, name))
        self.review(job, at)

    def _divide(self, account: Account, whole: Stretch) -> Iterator[Stretch]:
        manager = self._managers[self.replay.rows[account.pod].source]
        for stretch in (whole,) if whole.cause == HUNG_WATCH else manager.divide(whole):
            if stretch.cause.kind == "hung-worker" and stretch.end > stretch.start:
                self.attribution.causes.note(stretch.cause, [{"cluster": stretch.target}])
                if len(manager.connections) > 1:
                    self._add_loss(self.stalls, account, stretch)
            yield stretch

    def _divide_finish(self, account: Account, whole: Stretch) -> Iterable[Stretch]:
        if self.replay.job_or_pod(account.pod) in self._unseen and whole.end - whole.start > ticks(_ONE_ROUND):
            return (whole._replace(cause=UNSEEN_FINISH),)
        return self._other_finishes(account, whole) if self._other_finishes else (whole,)

    def _note_overlook(self, account: Account, whole: Stretch) -> Iterator[Stretch]:
        """A short wait shows that something else made the manager look at the job, and so needs no remedy."""
        if whole.end - whole.start < ticks(_ONE_ROUND):
            yield whole._replace(cause=COPYING, target="")
        else:
            self._add_loss(self.overlooks, account, whole)
            yield whole

    def _add_loss(self, losses: Losses, account: Account, stretch: Stretch) -> None:
        by_pod = losses.setdefault(self.replay.job_or_pod(account.pod), {})
        loss = by_pod.get(account.pod, Loss(stretch.start / TICKS, 0.0, stretch.target, stretch.cause.detail))
        by_pod[account.pod] = loss._replace(seconds=loss.seconds + (stretch.end - stretch.start) / TICKS)

    def _is_dispatched(self, job: WaitingJob) -> bool:
        """Work whose queue lacks the MultiKueue check stays on the manager, and so does work that has no queue."""
        return job.home in self._managers and job.name in self._checked

    def _workers_for(self, written: log.WorkloadWritten) -> list[str]:
        job = self.jobs.get(written.pod)
        return self._workers_of(job) if job and written.cluster == job.home and self._is_dispatched(job) else []

    def _workers_of(self, job: WaitingJob) -> list[str]:
        only = self.replay.templates[job.first].annotations.get(ONLY_CLUSTERS)
        return [name for name in self._managers[job.home].connections if only is None or name in only.split(",")]


def _may_lack_workers(written: log.WorkloadWritten) -> bool:
    """Whether its queue is inactive, and for no other cause than a check that is."""
    codes = {reason.code for reason in written.reasons}
    return CLUSTER_QUEUE_INACTIVE in codes and codes <= {CLUSTER_QUEUE_INACTIVE, CHECK_INACTIVE}


def _in(cause: Cause, workers: list[str]) -> Obstacles:
    return {name: Obstacle(cause, Distance.UNKNOWN, ({"cluster": name},)) for name in workers}
