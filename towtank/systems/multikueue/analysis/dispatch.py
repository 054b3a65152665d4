"""Names the causes of a job's wait between getting quota on the manager and having pods on a worker."""

from collections.abc import Iterator
from typing import NamedTuple

from towtank.analysis.causes.account import NO_POD, Account
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import TICKS, Cause, Distance, Obstacle, ticks
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.keys import QUEUE_NAME
from towtank.clusters.systems.reach import ONLY_CLUSTERS
from towtank.systems.kueue.analysis.job_waits import JobWaits, Obstacles, WaitingJob
from towtank.systems.kueue.analysis.reasons import ADMISSION
from towtank.systems.multikueue.analysis import kinds
from towtank.systems.multikueue.analysis.manager import Manager

# The copies of one round of nominations are all made within this time, in seconds.
_ONE_ROUND = 10.0


class Stall(NamedTuple):
    since: float
    seconds: float
    worker: str
    why: str


Losses = dict[str, dict[str, Stall]]


def losses_over(seconds: float, losses: Losses) -> Iterator[tuple[str, Stall]]:
    """Each job of which a pod lost more than that, with the loss of the pod that lost most."""
    for job, by_pod in losses.items():
        if (worst := max(by_pod.values(), key=lambda loss: loss.seconds)).seconds > seconds:
            yield job, worst


