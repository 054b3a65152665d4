"""What advice knows of a system's queues: their quotas, who uses them, and how to change them in a scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from towtank.advising.edits import Patch
from towtank.clusters.kube.objects import Labels, Resources, Toleration
from towtank.scenario.cluster import Cluster


@dataclass(frozen=True, eq=False)
class Account:
    """One queue's or cohort's quota of one flavour, in each cluster of one entry of the scenario."""

    cluster: Cluster
    # The kind and the name of the user's object.
    kind: str
    name: str
    flavor: str
    quota: Resources
    # The flavour is of the nodes that have these labels, and its pods are given these tolerations.
    node_labels: Labels
    tolerations: tuple[Toleration, ...]
    # No work draws on a cohort directly, so its own quota is only ever given to queues.
    is_queue: bool = True
    can_borrow: bool = False

    def covers(self, labels: Labels) -> bool:
        return self.node_labels.items() <= labels.items()


class Quotas:
    """The quotas of one cluster. This base class stands for a cluster that has none."""

    accounts: Sequence[Account] = ()
    # Each topology's node labels, from the widest level to the narrowest.
    topologies: Sequence[Sequence[str]] = ()

    def of_queue(self, namespace: str, queue: str) -> Sequence[Account]:
        """The accounts that work in this queue draws on, in the order in which they are tried."""
        return ()

    def edit(self, account: Account, quota: Mapping[str, int]) -> Patch | None:
        """The patch that gives the account this quota of these resources."""
        raise NotImplementedError
