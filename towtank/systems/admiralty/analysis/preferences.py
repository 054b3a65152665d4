"""A pod's own constraints go to its candidates, so they choose among the nodes of one target, and never among targets.

Only the constraints in an annotation apply to the proxy pod, whose virtual nodes have the labels on which all of a
target's nodes agree.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import listed
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Placement
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.admiralty import keys
from towtank.systems.admiralty.analysis.translator import AdmiraltyTranslator
from towtank.terminal import counted

# Each group of pods is compared with every target, so only this many are looked at.
_MOST_GROUPS = 200


def _score(placement: Placement, node: Node) -> int:
    return sum(term.weight for term in placement.preferred_nodes if term.matches(node.name, node.labels))


class Preferences:
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        # By group, one pod that has a soft constraint of its own and none for its proxy.
        self._groups: dict[str, str] = {}

    def on_submitted(self, record: log.Submitted) -> None:
        if len(self._groups) < _MOST_GROUPS and self.of(record.pod):
            self._groups.setdefault(record.group or record.pod, record.pod)

    def of(self, pod: str) -> Placement | None:
        """The pod's constraints, if some are preferences and its proxy has none."""
        if not isinstance(self._replay.system_of(pod), AdmiraltyTranslator):
            return None
        own = self._replay.templates[pod].spec.placement
        if not (own.preferred_nodes or _soft_keys(own)):
            return None
        proxy = self._replay.as_scheduled(pod, in_target=False).spec.placement
        return None if proxy.preferred_nodes or _soft_keys(proxy) else own

    def warnings(self) -> list[str]:
        return [
            f"{group}: {what} only inside a target, and Admiralty chooses the target without it; "
            f"repeat it in the annotation {keys.PROXY_CONSTRAINTS}"
            for group, pod in self._groups.items()
            for what in self._void(pod)
        ]

    def _void(self, pod: str) -> Iterator[str]:
        own, nodes = self._replay.templates[pod].spec.placement, [each.node for each in self._replay.virtual_nodes(pod)]
        if len({_score(own, node) for node in nodes}) > 1:
            yield "the preferred node affinity ranks nodes"
        for key in _soft_keys(own):
            if key != HOSTNAME and len({node.labels[key] for node in nodes if key in node.labels}) > 1:
                yield f"the preferred spread or pod affinity by {key} counts"


def _soft_keys(placement: Placement) -> list[str]:
    terms = [term.topology_key for term in (*placement.affinity, *placement.anti_affinity) if term.weight]
    return list(dict.fromkeys([*terms, *(each.topology_key for each in placement.spread if not each.required)]))


class _Miss(NamedTuple):
    at: float
    chosen: str
    preferred: str


class IgnoredPreference(BuiltInCheck):
    name = "ignored-preference"
    meaning = "A pod was not sent to the target that it prefers, though that one held room for it"
    advice = f"repeat the preference in the annotation {keys.PROXY_CONSTRAINTS}"

    def __init__(self, pods: Replay, preferences: Preferences) -> None:
        super().__init__(pods)
        self._preferences = preferences
        self._misses: dict[str, _Miss] = {}

    def chosen(self, pod: str, cluster: str, at: float) -> None:
        if (own := self._preferences.of(pod)) is None or not own.preferred_nodes:
            return
        self._misses.pop(pod, None)
        scores = {info.node.target: _score(own, info.node) for info in self.replay.virtual_nodes(pod)}
        offers = (target for target in self.replay.offers_room(pod) if target in scores)
        best = max(offers, key=scores.__getitem__, default=cluster)
        # A target whose nodes differ may have one that suits the pod as well as the preferred target's do.
        inside = (_score(own, info.node) for info in self.replay.nodes.of(cluster).values())
        if best != cluster and all(score < scores[best] for score in inside):
            self._misses[pod] = _Miss(at, cluster, best)

    def run_ended(self, end: float) -> None:
        by_group: defaultdict[str, dict[str, _Miss]] = defaultdict(dict)
        for pod, miss in self._misses.items():
            if (row := self.pods.rows[pod]).cluster == miss.chosen:
                by_group[row.group or pod][pod] = miss
        for misses in by_group.values():
            pod, first = next(iter(misses.items()))
            who = pod + f" and {counted(len(misses) - 1, 'other pod')} of its group" * (len(misses) > 1)
            where = listed(list(dict.fromkeys(miss.chosen for miss in misses.values())), most=3)
            detail = f"{who} went to {where}, though the preferred target {first.preferred} held room."
            self.report(pod, first.at, detail, first.chosen)
