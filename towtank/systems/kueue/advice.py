"""The change to Kueue that needs no patch: another quota for a queue."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from towtank.advising.change import Change, Evidence, Proposer, SystemAdvice, clusters_in
from towtank.advising.edits import Patch, patched
from towtank.advising.objects import Data
from towtank.advising.quotas import Account, Quotas
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.controllers.autoscaler import GROUP_LABEL
from towtank.clusters.kube.objects import Node
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue.keys import DEFAULT_FLAVOR, SUPPLIED
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort, LocalQueue
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.scenario.cluster import Cluster

# By flavour, the new quota of each resource.
_Quotas = dict[str, dict[str, str]]


def more_quota(evidence: Evidence) -> Iterator[Change]:
    """Raise each quota that held work back, but never above what the cluster's nodes can hold."""
    short: dict[str, dict[str, tuple[Cluster, ClusterQueue, set[str]]]] = {}
    for fact in evidence.facts("queue-quota"):
        entry = evidence.entry_of(fact["cluster"])
        local_queues = evidence.objects_of(entry, LocalQueue)
        # A queue that was only supplied to the fleet is not there to be changed.
        for queue in evidence.objects_of(entry, ClusterQueue) if entry.has_kueue else ():
            names = (queue.name, *(each.name for each in local_queues if each.cluster_queue == queue.name))
            if fact["queue"] in names and fact["resource"]:
                short.setdefault(queue.name, {}).setdefault(entry.name, (entry, queue, set()))[2].add(fact["resource"])
    for name, found in short.items():
        raised = {key: quotas for key, each in found.items() if (quotas := _raised(evidence, *each))}
        edits = [
            patched(found[key][0], "ClusterQueue", name, partial(_set_quota, each)) for key, each in raised.items()
        ]
        if any(edits):
            title = f"Raise the quota of the queue {name} in {clusters_in(found[key][0] for key in raised)}"
            yield Change(f"quota-{name}", title, list(filter(None, edits)), cures=("queue-quota",))


def _raised(evidence: Evidence, entry: Cluster, queue: ClusterQueue, resources: set[str]) -> _Quotas:
    quotas = {flavor.name: flavor.quota for flavor in queue.all_flavors} or {DEFAULT_FLAVOR: {}}
    raised: _Quotas = {}
    for resource in sorted(resources):
        room = _room(evidence, entry, resource)
        now = {flavor: quota[resource] for flavor, quota in quotas.items() if resource in quota}
        wanted = {flavor: min(room, max(2 * amount, _largest(evidence, resource))) for flavor, amount in now.items()}
        # A resource may be in only one resource group, and every flavour of that group must list it.
        first_group = (flavor for flavor, quota in quotas.items() if quota.keys() == next(iter(quotas.values())).keys())
        for flavor, amount in (wanted or dict.fromkeys(first_group, room)).items():
            if amount > now.get(flavor, 0):
                raised.setdefault(flavor, {})[resource] = format_amount(resource, amount)
    return raised


def _room(evidence: Evidence, entry: Cluster, resource: str) -> int:
    """A source's queue governs work that runs in its targets."""
    scenario, fleet = evidence.plan.scenario, evidence.plan.fleet
    targets = [name for target in scenario.targets for name in target.names()] if entry in scenario.sources else []
    room = 0
    for cluster in (fleet.by_name[name] for name in (entry.names()[0], *targets)):
        fixed = (node for node in cluster.objects if isinstance(node, Node) and GROUP_LABEL not in node.labels)
        room += sum(node.allocatable.get(resource, 0) for node in fixed)
        room += sum(group.template.allocatable.get(resource, 0) * group.maximum for group in cluster.node_groups)
    return room


def _largest(evidence: Evidence, resource: str) -> int:
    """The most that one pod or job asks for."""
    return max(
        sum(each.template.spec.requests.get(resource, 0) * each.at_once for each in arrival.pod_sets)
        for group in evidence.plan.fleet.workload
        for arrival in group.arrivals
    )


def _set_quota(quotas: _Quotas, queue: Data) -> None:
    for group in (queue.get("spec") or {}).get("resourceGroups") or ():
        _set_in_group(group, quotas)


def _set_in_group(group: Data, quotas: _Quotas) -> None:
    for flavor in group["flavors"]:
        resources = {each["name"]: each for each in flavor["resources"]}
        for name, amount in quotas.get(flavor["name"], {}).items():
            resources.setdefault(name, {"name": name})["nominalQuota"] = amount
        flavor["resources"], group["coveredResources"] = list(resources.values()), list(resources)


class _KueueQuotas(Quotas):
    def __init__(self, entry: Cluster, cluster: ClusterSpec) -> None:
        things = cluster.objects
        # A queue that was only supplied to the fleet grows with its nodes.
        queues = [each for each in things if isinstance(each, ClusterQueue) and SUPPLIED not in each.annotations]
        self._named_directly = {queue.name for queue in queues if not queue.needs_local_queue}
        self._behind = {each.key: each.cluster_queue for each in things if isinstance(each, LocalQueue)}
        self._of_queues: dict[str, list[Account]] = {queue.name: [] for queue in queues}
        self._lending_limits: dict[Account, Mapping[str, int]] = {}
        for queue in queues:
            for flavor in queue.all_flavors:
                where = (flavor.node_labels, flavor.tolerations)
                account = Account(
                    entry, "ClusterQueue", queue.name, flavor.name, flavor.quota, *where, can_borrow=bool(queue.cohort)
                )
                self._of_queues[queue.name].append(account)
                self._lending_limits[account] = flavor.lending_limit
        of_flavors = {account.flavor: account for account in self._lending_limits}
        of_cohorts = (
            replace(of_flavors[flavor.name], kind="Cohort", name=cohort.name, quota=flavor.quota, is_queue=False)
            for cohort in things
            if isinstance(cohort, Cohort)
            for flavor in cohort.flavors
            if flavor.name in of_flavors
        )
        self.accounts = [*self._lending_limits, *of_cohorts]
        self.topologies = [each.levels for each in things if isinstance(each, Topology)]

    def of_queue(self, namespace: str, queue: str) -> Sequence[Account]:
        name = self._behind.get(f"{namespace}/{queue}", queue if queue in self._named_directly else "")
        return self._of_queues.get(name, ())

    def edit(self, account: Account, quota: Mapping[str, int]) -> Patch | None:
        changed = self._fields(account, quota)

        def change(queue: Data) -> None:
            flavors = (flavor for group in queue["spec"]["resourceGroups"] for flavor in group.get("flavors") or ())
            for resource in next(each for each in flavors if each["name"] == account.flavor)["resources"]:
                resource |= changed.get(resource["name"], {})

        return patched(account.cluster, account.kind, account.name, change)

    def _fields(self, account: Account, quota: Mapping[str, int]) -> dict[str, dict[str, str]]:
        """Kueue refuses a lending limit above the quota, so that comes down with it. Other limits stay as they are."""
        limits = self._lending_limits.get(account, {})
        return {
            name: dict.fromkeys(
                ("nominalQuota", "lendingLimit") if limits.get(name, 0) > amount else ("nominalQuota",),
                format_amount(name, amount),
            )
            for name, amount in quota.items()
        }


class KueueAdvice(SystemAdvice):
    proposers: ClassVar[Sequence[Proposer]] = (more_quota,)

    @classmethod
    def quotas_of(cls, entry: Cluster, cluster: ClusterSpec) -> Quotas:
        return _KueueQuotas(entry, cluster)


PART = KueueAdvice
