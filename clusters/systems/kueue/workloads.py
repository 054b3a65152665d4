"""The Workload controller. It admits a Workload whose checks are ready, and takes quota back from one that may not keep
it: its queue is stopped, a check has failed, its pods are not ready in time, or it has run for too long.

An eviction is only a mark. The job's reconciler then stops the pods, and gives the quota back.
"""

import math
from contextlib import suppress

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.workqueue import Reconciler
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.cache import Cache
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.objects.checks import REJECTED, RETRY, CheckState
from towtank.clusters.systems.kueue.objects.queues import HOLD_AND_DRAIN, ClusterQueue
from towtank.clusters.systems.kueue.objects.workload import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE_STOPPED,
    DEACTIVATED,
    EXECUTION_TIME_EXCEEDED,
    LOCAL_QUEUE_STOPPED,
    PODS_READY_TIMEOUT,
    REQUEUING_LIMIT_EXCEEDED,
    WAIT_FOR_RECOVERY,
    WAIT_FOR_START,
    Deactivation,
    Eviction,
    Workload,
)
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.kueue.settings import KueueSettings

# These reasons are the controller's to give, and so to take back.
_CLOSED_QUEUE = (
    reasons.LOCAL_QUEUE_MISSING,
    reasons.LOCAL_QUEUE_INACTIVE,
    reasons.LOCAL_QUEUE_STOPPED,
    reasons.CLUSTER_QUEUE_MISSING,
    reasons.CLUSTER_QUEUE_INACTIVE,
    reasons.CLUSTER_QUEUE_STOPPED,
    reasons.ADMISSION_GATED,
)

# A step is the Workload with the status to write, or else the time at which there may be one.
Step = Workload | float


def record_events(client: Client, *reasons: str) -> None:
    """The model keeps no Events, but each takes a token from Kueue's one bucket. Nobody waits for them."""
    for _ in reasons:
        client.spend_token()


