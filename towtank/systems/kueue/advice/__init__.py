"""The changes to Kueue that need no patch: what its administrators do to queues, cohorts and the Configuration."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from towtank.advising.change import Change, Evidence, Proposer, SystemAdvice
from towtank.advising.quotas import Quotas
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.scenario.cluster import Cluster
from towtank.systems.kueue.advice.accounts import KueueQuotas
from towtank.systems.kueue.advice.amounts import amount_changes
from towtank.systems.kueue.advice.closed import openings
from towtank.systems.kueue.advice.policies import policy_changes
from towtank.systems.kueue.advice.queues import Queues


def queue_changes(evidence: Evidence) -> Iterator[Change]:
    queues = Queues(evidence)
    changes = (*openings(queues), *amount_changes(queues), *policy_changes(queues))
    # A change has no edit if its object is not the user's, or is already as it should be.
    return (change for change in changes if change.edits)


class KueueAdvice(SystemAdvice):
    proposers: ClassVar[Sequence[Proposer]] = (queue_changes,)
    lacks_nodes: ClassVar[Mapping[str, Mapping[str, str]]] = {
        "topology": {},
        "unplaced-holder": {"rule": "full"},
    }
    needs_packing: ClassVar[Mapping[str, Mapping[str, str]]] = {"unplaced-holder": {"rule": "fragmented"}}

    @classmethod
    def quotas_of(cls, entry: Cluster, cluster: ClusterSpec) -> Quotas:
        return KueueQuotas(entry, cluster)


PART = KueueAdvice
