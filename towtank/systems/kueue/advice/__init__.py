"""The changes to Kueue that need no patch: what its administrators do to queues, cohorts and the Configuration."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar

from towtank.advising.change import Change, Evidence, Proposer, SystemAdvice
from towtank.advising.quotas import Account, Quotas
from towtank.analysis.causes.kinds import Fact
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.scenario.cluster import Cluster
from towtank.systems.kueue.advice.accounts import KueueQuotas
from towtank.systems.kueue.advice.amounts import quota_changes
from towtank.systems.kueue.advice.closed import openings
from towtank.systems.kueue.advice.flavors import flavor_changes
from towtank.systems.kueue.advice.limits import limit_changes
from towtank.systems.kueue.advice.namespaces import raising
from towtank.systems.kueue.advice.policies import policy_changes
from towtank.systems.kueue.advice.queues import Queues
from towtank.systems.kueue.advice.steps import Gains
from towtank.systems.kueue.analysis.wordings import LACK_OF_QUOTA


def queue_changes(evidence: Evidence) -> Iterator[Change]:
    queues = Queues(evidence)
    proposers = (openings, quota_changes, limit_changes, flavor_changes, policy_changes)
    changes = (change for propose in proposers for change in propose(queues))
    # A change has no edit if its object is not the user's, or is already as it should be.
    return (change for change in changes if change.edits)


def _behind(fact: Fact) -> Iterator[tuple[str, Fact]]:
    """A fact may also tell what an evicted job has waited for since, and what keeps an admitted job from running."""
    if "waits_for" in fact:
        yield fact["waits_for"], fact
    if "holder_cause" in fact:
        # The rule is that of the outer cause.
        inner = {key: value for key, value in fact.items() if key != "rule"}
        yield fact["holder_cause"], inner | {"cluster": fact["holder_cluster"]}


class KueueAdvice(SystemAdvice):
    proposers: ClassVar[Sequence[Proposer]] = (queue_changes,)
    lacks_nodes: ClassVar[Mapping[str, Mapping[str, str]]] = {"topology": {}} | {
        kind: {"nodes": "full"} for kind in (*LACK_OF_QUOTA, "blocked-head", "cohort-head")
    }

    @staticmethod
    def underlying(cause: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for part in cause["parts"]:
            by_kind = defaultdict(list)
            for kind, fact in chain.from_iterable(map(_behind, part["facts"])):
                by_kind[kind].append(fact)
            for kind, facts in by_kind.items():
                own = part | {"facts": facts}
                yield cause | own | {"cause": kind, "parts": [own]}

    @staticmethod
    def making_room(evidence: Evidence, change: Change, gains: Mapping[tuple[Account, str], int]) -> Change:
        queues = Queues(evidence)
        of_queues: Gains = defaultdict(lambda: defaultdict(dict))
        for (account, resource), amount in gains.items():
            of_queues[queues.of(account.cluster)[account.name]][account.flavor][resource] = amount
        return raising(queues, change, of_queues)

    @classmethod
    def quotas_of(cls, entry: Cluster, cluster: ClusterSpec) -> Quotas:
        return KueueQuotas(entry, cluster)


PART = KueueAdvice
