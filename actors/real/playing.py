"""Plays a scenario on one real cluster: runs the stand-ins, and carries out the events."""

import asyncio
from collections import Counter
from typing import Literal

from towtank.actors.pacer import Pacer
from towtank.actors.real.cluster import RealCluster
from towtank.actors.real.stand_ins import STAND_INS
from towtank.clusters.fleet import actions, log
from towtank.clusters.fleet.assembly import Assembly
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.api.faults import describe_troubles
from towtank.clusters.kube.controllers.operator import Operator
from towtank.clusters.kube.process import Machine, Process


class Player:
    def __init__(self, cluster: RealCluster, fleet: FleetSpec, machine: Machine, pacer: Pacer) -> None:
        """Call it on the real loop."""
        self._cluster, self._fleet, self._machine, self._pacer = cluster, fleet, machine, pacer
        self._real_loop = asyncio.get_running_loop()
        self._server: Literal["up", "hung", "down"] = "up"
        self._cut_off: dict[str, None] = {}
        self._troubles: tuple[str, ...] = ()
        self._restarts: Counter[str] = Counter()
        self._stopped: set[str] = set()
        self.processes: list[Process] = []
        if cluster.gateway is not None:
            cluster.gateway.on_spent = self._log_troubles

    def start(self) -> None:
        """Call it with the model's loop running."""
        cluster = self._cluster
        assembly = Assembly(self._fleet, cluster.spec, [])
        for name, start in assembly.components().items():
            if name in STAND_INS:
                assembly.start(start, self._process(name))
        self._kubectl = self._process("operator")
        self._operator = Operator(self._kubectl)
        for due, action in self._fleet.timeline:
            if action.cluster == cluster.name:
                self._machine.clock.post(due, self.apply, action)

    def apply(self, action: actions.Action) -> None:
        kubectl, operator = self._kubectl, self._operator
        if isinstance(action, actions.Submit):
            operator.submit(action.name, action.template, action.group)
            return
        kubectl.log(log.Acted(kubectl.clock.now, kubectl.cluster, action))
        match action:
            case actions.Create():
                for thing in action.objects:
                    kubectl.spawn(operator.create(thing))
            case actions.Change():
                where = (KINDS[action.kind], action.namespace, action.name)
                kubectl.spawn(operator.change(*where, action.patch, by_parent=action.by_parent))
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
                cluster.start(component)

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
