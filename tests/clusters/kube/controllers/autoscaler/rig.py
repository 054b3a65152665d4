"""An autoscaler with an API server and nothing else. A test plays the scheduler, by marking and binding pods itself."""

import math

from msgspec.structs import replace

from towtank.clusters.fleet import log
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.kube.api import admission
from towtank.clusters.kube.api.endpoint import Endpoint
from towtank.clusters.kube.api.network import Network
from towtank.clusters.kube.api.server import ApiServer
from towtank.clusters.kube.controllers.autoscaler import Autoscaler, NodeGroup, Orders, group_node
from towtank.clusters.kube.objects import Condition, Namespace, Node, Placement, Pod, PodSpec, PodStatus
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE, PodTerm, SpreadConstraint
from towtank.clusters.kube.objects.selectors import LabelSelector, Requirement
from towtank.clusters.kube.process import Machine, Process
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.loop import ModelLoop

ZONE, GPU = "topology.kubernetes.io/zone", "nvidia.com/gpu"
# This is long enough for one scan, wherever in the period the scans fall.
SCAN = 10.1
MINUTE = 60


def amounts(cpu=0, memory=0, gpu=0):
    return {name: amount for name, amount in (("cpu", cpu * 1000), ("memory", memory << 30), (GPU, gpu)) if amount}


def node(name, cpu=4, memory=0, gpu=0, labels=None, **fields):
    allocatable = {**amounts(cpu, memory, gpu), "pods": 110}
    return Node(name=name, allocatable=allocatable, labels={HOSTNAME: name, **(labels or {})}, **fields)


def group(name, cpu=4, memory=0, gpu=0, *, labels=None, taints=(), least=0, most=10, delay=60, **fields):
    template = replace(node(name, cpu, memory, gpu, taints=taints), labels=labels or {})
    return NodeGroup(template, least, most, delay, **fields)


def members(of, count):
    return [group_node(of.template, index) for index in range(count)]


def pod(name, cpu=1, memory=0, gpu=0, *, on="", app="", annotations=None, spec=None, **placement):
    """Without a node, it is one that the scheduler has found no room for."""
    scheduled = Condition(True) if on else Condition(False, UNSCHEDULABLE)
    return Pod(
        name=name,
        namespace="default",
        labels={"app": app} if app else {},
        annotations=annotations or {},
        spec=PodSpec(requests=amounts(cpu, memory, gpu), placement=Placement(**placement), **(spec or {})),
        node=on,
        status=PodStatus("Running" if on else "Pending", scheduled),
    )


def pods(name, count, *arguments, **options):
    return [pod(f"{name}-{index}", *arguments, **options) for index in range(count)]


def of_app(app):
    return LabelSelector((Requirement("app", "In", (app,)),))


def near(app, key=HOSTNAME):
    return (PodTerm(key, of_app(app)),)


def evenly(app, key):
    return (SpreadConstraint(key, 1, True, of_app(app)),)


class Rig:
    def __init__(self, *groups, holding=(), seed=1, **settings):
        self.clock, self.records = ModelLoop(), []
        self._groups, self._orders, self._starts = groups, Orders(), 0
        self._machine = machine = Machine(
            self.clock, Network(self.clock), seed, KubeSettings(**settings), self.records.append
        )
        self._server = ApiServer("c", self.clock, KINDS.values(), admission.chain())
        self.store = self._server.store
        self.add(Namespace(name="default"), *holding)
        with self.clock.running():
            chance = KeyedRandom(seed)
            self.endpoint = Endpoint(self._server, machine.network, self.clock, chance, machine.settings, machine.log)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        self.clock.close()

    def start(self):
        with self.clock.running():
            self._process = Process(self._machine, "c", "autoscaler", self._starts)
            Autoscaler(self._process, self._groups, self._orders, serves_requests=True)
        self._starts += 1
        self.wait(0.1)

    def stop(self):
        with self.clock.running():
            self._process.stop()
            self.clock.run_due(-math.inf)

    def wait(self, seconds=SCAN):
        until = self.clock.now + seconds
        with self.clock.running():
            self.clock.run_due(until)
        self.clock.now = until

    def add(self, *things):
        self._server.seed(things)

    def get(self, kind, name):
        return self.store.get(kind, "default" if kind.namespaced else "", name)

    def change(self, kind, name, **fields):
        old = self.get(kind, name)
        new = replace(old, version=old.version + 1, **fields)
        self.store.tables[kind.__name__].commit("test", "update", old.key, old, new)

    def delete(self, kind, *names):
        for name in names:
            old = self.get(kind, name)
            self.store.tables[kind.__name__].commit("test", "delete", old.key, old, None)

    @property
    def orders(self):
        return [record for record in self.records if isinstance(record, log.ScaledUp)]

    @property
    def ordered(self):
        """Each node that was ordered, with the number of pods that it was for."""
        return {record.node: len(record.pods) for record in self.orders}

    @property
    def nodes(self):
        return [each.name for each in self.store.all(Node)]


def ordered_for(waiting, *groups, holding=(), **options):
    with Rig(*groups, holding=[*holding, *waiting], **options) as rig:
        rig.wait(3 * SCAN)
        return rig.ordered
