"""The Job controller, which keeps a Job's pods in step with its spec, and the one that deletes finished Jobs.

A lost pod is replaced after a backoff, and however often that happens the Job never fails.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, NotFound
from towtank.clusters.kube.api.workqueue import Controller, all_of
from towtank.clusters.kube.objects import INSTANCE, STANDS_FOR, Job, JobStatus, Pod
from towtank.clusters.kube.objects.job import COMPLETION_INDEX, FIRST_NAME, JOB_NAME, REPLACEMENTS_ARE_NEW, pod_names
from towtank.clusters.kube.process import Process

_QPS, _BURST, _WORKERS = 20.0, 30, 5
# Changes of pods and of a Job's status are gathered for this long. A change of its spec is acted on at once.
_BATCH_PERIOD = 1.0
_FIRST_REPLACEMENT, _LONGEST_REPLACEMENT = 10.0, 600.0
_FIRST_RETRY, _LONGEST_RETRY = 1.0, 60.0
_EXPECTATION_TIMEOUT = 300.0


class EventRecorder:
    """Sends a controller's Events in the background, one at a time.

    The model keeps none, but each is a call that takes its share of the client's rate limit.
    """

    def __init__(self, process: Process, client: Client) -> None:
        self._process, self._client, self._unsent = process, client, 0

    def record(self) -> None:
        self._unsent += 1
        if self._unsent == 1:
            self._process.spawn(self._send())

    async def _send(self) -> None:
        while self._unsent:
            await self._process.clock.sleep_until(self._client.spend_token() + self._process.settings.write_time)
            self._unsent -= 1


@dataclass(slots=True)
class _Memory:
    """What the controller knows of one Job besides the Job itself."""

    pods: dict[str, Pod] = field(default_factory=dict)
    # By index, when it created a pod that its cache has yet to show.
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

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        if new is None:
            assert old is not None
            self._memory.pop(old.uid, None)
            return
        if old is None or old.suspend != new.suspend:
            self._queue.add(new.key)
        else:
            self._queue.add_after(new.key, _BATCH_PERIOD)
        if new.ttl is not None and new.status.completed is not None:
            self._expiry.add(new.key)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is None or not pod.owner or COMPLETION_INDEX not in pod.labels or FIRST_NAME not in pod.annotations:
            return
        if new is None and pod.owner not in self._memory:
            return
        memory = self._memory.setdefault(pod.owner, _Memory())
        if old is None:
            first = pod.annotations[FIRST_NAME]
            self._instances[first] = self._instances.get(first, 0) + 1
            memory.expected.pop(_index(pod), None)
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
        if job is None or job.managed_by or job.deleting or job.status.completed is not None:
            return None
        memory, now = self._memory.setdefault(job.uid, _Memory()), self._clock.now
        memory.expected = {index: at for index, at in memory.expected.items() if now < at + _EXPECTATION_TIMEOUT}
        pods = [pod for pod in memory.pods.values() if pod.status.finished or pod.name not in memory.dismissed]
        succeeded = sorted({*job.status.succeeded, *(_index(pod) for pod in pods if pod.status.finished)})
        active = [pod for pod in pods if not pod.status.finished]
        present = {*succeeded, *map(_index, active), *memory.expected}
        missing = [] if job.suspend else [index for index in range(job.size) if index not in present]
        unseen = len(memory.expected)
        if job.suspend:
            await all_of(self._process, [self._dismiss(pod, memory) for pod in active])
            active = []
        elif missing and now >= memory.backoff_until:
            unseen += await self._create_pods(job, missing, memory)

        started = job.status.started if job.suspend or job.status.started is not None else now
        status = JobStatus(
            active=len(active) + unseen,
            ready=sum(pod.status.phase == "Running" for pod in active),
            succeeded=tuple(succeeded),
            started=started,
            completed=now if len(succeeded) == job.size else None,
            suspended=job.suspend,
        )
        await self._release([pod for pod in pods if pod.status.finished], memory)
        if status != job.status:
            with suppress(NotFound):
                await self._client.update_status(replace(job, status=status))
            if status.suspended != job.status.suspended or status.completed is not None:
                self._events.record()
        if missing and memory.backoff_until > now:
            return memory.backoff_until - self._clock.now
        return _EXPECTATION_TIMEOUT if memory.expected else None

    async def _release(self, finished: Sequence[Pod], memory: _Memory) -> None:
        """Upstream lists finished pods in the Job's status, and removes a finalizer from each, before it counts them.

        The model keeps neither the list nor the finalizers, but the calls take their share of the rate limit.
        """
        if new := [pod.name for pod in finished if pod.name not in memory.released]:
            memory.released.update(new)
            for calls in (1, len(new)):
                sent = max(self._client.spend_token() for _ in range(calls))
                await self._clock.sleep_until(sent + self._process.settings.write_time)

    async def _create_pods(self, job: Job, indexes: Sequence[int], memory: _Memory) -> int:
        """In batches of 1, 2, 4 and so on, so that a refusal costs few calls. Returns how many it made."""
        names, made, batch = pod_names(job.name, job.size), 0, 1
        try:
            while made < len(indexes):
                these = indexes[made : made + batch]
                await all_of(self._process, [self._create(job, index, names[index], memory) for index in these])
                made, batch = made + len(these), 2 * batch
            memory.refusals = 0
        except ApiError:
            delay = min(_FIRST_RETRY * 2 ** min(memory.refusals, 30), _LONGEST_RETRY)
            memory.refusals, memory.backoff_until = memory.refusals + 1, self._clock.now + delay
        return made

    async def _create(self, job: Job, index: int, first_name: str, memory: _Memory) -> None:
        earlier = self._instances.get(first_name, 0)
        pod = job.template.named(f"{first_name}.{earlier}" if earlier else first_name)
        annotations = {**pod.annotations, FIRST_NAME: first_name}
        if REPLACEMENTS_ARE_NEW not in job.annotations:
            annotations |= {STANDS_FOR: first_name, INSTANCE: ""}
        elif earlier and pod.name not in self._announced:
            self._announced.add(pod.name)
            lost = f"{first_name}.{earlier - 1}" if earlier > 1 else first_name
            where, group = (self._clock.now, self._process.cluster), job.annotations[REPLACEMENTS_ARE_NEW]
            self._process.log(log.Submitted(*where, pod.name, job.template, group, "", lost, True, job.name))
        labels = {**pod.labels, JOB_NAME: job.name, COMPLETION_INDEX: str(index)}
        memory.expected[index] = self._clock.now
        try:
            await self._client.create(replace(pod, labels=labels, annotations=annotations, owner=job.uid))
        except ApiError:
            memory.expected.pop(index, None)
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
        if job is None or job.ttl is None or job.status.completed is None:
            return None
        if (left := job.status.completed + job.ttl - self._clock.now) > 0:
            return left
        with suppress(NotFound):
            if await self._client.get(Job, job.namespace, job.name) is not None:
                await self._client.delete(job)
        return None


def _index(pod: Pod) -> int:
    return int(pod.labels[COMPLETION_INDEX])