class DispatchWaits(JobWaits):
    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        self._managers: dict[str, Manager] = {}
        # By job, then by pod: what hung workers cost it, and what workers that it was never offered to did.
        self.stalls: Losses = {}
        self.overlooks: Losses = {}
        # By job: the workers that its last pass left out, and when each worker was first nominated.
        self._left_out: dict[str, tuple[str, ...]] = {}
        self._nominated: dict[str, dict[str, float]] = {}
        for cause in (kinds.COPYING, kinds.STARTING, kinds.HUNG_WATCH):
            attribution.dividers[cause] = self._divide
        attribution.dividers[kinds.OVERLOOKED] = self._note_overlook

    def follows(self, record: log.Submitted) -> bool:
        return super().follows(record) or (record.cluster in self._managers and QUEUE_NAME in record.template.labels)

    def runs_in(self, job: WaitingJob, cluster: str) -> bool:
        return (cluster != job.home) if self._is_dispatched(job) else super().runs_in(job, cluster)

    def forget(self, job: WaitingJob) -> None:
        super().forget(job)
        self._left_out.pop(job.name, None)
        self._nominated.pop(job.name, None)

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

    def on_pass_ended(self, record: log.PassEnded) -> None:
        manager = self._managers.setdefault(record.cluster, Manager())
        manager.add(record)
        if (job := self.jobs.get(record.pod)) is not None and not record.error:
            before = self._left_out.pop(job.name, ())
            if record.left_out:
                self._left_out[job.name] = record.left_out
            if before != record.left_out:
                self.review(job, record.at)

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if (job := self.jobs.get(record.pod)) is None:
            return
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
        for name, workers in self._left_out.items():
            if record.cluster in workers:
                self.review(self.jobs[name], record.at)
        if not record.origin or (job := self.jobs.get(record.pod)) is None:
            return
        claim = job.claims.get(record.cluster)
        for account in self.accounts_of(job):
            timeline = account.timeline(record.cluster)
            if claim is None:
                timeline.enter(record.at, "gone")
            elif record.admitted:
                timeline.enter(record.at, "admitted", record.cluster_queue)
            elif claim.obstacle is not None:
                timeline.enter(record.at, "no quota", claim.obstacle.cause.detail or claim.obstacle.cause.kind)
            else:
                timeline.enter(record.at, "asked")

    def obstacles(self, job: WaitingJob) -> Obstacles:
        if not self._is_dispatched(job):
            return super().obstacles(job)
        own = job.claims.get(job.home)
        if own is not None and own.written.message.endswith("is inactive"):
            return self._without_workers(job) or self.step(ADMISSION, job.home, "kueue")
        if own is None or not own.written.cluster_queue:
            obstacle = own and own.obstacle
            return {job.home: obstacle} if obstacle else self.step(ADMISSION, job.home, "kueue")
        return self._on_workers(job, own.written.worker)

    def _on_workers(self, job: WaitingJob, winner: str) -> Obstacles:
        manager = self._managers[job.home]
        copies = {name: claim for name, claim in job.claims.items() if name != job.home}
        admitting = [name for name, claim in copies.items() if claim.written.admitted]
        for name in admitting:
            if name in job.suspended or name in job.refusals or (name == winner and not job.is_job):
                return self.in_cluster(job, name)
        if winner and not manager.is_connected(winner):
            return _in(kinds.LOST_WORKER, [winner])
        if any(map(manager.is_connected, admitting)):
            return self._managers_step(kinds.STARTING, job)
        if admitting:
            return _in(kinds.LOST_WORKER, admitting)
        if overlooked := [name for name in self._left_out.get(job.name, ()) if self._would_admit(name, job)]:
            return _in(kinds.OVERLOOKED, overlooked)
        if known := job.refusals | {name: claim.obstacle for name, claim in copies.items() if claim.obstacle}:
            return known
        if copies:
            return self.step(ADMISSION, next(iter(copies)), "kueue")
        return self._without_workers(job) or self._managers_step(kinds.COPYING, job)

    def _would_admit(self, worker: str, job: WaitingJob) -> bool:
        own, book = job.claims[job.home], self.ledger.books[worker]
        queue = book.cluster_queue(own.written.queue)
        return self._managers[job.home].is_connected(worker) and book.has_quota_for(queue, own.requests)

    def _without_workers(self, job: WaitingJob) -> Obstacles:
        """Empty if the manager has a worker to which it can offer the job."""
        manager, workers = self._managers[job.home], self._workers_of(job)
        if not workers:
            cause = self.attribution.causes.get("constraints", "its proxy constraints match no worker")
            return {job.home: Obstacle(cause, Distance.UNSUITABLE)}
        if any(map(manager.is_connected, workers)):
            return {}
        opening = [name for name, latest in manager.connections.items() if latest.state == "connecting"]
        hung = [name for name in opening if name in manager.unwell_since]
        if hung and any(name not in manager.unwell_since for name in workers):
            return _in(kinds.HUNG_WATCH, hung)
        return _in(kinds.LOST_WORKER, workers)

    def _managers_step(self, cause: Cause, job: WaitingJob) -> Obstacles:
        step = self.step(cause, job.home, "kueue")
        return {"": step[job.home]} if step[job.home].cause == cause else step

    def _blame_late_offer(self, job: WaitingJob, workers: list[str], at: float) -> None:
        """A worker that has quota now has had it at least since it last got any back."""
        own, manager = job.claims.get(job.home), self._managers[job.home]
        for name in workers:
            book = self.ledger.books[name]
            if own is None or not book.has_quota_for(book.cluster_queue(own.written.queue), own.requests):
                continue
            first_round = min(self._nominated[job.name].values())
            was_away = name not in manager.connections or manager.connections[name].at > first_round
            cause = kinds.LOST_WORKER if was_away else kinds.NOT_OFFERED
            self.attribution.causes.note(cause, [{"cluster": name}])
            for account in self.accounts_of(job):
                if account.stand_in == NO_POD and account.cause and account.cause.kind == "queue-quota":
                    self.attribution.hold(account, ticks(book.freed_at), account.state, (cause, name))
            self.review(job, at)
            return

    def _divide(self, account: Account, whole: Stretch) -> Iterator[Stretch]:
        manager = self._managers[self.replay.rows[account.pod].source]
        for stretch in (whole,) if whole.cause == kinds.HUNG_WATCH else manager.divide(whole):
            if stretch.cause.kind == "hung-worker" and stretch.end > stretch.start:
                self.attribution.causes.note(stretch.cause, [{"cluster": stretch.target}])
                if len(manager.connections) > 1:
                    self._add_loss(self.stalls, account, stretch)
            yield stretch

    def _note_overlook(self, account: Account, whole: Stretch) -> Iterator[Stretch]:
        """A short wait shows that something else made the manager look at the job, and so needs no remedy."""
        if whole.end - whole.start < ticks(_ONE_ROUND):
            yield whole._replace(cause=kinds.COPYING, target="")
        else:
            self._add_loss(self.overlooks, account, whole)
            yield whole

    def _add_loss(self, losses: Losses, account: Account, stretch: Stretch) -> None:
        by_pod = losses.setdefault(self.replay.job_of.get(account.pod, account.pod), {})
        loss = by_pod.get(account.pod, Stall(stretch.start / TICKS, 0.0, stretch.target, stretch.cause.detail))
        by_pod[account.pod] = loss._replace(seconds=loss.seconds + (stretch.end - stretch.start) / TICKS)

    def _is_dispatched(self, job: WaitingJob) -> bool:
        """Work that names no queue stays on the manager, where Kueue leaves it alone."""
        if job.home not in self._managers:
            return False
        if job.is_job:
            return job.home in job.claims or job.suspended.get(job.home, True)
        return QUEUE_NAME in self.replay.templates[job.first].labels

    def _workers_of(self, job: WaitingJob) -> list[str]:
        only = self.replay.templates[job.first].annotations.get(ONLY_CLUSTERS)
        return [name for name in self._managers[job.home].connections if only is None or name in only.split(",")]


def _in(cause: Cause, workers: list[str]) -> Obstacles:
    return {name: Obstacle(cause, Distance.UNKNOWN, ({"cluster": name},)) for name in workers}
