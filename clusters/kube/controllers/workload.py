"""Submits a cluster's pods and gangs: on their schedule whatever the queue does, or as their controllers would.

A group may replace the pods that it loses, limit how many run at once, or wait for other groups to finish.
It knows of all that only what the cluster's own pods show, which for a proxy pod may be late.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from towtank.clusters.kube import log
from towtank.clusters.kube.controllers.gangs import Gang, announce
from towtank.clusters.kube.controllers.operator import Operator
from towtank.clusters.kube.objects import Job, Object, Pod, PodTemplate
from towtank.clusters.kube.objects.job import MAIN, JobPodSet
from towtank.clusters.kube.process import Process

# How a ReplicaSet or Job controller retries a pod that was refused.
_FIRST_RETRY, _LONGEST_RETRY = 1.0, 60.0


class Arrival(Struct, frozen=True, gc=False):
    # Counted from the start of the run, or from when the group's predecessors finished.
    at: float
    name: str
    template: PodTemplate
    # What results call this sort of pod: the group's name, or its entry in a mix.
    group: str
    # With this, `name` is that of a gang of such pods.
    gang: Gang | None = None
    # The LocalQueue that its user named, if any.
    queue: str = ""

    @property
    def pod_sets(self) -> tuple[JobPodSet, ...]:
        """The first has `template`. A lone pod is a set of one."""
        gang = self.gang
        return gang.pod_sets if gang and gang.pod_sets else (JobPodSet(MAIN, self.template, gang.size if gang else 1),)

    @property
    def templates(self) -> list[PodTemplate]:
        return [each.template for each in self.pod_sets]

    @property
    def is_restored(self) -> bool:
        """Whether it is a Job that is in the store from the start, and so is not submitted."""
        return self.gang is not None and self.gang.age is not None

    @property
    def worker(self) -> str:
        """The other cluster in which a copy of its Job runs at time zero, or ""."""
        return self.gang.running.worker if self.gang and self.gang.running else ""

    def pod_names(self) -> list[str]:
        return self.gang.pod_names(self.name) if self.gang else [self.name]


class ArrivalGroup(Struct, frozen=True):
    name: str
    # Where its pods are submitted.
    cluster: str
    arrivals: tuple[Arrival, ...]
    # A pod that is lost before it finishes is replaced, as by a Deployment or a Job.
    replaces: bool = False
    # How many may be unfinished at once; zero for all.
    parallelism: int = 0
    # Each pod waits for the one before it to run, as in a StatefulSet.
    ordered: bool = False
    after: tuple[str, ...] = ()
    workflow: str = ""
    # How long a finished pod is kept; None for good.
    keep_finished: float | None = None


@dataclass(slots=True, eq=False)
class _Slot:
    """One of a group's pods, through all of its replacements."""

    progress: "_Progress"
    arrival: Arrival
    replacements: int = 0
    running: bool = False
    # Of a gang: how many of its objects have yet to end, and whether any was lost.
    left: int = 0
    lost: bool = False


@dataclass(slots=True, eq=False)
class _Progress:
    group: ArrivalGroup
    unfinished: int
    active: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    async def next_change(self) -> None:
        self.changed.clear()
        await self.changed.wait()

    async def finished(self) -> None:
        while self.unfinished:
            await self.next_change()


def _reacts(group: ArrivalGroup) -> bool:
    return (
        bool(group.replaces or group.parallelism or group.ordered or group.workflow) or group.keep_finished is not None
    )


