"""Plays a scenario on one real cluster: carries out its events, and runs the model's components that stand in there.

The kubelet, workload, autoscaler and operator run as ever, on a model loop that follows the wall clock. Each of their
calls becomes an HTTP call, which meets the same outages and faults as those of the real programs.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal

from towtank.actors.pacer import Pacer
from towtank.actors.real.control_plane import UNREACHABLE, StatusError
from towtank.actors.real.writes import is_refusal
from towtank.clusters.fleet import actions, log
from towtank.clusters.fleet.assembly import Assembly
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.kube.api.errors import ApiError, NotFound
from towtank.clusters.kube.api.faults import describe_troubles
from towtank.clusters.kube.api.messages import Code, Reply, Request, Selector, WatchEvent
from towtank.clusters.kube.api.network import Network
from towtank.clusters.kube.api.store import selects
from towtank.clusters.kube.controllers.operator import Operator
from towtank.clusters.kube.objects import Node, Object, Patch, Pod
from towtank.clusters.kube.process import Machine, Process
from towtank.clusters.sim.loop import OWN
from towtank.running.real.cluster import RealCluster
from towtank.running.real.jobs import pods_of
from towtank.running.real.objects import Objects

# The model's components that run for a real cluster too. Kubernetes has no one program for them.
_STAND_INS = ("kubelet", "autoscaler", "spot-reclaimer", "workload")
_RETRY = 1.0

Spawn = Callable[[Coroutine[Any, Any, None]], object]


def _code(error: StatusError, verb: str) -> Code:
    if is_refusal(error.code, error.message, verb):
        return "forbidden"
    if error.code == HTTPStatus.CONFLICT:
        return "already_exists" if error.reason == "AlreadyExists" else "conflict"
    return "not_found" if error.code == HTTPStatus.NOT_FOUND else "internal"


class RealEndpoint:
    """It has the real cluster's address on the model's network, and passes each call on over HTTP."""

    def __init__(
        self, cluster: str, network: Network, pacer: Pacer, objects_as: Callable[[str], Objects], spawn: Spawn
    ) -> None:
        self._network, self._pacer, self._objects_as, self._spawn = network, pacer, objects_as, spawn
        self._real_loop = asyncio.get_running_loop()
        # Pods must reach the server in the order in which they were submitted.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        network.listen(cluster, self._receive)

    def _receive(self, request: Request) -> None:
        # This is called on the model's loop.
        if request.verb != "close":
            self._real_loop.call_soon(lambda: self._spawn(self._serve(request)))

    async def _serve(self, request: Request) -> None:
        component = request.client.partition("/")[2]
        objects = self._objects_as(component)
        try:
            if request.verb == "watch":
                await self._watch(objects, request)
            elif component == "kubelet":
                self._send(request, Reply(request.id, await self._answer(objects, request)))
            else:
                async with self._turns[component]:
                    self._send(request, Reply(request.id, await self._answer(objects, request)))
        except StatusError as error:
            code = _code(error, request.verb)
            absent = code == "not_found" and request.verb == "get"
            self._send(request, Reply(request.id) if absent else Reply(request.id, (), code, error.message))
        except UNREACHABLE as error:
            self._send(request, Reply(request.id, (), "unavailable", str(error)))

    async def _answer(self, objects: Objects, request: Request) -> tuple[Object, ...]:
        where = (request.kind, request.namespace, request.name)
        match request:
            case Request(verb="get"):
                return (await objects.get(*where),)
            case Request(verb="list"):
                return self._selected(request, (await objects.list(request.kind, request.namespace))[0])
            case Request(verb="create", object=thing) if thing is not None:
                await objects.create(thing)
            case Request(verb="update", object=thing) if thing is not None:
                await objects.update(thing)
            case Request(verb="patch", patch=patch) if patch is not None:
                await objects.patch(*where, patch)
            case Request(verb="delete"):
                await objects.delete(*where, request.uid)
            case _:
                raise NotImplementedError(f"{request.client} cannot {request.verb} in a real cluster")
        return ()

    async def _watch(self, objects: Objects, request: Request) -> None:
        listed, version = await objects.list(request.kind, request.namespace)
        self._send(request, Reply(request.id, self._selected(request, listed)))
        with suppress(StatusError, *UNREACHABLE):
            async for thing, gone in objects.watch(request.kind, request.namespace, version):
                selected = not gone and selects(request.namespace, request.selector, thing)
                self._send(request, WatchEvent(request.id, "written" if selected else "deleted", thing))
        self._send(request, WatchEvent(request.id, "broken"))

    def _selected(self, request: Request, listed: list[Object]) -> tuple[Object, ...]:
        return tuple(thing for thing in listed if selects(request.namespace, request.selector, thing))

    def _send(self, request: Request, message: Reply | WatchEvent) -> None:
        self._network.deliver(request.client, OWN, self._pacer.now, message)
        self._pacer.nudge()


class PodStopper:
    """The part of a kubelet that the model does without: a deleted pod that a finalizer keeps is marked as Failed.

    Until then, a real scheduler counts the pod's room as taken.
    """

    def __init__(self, process: Process) -> None:
        self._process, self._client, self._nodes = process, process.client(), process.informer(Node)
        process.informer(Pod, Selector(bound=True)).on_change(self._on_pod)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is None or not (new.deleting and new.finalizers) or new.status.finished or (old and old.deleting):
            return
        if (node := self._nodes.get("", new.node)) is None or not node.virtual:
            self._process.spawn(self._stop(new))

    async def _stop(self, pod: Pod) -> None:
        while True:
            with suppress(ApiError):
                with suppress(NotFound):
                    await self._client.patch(Pod, pod.namespace, pod.name, Patch(phase="Failed"))
                return
            await self._process.clock.sleep(_RETRY)


class Player:
    def __init__(self, cluster: RealCluster, machine: Machine, pacer: Pacer) -> None:
        """Call it on the real loop."""
        self._cluster, self._machine, self._pacer = cluster, machine, pacer
        self._real_loop = asyncio.get_running_loop()
        self._server: Literal["up", "hung", "down"] = "up"
        self._cut_off: dict[str, None] = {}
        self._troubles: tuple[str, ...] = ()
        self._restarts: Counter[str] = Counter()
        self._stopped: set[str] = set()
        self.processes: list[Process] = []
        # A real Job controller gives these other names.
        arrivals = (arrival for group in cluster.fleet.workload for arrival in group.arrivals)
        self._pods_of_jobs = {name for arrival in arrivals for name in pods_of(arrival)}
        if cluster.gateway is not None:
            cluster.gateway.on_spent = self._log_troubles

    def start(self) -> None:
        """Call it with the model's loop running."""
        cluster = self._cluster
        assembly = Assembly(cluster.fleet, cluster.spec, [])
        for name, start in assembly.components().items():
            if name in _STAND_INS:
                assembly.start(start, process := self._process(name))
                if name == "kubelet":
                    PodStopper(process)
        self._kubectl = self._process("operator")
        self._operator = Operator(self._kubectl)
        for due, action in cluster.fleet.timeline:
            if action.cluster == cluster.name:
                self._machine.clock.post(due, self._apply, action)

    def _apply(self, action: actions.Action) -> None:
        kubectl, operator = self._kubectl, self._operator
        kubectl.log(log.Acted(kubectl.clock.now, kubectl.cluster, action))
        match action:
            case actions.Create():
                for thing in action.objects:
                    kubectl.spawn(operator.apply(thing) if action.replaces else operator.create(thing))
            case actions.Change():
                where = (KINDS[action.kind], action.namespace, action.name)
                by_parent = action.by_parent or (action.kind == "Pod" and action.name in self._pods_of_jobs)
                kubectl.spawn(operator.change(*where, action.patch, by_parent=by_parent))
            case actions.Restart():
                self._restart(action.component, action.downtime)
            case _:
                self._real_loop.call_soon(self._apply_trouble, action)

    def _process(self, component: str) -> Process:
        self.processes.append(Process(self._machine, self._cluster.name, component))
        return self.processes[-1]

    def _restart(self, component: str, downtime: float) -> None:
        cluster, clock = self._cluster, self._machine.clock
        if component not in cluster.components:
            return
        if component not in self._stopped:
            self._stopped.add(component)
            cluster.plane.sandbox.kill(component)
            self._machine.log(log.Lifecycle(self._pacer.now, cluster.name, component, "stopped"))
        self._restarts[component] += 1

        def come_back(restarts: int) -> None:
            # A later restart has a time of its own.
            if restarts == self._restarts[component]:
                self._stopped.remove(component)
                self._machine.log(log.Lifecycle(self._pacer.now, cluster.name, component, "started"))
                cluster.components[component].start(cluster)

        clock.post(clock.now + downtime, come_back, self._restarts[component])

    def _apply_trouble(self, action: actions.Action) -> None:
        gateway = self._cluster.gateway
        match action:
            case actions.SetServer():
                self._server = action.state
            case actions.SetPartition(cut=True):
                self._cut_off[action.source] = None
            case actions.SetPartition():
                self._cut_off.pop(action.source, None)
            case actions.StartFault() if gateway:
                gateway.faults.start(action.fault)
            case actions.EndFault() if gateway:
                gateway.end_fault(action.name)
            case actions.BreakWatches() if gateway:
                gateway.break_watches(action.kinds, action.components)
        for client, relay in self._cluster.relays.items():
            relay.set_state("cut" if client in self._cut_off else self._server)
        self._log_troubles()

    def _log_troubles(self) -> None:
        faults = self._cluster.gateway.faults.active.values() if self._cluster.gateway else ()
        troubles = describe_troubles(self._server, self._cut_off, faults)
        if troubles != self._troubles:
            self._troubles = troubles
            self._machine.log(log.Troubled(self._pacer.now, self._cluster.name, troubles))
