"""Places each waiting pod or gang, the most important and then the oldest first, on the best nodes of any target."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby

from msgspec import json

from towtank.clusters.kube import log
from towtank.clusters.kube.api.errors import ApiError, Conflict, Forbidden, NotFound
from towtank.clusters.kube.api.workqueue import all_of
from towtank.clusters.kube.controllers.gangs import GANG
from towtank.clusters.kube.objects import Condition, Patch, Pod, submitted_name
from towtank.clusters.kube.objects.job import JOB_NAME
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.failure import no_nodes_message
from towtank.clusters.systems.central.copies import CopyController, is_submitted
from towtank.clusters.systems.central.keys import GANG_SIZE, PARENT_UID
from towtank.clusters.systems.central.target import Growth, TargetView, TrialPlacement
from towtank.clusters.systems.central.waiting import Gang, WaitingGangs
from towtank.clusters.systems.reach import ONLY_CLUSTERS, reachable
from towtank.clusters.systems.system import Cluster

# How long a target is left alone by a gang that it has refused, and by all after it has not answered.
_AFTER_REFUSAL, _AFTER_SILENCE = 5.0, 30.0
_RETRY = 1.0
# Not `Unschedulable`, to which an autoscaler of the source would respond.
_NO_ROOM = "NoRoomInFleet"


class CentralScheduler:
    def __init__(self, process: Process, cluster: Cluster) -> None:
        self._process, self._clock, self._cluster, self._client = process, process.clock, cluster, process.client()
        self._changed, self._copies = asyncio.Event(), CopyController(process)
        self._gangs: dict[str, Gang] = {}
        # By the UID of a submitted pod.
        self._gang_of: dict[str, Gang] = {}
        self._waiting = WaitingGangs()
        self._targets: dict[str, TargetView] = {}
        self._caches = [process.informer(Pod)]
        for name in dict.fromkeys(link.target for link in cluster.links):
            view = process.view_of(name)
            self._targets[name] = TargetView(view, cluster.node_groups_of(name), self._changed.set)
            self._copies.follow(view)
            self._caches.append(copies := view.informer(Pod, self._copies.ours))
            copies.on_change(self._on_copy)
        process.informer(Pod).on_change(self._on_pod)
        process.spawn(self._run())

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) is None or not is_submitted(pod):
            return
        size = pod.annotations.get(GANG_SIZE, "")
        name = (pod.labels.get(JOB_NAME) or pod.labels.get(GANG)) if size.isdecimal() else None
        key = f"gang/{name}" if name else pod.uid
        if new is None or new.deleting:
            if (gang := self._gangs.get(key)) is not None:
                self._waiting.review(gang)
                self._gang_of.pop(pod.uid, None)
                gang.members.pop(pod.uid, None)
                gang.shapes.pop(pod.uid, None)
                if not gang.members:
                    del self._gangs[key]
            return
        if (gang := self._gangs.get(key)) is None:
            gang = self._gangs[key] = Gang(int(size[:9]) if name else 1)
        if pod.uid not in gang.members:
            gang.shapes[pod.uid] = _shape(pod)
        gang.members[pod.uid], self._gang_of[pod.uid] = pod, gang
        self._waiting.review(gang)
        if old is None or old.spec.gates != pod.spec.gates:
            if pod.spec.gates:
                self._process.log(log.Queued(*self._about(pod), "gated", "PodAdd"))
            self._waiting.add(gang)
            self._changed.set()

    def _on_copy(self, old: Pod | None, new: Pod | None) -> None:
        """After a restart, a slow target may show late that a waiting pod has been placed."""
        if new is not None and new.node and (gang := self._gang_of.get(new.labels[PARENT_UID])) is not None:
            self._waiting.review(gang)

    async def _run(self) -> None:
        await self._caches[0].synced()
        if self._process.restarted:
            # It must learn which pods it has already placed. A target that does not answer is not waited for.
            with suppress(TimeoutError):
                async with asyncio.timeout(_AFTER_SILENCE):
                    for cache in self._caches:
                        await cache.synced()
        while True:
            await self._changed.wait()
            self._changed.clear()
            growth = Growth()
            for gang in self._waiting.one_pass():
                if not gang.busy:
                    await self._try(gang, growth)

    async def _try(self, gang: Gang, growth: Growth) -> None:
        pods = self._unplaced(gang)
        if not pods:
            self._waiting.remove(gang)
            return
        if (not gang.target and len(pods) < gang.size) or any(pod.spec.gates for pod in pods):
            self._waiting.set_aside(gang)
            return
        shapes = tuple(gang.shapes[pod.uid] for pod in pods)
        now, names = self._clock.now, [gang.target] if gang.target else self._reachable(pods, shapes)
        trials = [
            (target, await target.try_out(pods, shapes))
            for name in names
            if (target := self._targets.get(name))
            and max(target.avoided_until, gang.refused_until.get(name, now)) <= now
        ]
        if fitting := [(target, trial) for target, trial in trials if trial.reasons is None]:
            draw = self._process.chance.draw
            target, trial = min(fitting, key=lambda each: (each[1].rank(), draw(f"{pods[0].name} {each[0].name}")))
            self._log_attempt(gang, pods, [f"{target.name}/{node}" for node in trial.nodes])
            target.assume(pods, trial)
            self._start(gang, pods, target, self._bind(gang, pods, target, trial))
            return
        if not gang.attempts:
            nodes = sum(len(target.nodes.objects) for target, _ in trials)
            message = no_nodes_message(nodes, tuple(reason for _, trial in trials for reason in trial.reasons or ()))
            self._log_attempt(gang, pods, [""] * len(pods), message)
            self._process.spawn(self._mark_no_room(pods, message))
        lacking = [(target, pods[len(trial.nodes) :]) for target, trial in trials]
        if (grows := growth.claim(lacking, gang.growing)) is not None and grows.name != gang.growing:
            gang.growing = grows.name
            self._start(gang, pods, grows, self._ask_for_nodes(pods, grows))
        elif grows is None and all(until <= now for until in gang.refused_until.values()):
            # Nodes are ordered for each run of equal pods together, so the runs' lengths matter too.
            runs = tuple(len(list(alike)) for _, alike in groupby(pod.spec for pod in pods))
            self._waiting.no_room(gang, (shapes, runs, gang.target))

    def _unplaced(self, gang: Gang) -> list[Pod]:
        for pod in gang.members.values():
            if pod.uid not in gang.placed and (
                (target := self._copies.bound_in(pod)) or pod.status.started is not None
            ):
                gang.placed.add(pod.uid)
                gang.target = target or gang.target
        return sorted((pod for pod in gang.members.values() if pod.uid not in gang.placed), key=_hardest_first)

    def _reachable(self, pods: Sequence[Pod], shapes: Sequence[Hashable]) -> list[str]:
        first, *others = (reachable(self._cluster.links, pod) for pod in dict(zip(shapes, pods, strict=True)).values())
        return [name for name in first if all(name in other for other in others)]

    def _start(self, gang: Gang, pods: Sequence[Pod], target: TargetView, calls: Awaitable[None]) -> None:
        """The calls are made while other gangs are tried."""

        async def carry_out() -> None:
            try:
                await calls
            except ApiError as error:
                if isinstance(error, Forbidden | NotFound):
                    until = gang.refused_until[target.name] = self._clock.now + _AFTER_REFUSAL
                else:
                    until = target.avoided_until = self._clock.now + _AFTER_SILENCE
                self._process.call_at(until, self._changed.set)
                gang.growing = ""
                for pod in pods:
                    self._copies.want(pod, "")
            gang.busy = False
            self._changed.set()

        gang.busy = True
        self._waiting.review(gang)
        for pod in pods:
            self._copies.want(pod, target.name)
        self._process.spawn(carry_out())

    async def _bind(self, gang: Gang, pods: Sequence[Pod], target: TargetView, trial: TrialPlacement) -> None:
        """No pod is bound, and none preempted, until the target has accepted them all."""
        process = self._process

        async def bind(pod: Pod, copy: Pod, node: str) -> None:
            await self._until_answered(partial(target.client.bind, copy, node))
            gang.placed.add(pod.uid)
            gang.target = target.name

        try:
            copies = await all_of(process, [self._copies.create(pod, target.name) for pod in pods])
            for victim in trial.victims:
                with suppress(NotFound):
                    await self._until_answered(partial(target.client.delete, victim))
                about = (self._clock.now, target.name, "central", submitted_name(pods[0]), copies[0].name)
                process.log(log.Preempted(*about, victim.node, (submitted_name(victim),)))
            await all_of(process, [bind(*each) for each in zip(pods, copies, trial.nodes, strict=True)])
        except ApiError as error:
            unbound = [(pod, node) for pod, node in zip(pods, trial.nodes, strict=True) if pod.uid not in gang.placed]
            target.forget([pod for pod, _ in unbound], trial.victims)
            for pod, node in unbound:
                process.log(log.BindingEnded(*self._about(pod), f"{target.name}/{node}", _NO_ROOM, str(error), "Bind"))
                process.log(log.Queued(*self._about(pod), "backoff", "ScheduleAttemptFailure"))
            raise

    async def _until_answered(self, call: Callable[[], Awaitable[object]]) -> None:
        """A call that got no answer may have gone through, so it is repeated until that is known."""
        while True:
            try:
                with suppress(Conflict):
                    await call()
                return
            except (Forbidden, NotFound):
                raise
            except ApiError:
                await self._clock.sleep(_RETRY)

    async def _ask_for_nodes(self, pods: Sequence[Pod], target: TargetView) -> None:
        """An autoscaler responds to unschedulable pods in its own cluster."""
        waits = Patch(scheduled=Condition(False, UNSCHEDULABLE, "no target has room, so this one is to add nodes"))
        for copy in await all_of(self._process, [self._copies.create(pod, target.name) for pod in pods]):
            await target.client.patch(Pod, copy.namespace, copy.name, waits)

    async def _mark_no_room(self, pods: Sequence[Pod], message: str) -> None:
        for pod in pods:
            with suppress(ApiError):
                await self._client.patch(
                    Pod, pod.namespace, pod.name, Patch(scheduled=Condition(False, _NO_ROOM, message))
                )

    def _log_attempt(self, gang: Gang, pods: Sequence[Pod], nodes: Sequence[str], failure: str = "") -> None:
        """Only the first try and those that succeed count as attempts. The ones between them cost nothing."""
        gang.attempts += 1
        record = self._process.log
        for pod, node in zip(pods, nodes, strict=True):
            about = self._about(pod)
            record(log.CycleStarted(*about, gang.attempts))
            if failure:
                record(log.CycleEnded(*about, "", UNSCHEDULABLE, failure, "Filter"))
                record(log.Queued(*about, "unschedulable", "ScheduleAttemptFailure"))
                record(log.CycleFreed(*about))
            else:
                record(log.CycleEnded(*about, node))

    def _about(self, pod: Pod) -> tuple[float, str, str, str, str]:
        return self._clock.now, self._process.cluster, "central", submitted_name(pod), pod.name


def _shape(pod: Pod) -> Hashable:
    spec, reach = pod.spec, pod.annotations.get(ONLY_CLUSTERS)
    shape = json.encode((pod.namespace, spec.requests, spec.placement, spec.host_ports, spec.volume_claims, reach))
    labels = tuple(pod.labels.items()) if spec.placement.anti_affinity or spec.placement.spread else ()
    return shape, labels, spec.priority, spec.never_preempts


def _hardest_first(pod: Pod) -> tuple[int, ...]:
    """A job's small pods must not take the only room that its large ones fit in."""
    requests = pod.spec.requests
    devices = sum(amount for name, amount in requests.items() if "/" in name)
    return -devices, -requests.get("cpu", 0), -requests.get("memory", 0), -len(pod.spec.placement.node_selector)
