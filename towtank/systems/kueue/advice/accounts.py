"""The quotas and limits of a cluster's ClusterQueues and Cohorts, and the patch that sets some of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from towtank.advising.edits import Patch, patched
from towtank.advising.quotas import Account, Quotas
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.objects.quantity import format_amount, parse_amount
from towtank.clusters.systems.kueue.keys import SUPPLIED
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort, Flavor, LocalQueue
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.manifests.fields import Json, dig
from towtank.scenario.cluster import Cluster

QUOTA, BORROWING, LENDING = "nominalQuota", "borrowingLimit", "lendingLimit"

# These are new values of one field, by flavour and resource.
Amounts = Mapping[str, Mapping[str, int]]


def rounded_up(resource: str, amount: int) -> int:
    """People write memory and storage in whole Gi, or in Mi if there is little of it."""
    if not resource.endswith(("memory", "storage")):
        return amount
    unit = 2**30 if amount > 8 * 2**30 else 2**20
    return -(-amount // unit) * unit


def set_amounts(entry: Cluster, kind: str, name: str, field: str, amounts: Amounts) -> Patch | None:
    def change(manifest: Json) -> None:
        for group in dig(manifest, "spec", "resourceGroups") or ():
            for flavor in group.get("flavors") or ():
                for resource in flavor.get("resources") or ():
                    if (amount := amounts.get(flavor["name"], {}).get(resource["name"])) is not None:
                        _set(resource, field, amount, is_queue=kind == "ClusterQueue")

    return patched(entry, kind, name, change)


def _set(resource: Json, field: str, amount: int, *, is_queue: bool) -> None:
    """Kueue refuses a queue whose lending limit is above its quota, so that limit comes down with the quota."""
    name = resource["name"]

    def now(key: str) -> int:
        return parse_amount(name, str(resource[key]))

    if resource.get(field) is None or amount != now(field):
        resource[field] = format_amount(name, amount)
    if is_queue and resource.get(LENDING) is not None and now(LENDING) > now(QUOTA):
        resource[LENDING] = resource[QUOTA]


def account_of(entry: Cluster, queue: ClusterQueue, flavor: Flavor) -> Account:
    where = (flavor.node_labels, flavor.tolerations)
    return Account(entry, "ClusterQueue", queue.name, flavor.name, flavor.quota, *where, can_borrow=bool(queue.cohort))


class KueueQuotas(Quotas):
    def __init__(self, entry: Cluster, cluster: ClusterSpec) -> None:
        things = cluster.objects
        # A queue that was only supplied to the fleet grows with its nodes.
        queues = [each for each in things if isinstance(each, ClusterQueue) and SUPPLIED not in each.annotations]
        self._named_directly = {queue.name for queue in queues if not queue.needs_local_queue}
        self._behind = {each.key: each.cluster_queue for each in things if isinstance(each, LocalQueue)}
        self._of_queues = {
            each.name: [account_of(entry, each, flavor) for flavor in each.all_flavors] for each in queues
        }
        of_queues = [account for accounts in self._of_queues.values() for account in accounts]
        of_flavors = {account.flavor: account for account in of_queues}
        of_cohorts = (
            replace(of_flavors[flavor.name], kind="Cohort", name=cohort.name, quota=flavor.quota, is_queue=False)
            for cohort in things
            if isinstance(cohort, Cohort)
            for flavor in cohort.flavors
            if flavor.name in of_flavors
        )
        self.accounts = [*of_queues, *of_cohorts]
        self.topologies = [each.levels for each in things if isinstance(each, Topology)]

    def behind(self, namespace: str, queue: str) -> str:
        """The name of the ClusterQueue that such work joins, or "" if it finds no LocalQueue."""
        return self._behind.get(f"{namespace}/{queue}", queue if queue in self._named_directly else "")

    def of_queue(self, namespace: str, queue: str) -> Sequence[Account]:
        return self._of_queues.get(self.behind(namespace, queue), ())

    def edit(self, account: Account, quota: Mapping[str, int]) -> Patch | None:
        return set_amounts(account.cluster, account.kind, account.name, QUOTA, {account.flavor: quota})
