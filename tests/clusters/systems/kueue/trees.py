"""Short ways to build a tree of queues, fill it, and ask the scheduler's parts about it, without running a cluster.

Unless a test says otherwise, there is one resource, `gpu`, of one flavour, `f`.
"""

from towtank.clusters.kube.objects import Placement
from towtank.clusters.systems.kueue.cycle import Cycle
from towtank.clusters.systems.kueue.fair_sharing import FairPreemptor
from towtank.clusters.systems.kueue.flavors import FlavorAssigner
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort, Flavor, Preemption
from towtank.clusters.systems.kueue.objects.workload import (
    Eviction,
    PodSet,
    PodSetAssignment,
    Reservation,
    Workload,
)
from towtank.clusters.systems.kueue.pending import Info
from towtank.clusters.systems.kueue.preemption import ClassicalPreemptor, Need
from towtank.clusters.systems.kueue.quota import Holder, Snapshot

GPU = ("f", "gpu")
LOWER, ANY, NEWER = "LowerPriority", "Any", "LowerOrNewerEqualPriority"


def flavor(name, gpu, borrow=None, lend=None, **more):
    limits = [{} if limit is None else {"gpu": limit} for limit in (borrow, lend)]
    return Flavor(name, {"gpu": gpu}, *limits, **more)


def queue(name, gpu, cohort="", *, borrow=None, lend=None, within="Never", reclaim="Never", **more):
    """`gpu` is the quota, or a list of flavours."""
    flavors = tuple(gpu) if isinstance(gpu, list) else (flavor("f", gpu, borrow, lend),)
    policy = Preemption(within, reclaim, more.pop("borrowing", "Never"), more.pop("threshold", None))
    return ClusterQueue(name=name, flavors=flavors, cohort=cohort, preemption=policy, **more)


def cohort(name, parent="", gpu=None, *, borrow=None, lend=None, weight=1.0):
    flavors = () if gpu is None else (flavor("f", gpu, borrow, lend),)
    return Cohort(name=name, parent=parent, flavors=flavors, fair_weight=weight)


def pods(count, gpu=1, name="main", *, least=None, topology=None, requests=None, **placement):
    return PodSet(name, count, {"gpu": gpu} if requests is None else requests, Placement(**placement), least, topology)


def job(*pod_sets, name="new", priority=0, at=100, namespace="default", queue="team", **more):
    """A number stands for one pod of so many GPUs."""
    pod_sets = tuple(each if isinstance(each, PodSet) else pods(1, each) for each in pod_sets)
    return Workload(
        name=name, namespace=namespace, queue=queue, pod_sets=pod_sets, priority=priority, created=at, **more
    )


def reserved(workload, queue, flavor="f", at=0):
    assignments = tuple(
        PodSetAssignment(
            each.name,
            each.count,
            dict.fromkeys(each.requests, flavor),
            {name: amount * each.count for name, amount in each.requests.items()},
        )
        for each in workload.pod_sets
    )
    return workload.with_status(reservation=Reservation(queue, assignments, at), admitted_at=at)


class Tree:
    def __init__(self, *nodes, inactive=(), **configuration):
        queues = [each for each in nodes if isinstance(each, ClusterQueue)]
        self.snapshot = Snapshot(queues, [each for each in nodes if isinstance(each, Cohort)], inactive)
        self.configuration = Configuration(**configuration)
        self.delayed_flavors = []
        self._infos = {}

    def __getitem__(self, name):
        everything = (node for each in self.snapshot.queues.values() for node in (each, *each.ancestors))
        return next(node for node in everything if node.name == name)

    def hold(self, workload):
        self.snapshot.set_holder(workload.key, Holder(workload, tie=0.0))

    def runs(self, queue_name, name, *pod_sets, flavor="f", at=0, evicted=False, **more):
        """It was created and admitted `at` that time."""
        workload = reserved(job(*pod_sets, name=name, at=at, **more), queue_name, flavor, at)
        self.hold(workload.evicted(Eviction("Preempted", "", at)) if evicted else workload)
        return self

    def uses(self, **gpus):
        for name, amount in gpus.items():
            self.runs(name, f"in-{name}", amount)
        return self

    def usage(self):
        nodes = (node for each in self.snapshot.queues.values() for node in (each, *each.ancestors))
        return {(node.name, key): amount for node in nodes for key, amount in node.usage.items() if amount}

    def targets(self, queue, gpu, **more):
        """The name and the cause of each that is preempted for a job of so many GPUs."""
        before, need = self.usage(), Need(job(gpu, **more), self[queue], {GPU: gpu}, [GPU])
        strategies = self.configuration.preemption_strategies
        snapshot = self.snapshot
        preemptor = FairPreemptor(snapshot, need, strategies) if strategies else ClassicalPreemptor(snapshot, need)
        found = {target.holder.workload.name: target.cause for target in preemptor.get_targets()}
        assert self.usage() == before
        return found

    def victims(self, queue, gpu, **more):
        return " ".join(sorted(self.targets(queue, gpu, **more)))

    def info(self, workload):
        """As in a queue, the same Workload keeps its progress from one cycle to the next."""
        if workload.key not in self._infos or self._infos[workload.key].workload is not workload:
            self._infos[workload.key] = Info(workload, self.configuration, tie=0.0)
        return self._infos[workload.key]

    def assign(self, queue, workload):
        before = self.usage()
        assignment = FlavorAssigner(
            self.info(workload), self[queue], self.snapshot, self.configuration
        ).get_assignment()
        assert self.usage() == before
        return assignment

    def cycle(self, *second_passes, topology=None, **heads):
        """The entries of one cycle in the order in which they were decided, by their queues' names."""
        self.snapshot.start_cycle(self.snapshot.cycle + 1, topology or self.snapshot.topology)
        cycle = Cycle(
            self.snapshot,
            self.configuration,
            selects=lambda queue, namespace: namespace != "stranger",
            delays_topology=lambda workload, queue, flavor: flavor in self.delayed_flavors and not workload.holds_quota,
        )
        entries = {name: cycle.nominate(self.info(each), name) for name, each in heads.items()}
        for each in second_passes:
            entries[each.name] = cycle.nominate(self.info(each), each.status.reservation.cluster_queue)
        names, decided = {entry: name for name, entry in entries.items()}, {}
        for entry in cycle.in_order(list(entries.values())):
            cycle.process_entry(entry)
            decided[names[entry]] = entry
        return decided | entries

    def outcomes(self, **heads):
        """A number stands for a job of so many GPUs."""
        jobs = {name: job(each, name=name) if isinstance(each, int) else each for name, each in heads.items()}
        return [f"{name} {entry.outcome.name}" for name, entry in self.cycle(**jobs).items()]


def flavors_of(assignment):
    """The flavour of each pod set's GPUs."""
    return " ".join(each.flavors["gpu"] for each in assignment.pod_sets)


def evicted_for(assignment):
    return " ".join(sorted(target.holder.workload.name for target in assignment.targets))