class Submitter:
    def __init__(self, process: Process, groups: Sequence[ArrivalGroup]) -> None:
        self._process, self._operator = process, Operator(process)
        self._groups = {group.name: _Progress(group, len(group.arrivals)) for group in groups}
        self._awaited = {name for group in groups for name in group.after}
        self._slots: dict[str, _Slot] = {}
        # By kind and name, the Jobs and the pods of gangs that are followed.
        self._members: dict[tuple[type, str], _Slot] = {}
        if self._awaited or any(map(_reacts, groups)):
            process.informer(Pod).on_change(self._on_pod)
            if any(arrival.gang for group in groups for arrival in group.arrivals[:1]):
                process.informer(Pod).on_change(self._on_member)
                process.informer(Job).on_change(self._on_member)
        process.spawn(self._run())

    async def _run(self) -> None:
        for task in [self._process.spawn(self._submit_all(progress)) for progress in self._groups.values()]:
            await task
        await self._process.clock.sleep_until(0.0)
        self._process.log(log.Drained(self._process.clock.now, self._process.cluster))

    async def _submit_all(self, progress: _Progress) -> None:
        clock, group = self._process.clock, progress.group
        for name in group.after:
            await self._groups[name].finished()
        origin = clock.now if group.after else 0.0
        followed = _reacts(group) or group.name in self._awaited
        for arrival in group.arrivals:
            if origin + arrival.at > clock.now:
                await clock.sleep_until(origin + arrival.at)
            while group.parallelism and progress.active >= group.parallelism:
                await progress.next_change()
            slot = _Slot(progress, arrival)
            progress.active += 1
            if arrival.gang is None:
                self._submit(slot, arrival.name, followed=followed)
            else:
                self._submit_gang(slot, arrival.gang, followed=followed)
            while group.ordered and not slot.running:
                await progress.next_change()
        if group.workflow:
            await progress.finished()

    def _submit(self, slot: _Slot, name: str, *, followed: bool = True, replaces: str = "") -> None:
        process, arrival = self._process, slot.arrival
        if followed:
            self._slots[name] = slot
        group, now = slot.progress.group, process.clock.now
        about = (name, arrival.template, arrival.group, group.workflow)
        process.log(log.Submitted(now, process.cluster, *about, replaces, group.replaces, queue=arrival.queue))
        process.spawn(self._create(slot, arrival.template.named(name)))

    def _submit_gang(self, slot: _Slot, gang: Gang, *, followed: bool) -> None:
        async def create(thing: Object) -> None:
            if not await self._operator.create(thing):
                self._end_member(thing, finished=False)

        arrival, workflow = slot.arrival, slot.progress.group.workflow
        if arrival.is_restored:
            if followed:
                self._members[Job, arrival.name], slot.left = slot, 1
            return
        things = announce(self._process, arrival.name, arrival.template, gang, arrival.group, arrival.queue, workflow)
        for thing in things:
            if followed:
                self._members[type(thing), thing.name] = slot
                slot.left += 1
            self._process.spawn(create(thing))

    def _on_member(self, old: Pod | Job | None, new: Pod | Job | None) -> None:
        thing = new or old
        assert thing is not None
        finished = thing.status.finished if isinstance(thing, Pod) else thing.status.completed is not None
        if thing.status.finished or new is None or new.deleting:
            self._end_member(thing, finished=finished)

    def _end_member(self, thing: Object, *, finished: bool) -> None:
        if (slot := self._members.pop((type(thing), thing.name), None)) is None:
            return
        slot.left, slot.lost = slot.left - 1, slot.lost or not finished
        if not slot.left:
            self._release(slot, finished=not slot.lost)

    async def _create(self, slot: _Slot, pod: Pod) -> None:
        retry = _FIRST_RETRY
        while not await self._operator.create(pod):
            if not slot.progress.group.replaces:
                # It will never finish, so what waits for it waits on; but it takes no one's turn.
                self._slots.pop(pod.name, None)
                self._release(slot, finished=False)
                return
            await self._process.clock.sleep(retry)
            retry = min(2 * retry, _LONGEST_RETRY)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod is not None
        if (slot := self._slots.get(pod.name)) is None:
            return
        group = slot.progress.group
        if pod.status.finished:
            del self._slots[pod.name]
            self._release(slot, finished=True)
            if group.keep_finished is not None:
                self._process.spawn(self._delete_later(pod, group.keep_finished))
        # A StatefulSet waits until the pod is really gone; the others act on the mark.
        elif new is None or (new.deleting and not group.ordered):
            del self._slots[pod.name]
            if group.replaces:
                slot.replacements += 1
                self._submit(slot, f"{slot.arrival.name}.{slot.replacements}", replaces=pod.name)
            else:
                self._release(slot, finished=False)
        elif pod.status.phase == "Running" and not slot.running:
            slot.running = True
            slot.progress.changed.set()

    def _release(self, slot: _Slot, *, finished: bool) -> None:
        slot.running = True
        slot.progress.active -= 1
        slot.progress.unfinished -= finished
        slot.progress.changed.set()

    async def _delete_later(self, pod: Pod, delay: float) -> None:
        await self._process.clock.sleep(delay)
        await self._operator.delete(pod)