class WorkloadController:
    def __init__(self, process: Process, client: Client, cache: Cache, checks: Checks) -> None:
        self._process, self._clock, self._client = process, process.clock, client
        self._cache, self._checks = cache, checks
        self._workloads = process.informer(Workload)
        settings, recovery = KueueSettings.of(process.settings), cache.configuration.recovery_timeout
        self._ready_timeout = settings.wait_for_pods_ready
        self._recovery_timeout = self._ready_timeout if recovery is None else recovery
        self._queue = Reconciler(
            process, self._reconcile, [cache, checks, self._workloads], workers=settings.workload_workers
        )
        self._will_look_at_all = False
        self._skips_idle = settings.skip_idle
        self._workloads.on_change(self._on_workload)
        cache.on_queues_changed(self._on_queues_changed)

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        if new is not None and not (self._skips_idle and self._is_idle(new) and self._queue.can_drop(new.key)):
            self._queue.add(new.key)

    def _is_idle(self, workload: Workload) -> bool:
        """Most changes call for no step, now or later, and asking costs less than waking a worker."""
        status = workload.status
        return status.finished or (status.deactivation is None and self._next_step(workload) == math.inf)

    def _on_queues_changed(self) -> None:
        """Many queues may change at one instant, and one look at the Workloads is enough for them all."""
        if not self._will_look_at_all:
            self._will_look_at_all = True
            self._process.call_at(self._clock.now, self._look_at_all)

    def _look_at_all(self) -> None:
        self._will_look_at_all = False
        for key, workload in self._workloads.objects.items():
            if not workload.status.finished:
                self._queue.add(key)

    async def _reconcile(self, key: str) -> float | None:
        workload = self._workloads.objects.get(key)
        if workload is None or workload.status.finished:
            return None
        with suppress(NotFound):
            if workload.active and workload.status.deactivation:
                await self._client.update(replace(workload, active=False))
            elif isinstance(step := self._next_step(workload), Workload):
                await self._client.update_status(step)
                if step.admitted != workload.admitted or step.status.eviction != workload.status.eviction:
                    record_events(self._client, "Evicted" if step.status.eviction else "Admitted")
            elif step != math.inf:
                return step - self._clock.now
        return None

    def _next_step(self, workload: Workload) -> Step:
        status, now = workload.status, self._clock.now
        if not workload.active:
            return self._evict_if_deactivated(workload)
        if status.checks:
            retries = (math.floor(check.changed_at) + check.requeue_after for check in workload.checks_in(RETRY))
            if (retry_at := max(retries, default=now)) > max(now, status.requeue_at or now):
                return workload.with_status(requeue_at=retry_at)
        # As upstream, this comes before the eviction for a Retry, so the Workload keeps its quota through the backoff.
        if status.requeue_at is not None and status.requeue_at > now:
            return status.requeue_at
        if status.requeue_at is not None and status.reservation is None:
            return workload.with_status(requeue_at=None)

        queue, local_policy = self._cache.route_of(workload)
        if (
            isinstance(queue, ClusterQueue)
            and (checks := self._checks.states_for(workload, queue, now)) != status.checks
        ):
            return workload.with_status(checks=checks)
        if (
            status.reservation is None
            and status.drained
            and not (isinstance(queue, Reason) or queue.stop_policy or local_policy)
        ):
            return workload.with_status(drained=False)
        if status.reservation is None:
            return self._tell_of_closed_queue(workload)
        if status.eviction is not None:
            return self._limit_execution_time(workload)
        if not workload.admitted and workload.checks_ready and not workload.topology_pending:
            return workload.with_status(admitted_at=now)
        if evicted := self._evict_for_checks(workload) or self._follow_stop_policy(workload):
            return evicted

        if isinstance(ready := self._wait_for_pods_ready(workload), Workload):
            return ready
        return limit if isinstance(limit := self._limit_execution_time(workload), Workload) else min(ready, limit)

    def _evict_if_deactivated(self, workload: Workload) -> Step:
        """Upstream lets an earlier eviction stand. Here it is replaced, so that the log says why the job is over."""
        why, earlier = workload.status.deactivation, workload.status.eviction
        if earlier is not None and earlier.reason == DEACTIVATED:
            return math.inf
        message = f"The workload is deactivated due to {why.message}" if why else "The workload is deactivated"
        eviction = Eviction(DEACTIVATED, message, self._clock.now, cause=why.cause if why else "")
        return workload.evicted(eviction, deactivation=None, requeue_at=None, backoffs=0)

    def _tell_of_closed_queue(self, workload: Workload) -> Step:
        """The scheduler never looks at such a Workload, and so cannot say why it waits."""
        blockers, told = self._cache.queue_blocker(workload), workload.status.reasons
        if blockers != told and (blockers or (told and told[0].code in _CLOSED_QUEUE)):
            return workload.with_status(reasons=blockers)
        return math.inf

    def _evict_for_checks(self, workload: Workload) -> Workload | None:
        if not workload.status.checks:
            return None
        now = self._clock.now
        if rejected := workload.checks_in(REJECTED):
            return workload.with_status(deactivation=Deactivation(ADMISSION_CHECK, _in_words(rejected)))
        if retried := workload.checks_in(RETRY):
            eviction = Eviction(ADMISSION_CHECK, f"Evicted due to {_in_words(retried)}", now, loses_place=True)
            # It takes one more write to queue it again, and meanwhile the next in its queue is the head.
            return workload.evicted(eviction, requeue_at=now)
        return None

    def _follow_stop_policy(self, workload: Workload) -> Workload | None:
        """Only HoldAndDrain evicts. Any policy, and a missing queue, cancel a reservation that is not admitted yet."""
        (queue, local_policy), now = self._cache.route_of(workload), self._clock.now
        if workload.admitted:
            if local_policy == HOLD_AND_DRAIN:
                return workload.evicted(Eviction(LOCAL_QUEUE_STOPPED, "The LocalQueue is stopped", now), drained=True)
            # Upstream finds the ClusterQueue through the LocalQueue, and so not while that is stopped.
            if isinstance(queue, ClusterQueue) and queue.stop_policy == HOLD_AND_DRAIN and not local_policy:
                return workload.evicted(
                    Eviction(CLUSTER_QUEUE_STOPPED, "The ClusterQueue is stopped", now), drained=True
                )
            return None
        if local_policy:
            why = Reason(reasons.LOCAL_QUEUE_STOPPED, workload.queue)
        elif isinstance(queue, Reason):
            why = queue
        elif queue.stop_policy:
            why = Reason(reasons.CLUSTER_QUEUE_STOPPED, queue.name)
        else:
            return None
        return workload.with_status(reservation=None, reasons=(why,))

    def _wait_for_pods_ready(self, workload: Workload) -> Step:
        """Like the maximum execution time, the timeouts count from a timestamp, which has whole seconds."""
        status, now, strategy = workload.status, self._clock.now, self._cache.configuration.requeuing
        if status.admitted_at is None or status.pods_ready:
            return math.inf
        if status.unready_since is None:
            cause, deadline = WAIT_FOR_START, math.floor(status.admitted_at) + self._ready_timeout
        else:
            cause, deadline = WAIT_FOR_RECOVERY, math.floor(status.unready_since) + self._recovery_timeout
        if deadline > now:
            return deadline
        if strategy.backoff_limit is not None and status.backoffs >= strategy.backoff_limit:
            why = Deactivation(REQUEUING_LIMIT_EXCEEDED, "exceeding the maximum number of re-queuing retries")
            return workload.with_status(deactivation=why)
        message = f"Exceeded the PodsReady timeout {workload.key}"
        eviction = Eviction(PODS_READY_TIMEOUT, message, now, cause=cause, loses_place=not strategy.by_creation)
        draw = self._process.chance.about("requeue").draw(workload.name, status.backoffs)
        return workload.evicted_with_backoff(eviction, strategy, draw)

    def _limit_execution_time(self, workload: Workload) -> Step:
        """The time counts from admission, whether or not a pod runs, and adds up across evictions."""
        status = workload.status
        if status.admitted_at is None or workload.max_execution_time is None:
            return math.inf
        deadline = math.floor(status.admitted_at) + workload.max_execution_time - status.past_execution
        if deadline > self._clock.now:
            return deadline
        why = Deactivation(EXECUTION_TIME_EXCEEDED, "exceeding the maximum execution time")
        return workload.with_status(deactivation=why, past_execution=0.0)


def _in_words(checks: list[CheckState]) -> str:
    each = "; ".join(f'"{check.name}" ({check.message})' if check.message else f'"{check.name}"' for check in checks)
    return f"{'AdmissionChecks' if len(checks) > 1 else 'AdmissionCheck'} in {checks[0].state} state: {each}"
