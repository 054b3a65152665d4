"""The change to Kueue that needs no patch: more quota for a queue."""

from collections.abc import Iterator
from functools import partial

from towtank.advising.change import Change, Data, entries_named
from towtank.advising.evidence import Evidence, SystemAdvice, clusters_in
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue.keys import DEFAULT_FLAVOR
from towtank.manifests.values import amounts
from towtank.scenario.cluster import Cluster
from towtank.scenario.queues import Queue, split_qualified

# By flavour, the new quota of each resource.
_Quotas = dict[str, dict[str, str]]


def more_quota(evidence: Evidence) -> Iterator[Change]:
    """Raise each quota that held work back, but never above what the cluster's nodes can hold."""
    short: dict[str, dict[str, tuple[Cluster, Queue, set[str]]]] = {}
    for fact in evidence.facts("queue-quota"):
        entry = evidence.entry_of(fact["cluster"])
        for queue in entry.queues:
            names = (queue.name, *(split_qualified(each)[1] for each in queue.local_queues or ()))
            if fact["queue"] in names and fact["resource"]:
                short.setdefault(queue.name, {}).setdefault(entry.name, (entry, queue, set()))[2].add(fact["resource"])
    for name, found in short.items():
        raised = {key: quotas for key, each in found.items() if (quotas := _raised(evidence, *each))}
        if raised:
            text = "\n".join(
                f"{resource}: {amount}  # flavour {flavor}, in {clusters_in([found[key][0]])}"
                for key, quotas in raised.items()
                for flavor, quota in quotas.items()
                for resource, amount in quota.items()
            )
            title = f"Raise the quota of the queue {name} in {clusters_in(found[key][0] for key in raised)}"
            where = "In its ClusterQueue, list these under `coveredResources`, and set their `nominalQuota`"
            yield Change(f"quota-{name}", title, partial(_set_quota, name, raised), where, text)


def _raised(evidence: Evidence, entry: Cluster, queue: Queue, resources: set[str]) -> _Quotas:
    quotas = {flavor.name: amounts(flavor.quota) for flavor in queue.flavors}
    if queue.quota or not quotas:
        quotas[DEFAULT_FLAVOR] = amounts(queue.quota)
    raised: _Quotas = {}
    for resource in sorted(resources):
        room = _room(evidence, entry, resource)
        now = {flavor: quota[resource] for flavor, quota in quotas.items() if resource in quota}
        wanted = {flavor: min(room, max(2 * amount, _largest(evidence, resource))) for flavor, amount in now.items()}
        for flavor, amount in (wanted or dict.fromkeys(quotas, room)).items():
            if amount > now.get(flavor, 0):
                raised.setdefault(flavor, {})[resource] = format_amount(resource, amount)
    return raised


def _room(evidence: Evidence, entry: Cluster, resource: str) -> int:
    """A source's queue governs work that runs in its targets."""
    entries = [entry, *(evidence.plan.scenario.targets if entry in evidence.plan.scenario.sources else ())]
    return sum(
        amounts(group.allocatable).get(resource, 0)
        * (group.autoscale.max if group.autoscale else group.first_size)
        * (1 if each is entry else len(each.names()))
        for each in entries
        for group in each.nodes
    )


def _largest(evidence: Evidence, resource: str) -> int:
    """The most that one pod or job asks for."""
    return max(
        sort.template(elect=False).spec.requests.get(resource, 0) * (pods.gang or 1)
        for pods in evidence.plan.scenario.workload
        for _, sort in pods.sorts()
    )


def _set_quota(name: str, raised: dict[str, _Quotas], data: Data) -> None:
    for entry in entries_named(data, raised):
        [queue] = [each for each in entry["queues"] if each["name"] == name]
        holders = {DEFAULT_FLAVOR: queue, **{flavor["name"]: flavor for flavor in queue.get("flavors", ())}}
        for flavor, quota in raised[entry["name"]].items():
            holders[flavor]["quota"] = holders[flavor].get("quota", {}) | quota


class KueueAdvice(SystemAdvice):
    proposers = (more_quota,)


PART = KueueAdvice
