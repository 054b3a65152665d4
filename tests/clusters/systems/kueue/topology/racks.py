"""Builds nodes in blocks and racks, and Workloads for them, without a cluster."""

from msgspec.structs import replace

from towtank.clusters.kube.objects import Node
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.objects.topology import (
    DomainAssignment,
    SliceConstraint,
    TopologyAssignment,
    TopologyFailure,
    TopologyRequest,
)
from towtank.clusters.systems.kueue.objects.workload import PodSet, PodSetAssignment, Reservation, Workload
from towtank.clusters.systems.kueue.topology.cache import Inventory

LEVELS = ("block", "rack", HOSTNAME)
GPUS = Flavor("gpus", quota={"gpu": 1000, "cpu": 1000}, topology="hall")


def node(name, gpus, labels=None, **fields):
    """The node `ax1` is in the rack `x` of the block `a`."""
    labels = {"block": name[0], "rack": name[1], HOSTNAME: name, **(labels or {})}
    return Node(name=name, labels=labels, **{"allocatable": {"gpu": gpus, "cpu": 8, "pods": 110}, **fields})


def counts(text):
    """Reads `ax1:4 ax2:2`."""
    return {name: int(count) for name, count in (word.split(":") for word in text.split())}


def hall(layout="", *more, levels=LEVELS):
    """The layout gives each node's GPUs."""
    inventory = Inventory()
    inventory.topologies["hall"] = levels
    for each in (*(node(name, gpus) for name, gpus in counts(layout).items()), *more):
        inventory.on_node(None, each)
    return inventory


def asks(*slices, **fields):
    return TopologyRequest(slices=tuple(SliceConstraint(level, size) for level, size in slices), **fields)


def pods(count, request=None, name="main", requests=None, **fields):
    return PodSet(name, count, {"gpu": 1} if requests is None else requests, topology=request, **fields)


def workload(*pod_sets, name="train"):
    return Workload(name=name, namespace="default", job_kind="Job", pod_sets=pod_sets)


def in_flavor(pod_set, flavor="gpus"):
    return PodSetAssignment(pod_set.name, pod_set.count, dict.fromkeys(pod_set.requests or ["gpu"], flavor))


def holding(waiting, assignments):
    return waiting.with_status(reservation=Reservation("main", tuple(assignments)), admitted_at=0.0)


def on_hosts(pod_set, layout, flavor="gpus"):
    domains = tuple(DomainAssignment((name,), count) for name, count in counts(layout).items())
    return replace(in_flavor(pod_set, flavor), topology=TopologyAssignment((HOSTNAME,), domains))


def running(layout, request=None, name="train", flavor="gpus", **fields):
    """An admitted Workload with so many pods on each node."""
    pod_set = pods(sum(counts(layout).values()), request, **fields)
    return holding(workload(pod_set, name=name), [on_hosts(pod_set, layout, flavor)])


def search(snapshot, seeker, flavor=GPUS):
    reservation = seeker.status.reservation
    assignments = reservation.assignments if reservation else [in_flavor(s, flavor.name) for s in seeker.pod_sets]
    return snapshot.search(seeker, assignments, [flavor])


def shown(found):
    """Each pod set's domains in the form of a layout, or else Kueue's message."""
    if isinstance(found, TopologyFailure):
        return found.words
    domains = [each.topology.domains if each.topology else () for each in found]
    return " | ".join(" ".join(f"{''.join(d.values)}:{d.count}" for d in each) for each in domains)


def place(inventory, *pod_sets, flavor=GPUS, empty=False):
    return shown(search(inventory.snapshot(), workload(*pod_sets), flavor).find(empty=empty))
