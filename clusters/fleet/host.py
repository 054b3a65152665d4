"""Runs some sites of a fleet on one loop: all of them on the virtual engine, an actor's share on Ray."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from towtank.clusters.fleet import actions, log
from towtank.clusters.fleet.assembly import Assembly
from towtank.clusters.fleet.control_plane import ControlPlane
from towtank.clusters.fleet.sites import CONTROL_PLANE, Site, site_of
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.api.network import Network
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.process import Machine, Process
from towtank.clusters.sim.loop import ModelLoop
from towtank.clusters.sim.scope import ComponentError
from towtank.clusters.systems.system import Start, System


@dataclass(slots=True)
class _Component:
    start: Start
    process: Process
    restarts: int = 0


class Host:
    def __init__(
        self,
        fleet: FleetSpec,
        sites: Collection[Site],
        clock: ModelLoop,
        network: Network,
        sink: Callable[[log.Record], None],
    ) -> None:
        """Call it with `clock` running."""
        own_settings = {cluster.name: cluster.settings for cluster in fleet.clusters if cluster.settings}
        self._machine = Machine(clock, network, fleet.seed, fleet.settings, sink, own_settings)
        self._assemblies: dict[str, Assembly] = {}
        self.control_planes: dict[str, ControlPlane] = {}
        self._components: dict[tuple[str, str], _Component] = {}

        here = set(sites)
        names = {site.cluster for site in here}
        clusters = [cluster for cluster in fleet.clusters if cluster.name in names]
        links: dict[str, list[Link]] = {}
        for link in fleet.links:
            links.setdefault(link.source, []).append(link)
        for cluster in clusters:
            assembly = self._assemblies[cluster.name] = Assembly(fleet, cluster, links.get(cluster.name, []))
            if Site(CONTROL_PLANE, cluster.name) in here:
                self.control_planes[cluster.name] = ControlPlane(self._machine, assembly, fleet.workload)
        try:
            self._start_components(here)
        except BaseException:
            # A user's plugin may refuse to be built, and leave others' tasks half begun.
            self.stop()
            raise
        for due, action in fleet.timeline:
            if action.cluster in names:
                clock.post(due, self.apply, action)

    def apply(self, action: actions.Action) -> None:
        """Every host is told of an action, and does the part that concerns its own sites."""
        cluster = action.cluster
        if (assembly := self._assemblies.get(cluster)) is None:
            return
        if cluster in self.control_planes:
            self.control_planes[cluster].apply(action)
        match action:
            case actions.SetExtender(rejects=rejects):
                assembly.extender.rejects = rejects
            case actions.Restart(component=component, downtime=downtime):
                self._restart(cluster, component, downtime)
                for system in assembly.systems:
                    system.on_crash(component)
            case actions.SetTarget(links=links, present=present, downtime=downtime):
                assembly.links = [link for link in assembly.links if link not in links]
                if present:
                    assembly.links += links
                # This restart is a rolling one and no crash: old replicas serve webhooks throughout.
                for system in assembly.systems:
                    system.on_links_changed()
                    for component in system.read_links:
                        self._restart(cluster, component, downtime)

    def systems_of(self, cluster: str) -> Sequence[System]:
        return self._assemblies[cluster].systems

    def report_calls(self) -> None:
        """Log the API calls made since the last time."""
        for process in self._processes():
            process.report_calls()

    def stop(self) -> None:
        """Unwind every task. Call it with the clock running."""
        for process in self._processes():
            if process.alive:
                process.stop()
        while True:
            # Several components may have failed at one instant. The first has been reported.
            with suppress(ComponentError):
                return self._machine.clock.run_due(float("-inf"))

    def _processes(self) -> Sequence[Process]:
        permanent = (process for plane in self.control_planes.values() for process in plane.processes)
        return [*permanent, *(component.process for component in self._components.values())]

    def _start_components(self, here: set[Site]) -> None:
        for name, assembly in self._assemblies.items():
            for component, start in assembly.components().items():
                if site_of(f"{name}/{component}") in here:
                    process = Process(self._machine, name, component)
                    self._components[name, component] = _Component(start, process)
                    assembly.start(start, process)

    def _restart(self, cluster: str, name: str, downtime: float) -> None:
        if (component := self._components.get((cluster, name))) is None:
            return
        machine = self._machine
        if component.process.alive:
            component.process.report_calls()
            component.process.stop()
            machine.log(log.Lifecycle(machine.clock.now, cluster, name, "stopped"))
        component.restarts += 1

        def come_back(restarts: int) -> None:
            # A later restart has a time of its own.
            if restarts == component.restarts:
                component.process = Process(machine, cluster, name, restarts)
                machine.log(log.Lifecycle(machine.clock.now, cluster, name, "started"))
                self._assemblies[cluster].start(component.start, component.process)

        machine.clock.post(machine.clock.now + downtime, come_back, component.restarts)
