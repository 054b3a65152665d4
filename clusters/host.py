"""Runs some sites of a fleet on one loop: all of them on the virtual engine, an actor's share on Ray."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from clusters import actions, log
from clusters.admiralty.virtual_nodes import first_summary, virtual_node
from clusters.api.endpoint import Endpoint
from clusters.api.journal import Journal
from clusters.api.network import Network
from clusters.api.server import ApiServer
from clusters.assembly import Assembly, Start
from clusters.controllers.garbage import GarbageCollector
from clusters.controllers.operator import Operator
from clusters.objects import ClusterSummary
from clusters.process import Machine, Process
from clusters.runtime.chance import Chance
from clusters.runtime.loop import ModelLoop
from clusters.runtime.scope import ComponentError
from clusters.spec import ClusterSpec, FleetSpec
from clusters.topology import Link, Site, site_of

# These read the Targets when they start, and are restarted when those change.
_READ_TARGETS = ("proxy-scheduler", "admiralty-agent")


@dataclass(slots=True)
class _Component:
    start: Start
    process: Process
    restarts: int = 0


class Host:
    def __init__(
        self, fleet: FleetSpec, sites: Collection[Site], clock: ModelLoop, network: Network, sink: log.Sink
    ) -> None:
        """Call it with `clock` running."""
        self._machine = Machine(clock, network, fleet.seed, fleet.settings, sink)
        self._assemblies: dict[str, Assembly] = {}
        self._endpoints: dict[str, Endpoint] = {}
        self._operators: dict[str, Operator] = {}
        self._components: dict[tuple[str, str], _Component] = {}
        self._permanent: list[Process] = []

        here = set(sites)
        names = {site.cluster for site in here}
        clusters = [cluster for cluster in fleet.clusters if cluster.name in names]
        links: dict[str, list[Link]] = {}
        for link in fleet.links:
            links.setdefault(link.source, []).append(link)
        summaries = {each.name: first_summary(each.objects) for each in fleet.clusters if each.is_target}
        for cluster in clusters:
            self._assemblies[cluster.name] = Assembly(fleet, cluster, links.get(cluster.name, []))
            if Site("cluster", cluster.name) in here:
                self._start_control_plane(cluster, summaries)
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
        cluster, machine = action.cluster, self._machine
        if (assembly := self._assemblies.get(cluster)) is None:
            return
        if cluster in self._endpoints:
            if not isinstance(action, actions.Submit):
                machine.log(log.Acted(machine.clock.now, cluster, action))
            self._endpoints[cluster].apply(action)
            self._operators[cluster].apply(action)
        match action:
            case actions.SetExtender(rejects=rejects):
                assembly.extender.rejects = rejects
            case actions.Restart(component=component, downtime=downtime):
                self._restart(cluster, component, downtime)
                if component == "admiralty-agent":
                    assembly.webhook.serving = False
            case actions.SetTarget(links=links, present=present, downtime=downtime):
                assembly.links = [link for link in assembly.links if link not in links] + [*links] * present
                # This restart is a rolling one, so an old replica serves the webhook throughout.
                for component in _READ_TARGETS:
                    self._restart(cluster, component, downtime)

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
        return [*self._permanent, *(component.process for component in self._components.values())]

    def _start_control_plane(self, cluster: ClusterSpec, summaries: dict[str, ClusterSummary]) -> None:
        machine, name = self._machine, cluster.name
        assembly = self._assemblies[name]
        server = ApiServer(name, machine.clock, assembly.admission())
        Journal(name, server.store, machine.clock, machine.log)
        server.seed(cluster.objects)
        server.seed([summaries[name]] if cluster.is_target else [])
        server.seed(virtual_node(link, summaries[link.target]) for link in assembly.links)
        chance = Chance(machine.seed, name)
        self._endpoints[name] = Endpoint(server, machine.network, machine.clock, chance, machine.settings, machine.log)
        collector, operator = Process(machine, name, "garbage-collector"), Process(machine, name, "operator")
        self._permanent += [collector, operator]
        GarbageCollector(collector, server.store)
        self._operators[name] = Operator(operator)

    def _start_components(self, here: set[Site]) -> None:
        for name, assembly in self._assemblies.items():
            for component, start in assembly.components().items():
                if site_of(f"{name}/{component}") in here:
                    process = Process(self._machine, name, component)
                    self._components[name, component] = _Component(start, process)
                    start(process)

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
                component.start(component.process)

        machine.clock.post(machine.clock.now + downtime, come_back, component.restarts)
