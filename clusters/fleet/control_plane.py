"""A cluster's API server with what always runs beside it, and the actions that they carry out."""

from collections.abc import Iterable
from functools import cached_property, partial

from towtank.clusters.fleet import actions
from towtank.clusters.fleet.assembly import Assembly
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.fleet.log import Acted
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube.api import admission
from towtank.clusters.kube.api.endpoint import Endpoint
from towtank.clusters.kube.api.journal import Journal
from towtank.clusters.kube.api.server import ApiServer
from towtank.clusters.kube.controllers.garbage import GarbageCollector
from towtank.clusters.kube.controllers.job import JobController
from towtank.clusters.kube.controllers.operator import Operator
from towtank.clusters.kube.controllers.restoring import restore_jobs
from towtank.clusters.kube.controllers.workload import ArrivalGroup
from towtank.clusters.kube.process import Machine, Process
from towtank.clusters.sim.keyed_random import KeyedRandom

_DESCRIBERS = {kind: describe for system in SYSTEMS.values() for kind, describe in system.describers.items()}


class ControlPlane:
    def __init__(self, machine: Machine, cluster: Assembly, workload: Iterable[ArrivalGroup]) -> None:
        name, clock = cluster.name, machine.clock
        webhooks = [webhook for system in cluster.systems for webhook in system.webhooks()]
        self.server = server = ApiServer(name, clock, KINDS.values(), admission.chain(*webhooks))
        server.job_webhooks += [system.admit_job for system in cluster.systems]
        Journal(name, server.store, clock, machine.log, _DESCRIBERS)
        server.seed(cluster.spec.objects)
        for system in cluster.systems:
            server.seed(system.first_objects())
        chance = KeyedRandom(machine.seed, name)
        self.endpoint = Endpoint(server, machine.network, clock, chance, cluster.settings, machine.log)
        machine.endpoints[name] = self.endpoint
        collector, self._kubectl = Process(machine, name, "garbage-collector"), Process(machine, name, "operator")
        self.processes = [collector, self._kubectl]
        GarbageCollector(collector, server.store)
        self._operator = Operator(self._kubectl)
        self._machine = machine
        self._job_controller: JobController | None = None
        server.store.tables["Job"].listeners.append(self._start_job_controller)
        for pod in restore_jobs(self._kubectl, server, workload, [system.restore_job for system in cluster.systems]):
            assert self._job_controller is not None
            self._job_controller.expect(pod)
            self._kubectl.call_at(0.0, partial(server.restore, pod))

    @cached_property
    def _submitter(self) -> Operator:
        """Clients' pods are created as a scenario's are, so a served run and its replay draw the same timings."""
        self.processes.append(process := Process(self._machine, self._kubectl.cluster, "workload"))
        return Operator(process)

    def _start_job_controller(self, *first_write: object) -> None:
        """Most clusters never see a Job, and are spared the controller's watches."""
        if self._job_controller is None:
            self.processes.append(process := Process(self._machine, self._kubectl.cluster, "job-controller"))
            self._job_controller = JobController(process)

    def apply(self, action: actions.Action) -> None:
        """Log the action, and carry it out unless it concerns a component."""
        kubectl = self._kubectl
        if not isinstance(action, actions.Submit):
            kubectl.log(Acted(kubectl.clock.now, kubectl.cluster, action))
        match action:
            case actions.Submit():
                self._submitter.submit(action.name, action.template, action.group, action.gang, action.queue)
            case actions.Create():
                operator = self._submitter if action.for_pods else self._operator
                for thing in action.objects:
                    kubectl.spawn(operator.apply(thing) if action.replaces else operator.create(thing))
            case actions.Change():
                where = (KINDS[action.kind], action.namespace, action.name)
                kubectl.spawn(self._operator.change(*where, action.patch, by_parent=action.by_parent))
            case _:
                apply_trouble(self.endpoint, action)


def apply_trouble(endpoint: Endpoint, action: actions.Action) -> None:
    """Start or end a fault, if that is what the action is."""
    match action:
        case actions.SetServer():
            endpoint.set_state(action.state)
        case actions.SetPartition():
            (endpoint.partition if action.cut else endpoint.repair)(action.source)
        case actions.StartFault():
            endpoint.start_fault(action.fault)
        case actions.EndFault():
            endpoint.end_fault(action.name)
        case actions.BreakWatches():
            endpoint.break_watches(action.kinds, action.components)
