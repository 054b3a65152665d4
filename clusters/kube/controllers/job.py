"""The Job controller, which keeps a Job's pods in step with its spec, and the one that deletes finished Jobs.

A lost pod is replaced after a backoff, and however often that happens the Job fails only by its deadline.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse, islice
from typing import NamedTuple

from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, NotFound
from towtank.clusters.kube.api.workqueue import Controller, all_of
from towtank.clusters.kube.objects import INSTANCE, STANDS_FOR, Job, JobStatus, Pod
from towtank.clusters.kube.objects.job import (
    COMPLETION_INDEX,
    FIRST_NAME,
    JOB_NAME,
    POD_NUMBER,
    REPLACEMENTS_ARE_NEW,
    JobPodSet,
)
from towtank.clusters.kube.process import Process

_QPS, _BURST, _WORKERS = 20.0, 30, 5
# Changes of pods and of a Job's status are gathered for this long. A change of its spec is acted on at once.
_BATCH_PERIOD = 1.0
_FIRST_REPLACEMENT, _LONGEST_REPLACEMENT = 10.0, 600.0
_FIRST_RETRY, _LONGEST_RETRY = 1.0, 60.0
_EXPECTATION_TIMEOUT = 300.0
# A timer is never shorter than this, so that rounding cannot wake the controller again at the same moment.
_INSTANT = 1e-6


class Completion(NamedTuple):
    """One of the pods that a Job needs to succeed."""

    pod_set: JobPodSet
    # It counts within its set by the first, and within the Job by the second.
    completion_index: int
    number: int


def due_pods(job: Job, succeeded: Sequence[int], active: Set[int]) -> Iterator[Completion]:
    """The pods to create now. Each set fills up to its parallelism, with the lowest indexes first."""
    for pod_set, numbers in job.numbered_sets():
        rest, done = _from_first_gap(numbers, succeeded)
        room = pod_set.count - len([number for number in active if number in rest and number not in done])
        waiting = filterfalse(active.__contains__, filterfalse(done.__contains__, rest))
        for number in islice(waiting, max(room, 0)):
            yield Completion(pod_set, number - numbers.start, number)


def _from_first_gap(numbers: range, succeeded: Sequence[int]) -> tuple[range, Set[int]]:
    """The numbers from the first that has not succeeded, and those of them that have. Thousands may come before."""
    first, end = bisect_left(succeeded, numbers.start), bisect_left(succeeded, numbers.stop)
    whole = bisect_left(range(end - first), True, key=lambda index: succeeded[first + index] != numbers[index])
    return numbers[whole:], set(succeeded[first + whole : end])


def _with_succeeded(succeeded: tuple[int, ...], pods: Sequence[Pod]) -> tuple[int, ...]:
    if not pods:
        return succeeded
    numbers = [_number(pod) for pod in pods]
    unchanged = bisect_left(succeeded, min(numbers))
    return succeeded[:unchanged] + tuple(sorted({*succeeded[unchanged:], *numbers}))


def pod_of(job: Job, completion: Completion) -> Pod:
    pod_set, index, number = completion
    pod = pod_set.template.named(job.pod_name(pod_set.name, index))
    annotations = {**pod.annotations, FIRST_NAME: pod.name, POD_NUMBER: str(number)}
    if REPLACEMENTS_ARE_NEW not in job.annotations:
        annotations |= {STANDS_FOR: pod.name, INSTANCE: ""}
    labels = {**pod.labels, JOB_NAME: job.name, COMPLETION_INDEX: str(index)}
    return replace(pod, labels=labels, annotations=annotations, owner=job.uid)


class EventRecorder:
    """Sends a controller's Events in the background, one at a time.

    The model keeps none, but each is a call that takes its share of the client's rate limit.
    """

    def __init__(self, process: Process, client: Client) -> None:
        self._process, self._client, self._unsent = process, client, 0

    def record(self) -> None:
        self._unsent += 1
        if self._unsent == 1:
            self._process.clock.call_soon(self._send)

    def _send(self) -> None:
        self._process.call_at(self._client.spend_token() + self._process.settings.write_time, self._sent)

    def _sent(self) -> None:
        self._unsent -= 1
        if self._unsent:
            self._send()


@dataclass(slots=True)
class _Memory:
    """What the controller knows of one Job besides the Job itself."""

    pods: dict[str, Pod] = field(default_factory=dict)
    # By the pod's number, when it created a pod that its cache has yet to show.
    expected: dict[int, float] = field(default_factory=dict)
    # The pods that it has deleted itself.
    dismissed: set[str] = field(default_factory=set)
    # The pods whose finalizer it has removed.
    released: set[str] = field(default_factory=set)
    losses: int = 0
    refusals: int = 0
    # It creates no pod before this time.
    backoff_until: float = 0.0


class JobController:
    def __init__(self, process: Process) -> None:
        self._process, self._clock, self._client = process, process.clock, process.client(_QPS, _BURST)
        self._jobs, pods = process.informer(Job), process.informer(Pod)
        self._queue = Controller(process, self._sync, [self._jobs, pods], workers=_WORKERS)
        self._expiry = Controller(process, self._expire, [self._jobs])
        # Each Job's memory is listed under its UID.
        self._memory: dict[str, _Memory] = {}
        # By the name of a submitted pod, how many pods it has seen for it. The next one is named after that number.
        self._instances: dict[str, int] = {}
        self._announced: set[str] = set()
        self._events = EventRecorder(process, self._client)
        self._jobs.on_change(self._on_job)
        pods.on_change(self._on_pod)

    def expect(self, pod: Pod) -> None:
        """One of a Job's pods will be there at time zero, and must not be created a second time."""
        self._memory.setdefault(pod.owner, _Memory()).expected[_number(pod)] = 0.0

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        if new is None:
            assert old is not None
            self._memory.pop(old.uid, None)
            return
        if old is None or old.suspend != new.suspend:
            self._queue.add(new.key)
        else:
            self._queue.add_after(new.key, _BATCH_PERIOD)
        if new.ttl is not None and new.status.finished:
            self._expiry.add(new.key)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is None or not pod.owner or JOB_NAME not in pod.labels or POD_NUMBER not in pod.annotations:
            return
        if new is None and pod.owner not in self._memory:
            return
        memory = self._memory.setdefault(pod.owner, _Memory())
        if old is None:
            first = pod.annotations[FIRST_NAME]
            self._instances[first] = self._instances.get(first, 0) + 1
            memory.expected.pop(_number(pod), None)
        if pod.status.finished and not (old and old.status.finished) and not memory.refusals:
            # Only the losses since the last success count towards the backoff.
            memory.losses, memory.backoff_until = 0, 0.0
        if new is not None and (not new.deleting or new.status.finished):
            memory.pods[pod.name] = new
        elif pod.status.finished:
            # Upstream holds a finished pod with a finalizer until it has been counted.
            pass
        elif memory.pods.pop(pod.name, None) is not None and pod.name not in memory.dismissed:
            delay = min(_FIRST_REPLACEMENT * 2 ** min(memory.losses, 30), _LONGEST_REPLACEMENT)
            memory.losses, memory.backoff_until = memory.losses + 1, self._clock.now + delay
        self._queue.add_after(f"{pod.namespace}/{pod.labels[JOB_NAME]}", _BATCH_PERIOD)

    async def _sync(self, key: str) -> float | None:
        job = self._jobs.objects.get(key)
        if job is None or job.managed_by or job.deleting:
            return None
        memory, now = self._memory.setdefault(job.uid, _Memory()), self._clock.now
        if now < 0:
            return -now
        # A pod that the Job's status counts needs no more thought, and a Job may have thousands.
        for name in [name for name, pod in memory.pods.items() if name in memory.released and _is_counted(pod, job)]:
            del memory.pods[name]
        active, finished = [], []
        for pod in memory.pods.values():
            if pod.status.finished:
                finished.append(pod)
            elif pod.name not in memory.dismissed:
                active.append(pod)
        if job.status.finished:
            # A pod that was still on its way when the Job failed must not run on.
            if job.status.failed is not None:
                await all_of(self._process, [self._dismiss(pod, memory) for pod in active])
            return None
        memory.expected = {number: at for number, at in memory.expected.items() if now < at + _EXPECTATION_TIMEOUT}
        succeeded = _with_succeeded(job.status.succeeded, finished)
        started = job.status.started if job.suspend or job.status.started is not None else now
        deadline = math.inf
        if job.active_deadline is not None:
            # The deadline counts from the Job's latest start.
            started = None if job.suspend else started
            deadline = math.inf if started is None else started + job.active_deadline
        stops = job.suspend or now >= deadline
        missing = [] if stops else list(due_pods(job, succeeded, {*map(_number, active), *memory.expected}))
        unseen = len(memory.expected)
        if stops and active:
            await all_of(self._process, [self._dismiss(pod, memory) for pod in active])
            active = []
        elif missing and now >= memory.backoff_until:
            unseen += await self._create_pods(job, missing, memory)

        complete = now < deadline and _is_complete(job, succeeded)
        status = JobStatus(
            active=len(active) + unseen if now < deadline else 0,
            ready=len([pod for pod in active if pod.status.phase == "Running"]),
            succeeded=succeeded,
            started=started,
            completed=now if complete else None,
            suspended=job.suspend,
            failed=now if now >= deadline else None,
        )
        if finished:
            await self._release(finished, memory)
        if status != job.status:
            with suppress(NotFound):
                await self._client.update_status(replace(job, status=status))
            if status.suspended != job.status.suspended or status.finished:
                self._events.record()
        if status.finished:
            return None
        again = deadline
        if missing and memory.backoff_until > now:
            again = min(again, memory.backoff_until)
        elif memory.expected:
            again = min(again, self._clock.now + _EXPECTATION_TIMEOUT)
        return None if again == math.inf else max(again - self._clock.now, _INSTANT)

    async def _release(self, finished: Sequence[Pod], memory: _Memory) -> None:
        """Upstream lists finished pods in the Job's status, and removes a finalizer from each, before it counts them.

        The model keeps neither the list nor the finalizers, but the calls take their share of the rate limit.
        """
        if new := [pod.name for pod in finished if pod.name not in memory.released]:
            memory.released.update(new)
            for calls in (1, len(new)):
                sent = max(self._client.spend_token() for _ in range(calls))
                await self._clock.sleep_until(sent + self._process.settings.write_time)

    async def _create_pods(self, job: Job, missing: Sequence[Completion], memory: _Memory) -> int:
        """In batches of 1, 2, 4 and so on, so that a refusal costs few calls. Returns how many it made."""
        made, batch = 0, 1
        try:
            while made < len(missing):
                these = missing[made : made + batch]
                await all_of(self._process, [self._create(job, each, memory) for each in these])
                made, batch = made + len(these), 2 * batch
            memory.refusals = 0
        except ApiError:
            delay = min(_FIRST_RETRY * 2 ** min(memory.refusals, 30), _LONGEST_RETRY)
            memory.refusals, memory.backoff_until = memory.refusals + 1, self._clock.now + delay
        return made

    async def _create(self, job: Job, completion: Completion, memory: _Memory) -> None:
        pod = pod_of(job, completion)
        first_name = pod.name
        if earlier := self._instances.get(first_name, 0):
            pod = replace(pod, name=f"{first_name}.{earlier}")
        if earlier and REPLACEMENTS_ARE_NEW in job.annotations and pod.name not in self._announced:
            self._announced.add(pod.name)
            lost = f"{first_name}.{earlier - 1}" if earlier > 1 else first_name
            where, group = (self._clock.now, self._process.cluster), job.annotations[REPLACEMENTS_ARE_NEW]
            template = completion.pod_set.template
            self._process.log(log.Submitted(*where, pod.name, template, group, "", lost, True, job.name))
        memory.expected[completion.number] = self._clock.now
        try:
            await self._client.create(pod)
        except ApiError:
            memory.expected.pop(completion.number, None)
            raise
        finally:
            self._events.record()

    async def _dismiss(self, pod: Pod, memory: _Memory) -> None:
        memory.dismissed.add(pod.name)
        try:
            with suppress(NotFound):
                await self._client.delete(pod)
                self._events.record()
        except ApiError:
            memory.dismissed.discard(pod.name)
            raise

    async def _expire(self, key: str) -> float | None:
        job = self._jobs.objects.get(key)
        if job is None or job.ttl is None or not job.status.finished:
            return None
        if (left := (job.status.completed or job.status.failed or 0.0) + job.ttl - self._clock.now) > 0:
            return left
        with suppress(NotFound):
            if await self._client.get(Job, job.namespace, job.name) is not None:
                await self._client.delete(job)
        return None


def _is_complete(job: Job, succeeded: Sequence[int]) -> bool:
    for _, numbers in job.numbered_sets():
        if bisect_left(succeeded, numbers.stop) - bisect_left(succeeded, numbers.start) < len(numbers):
            return False
    return True


def _is_counted(pod: Pod, job: Job) -> bool:
    return job.status.succeeded_among(range(_number(pod), _number(pod) + 1)) > 0


def _number(pod: Pod) -> int:
    return int(pod.annotations[POD_NUMBER])
