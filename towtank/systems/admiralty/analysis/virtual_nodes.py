"""Why the proxy scheduler itself ruled targets out, whatever room they have."""

from collections.abc import Mapping, Sequence

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import Distance, Obstacle
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay import fit
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.systems.admiralty import keys
from towtank.systems.admiralty.analysis.translator import PROXY

_SHOWS_NONE = (
    "keep one node with {resources} running in a target, or let Filter ask the targets first, "
    "without no-reservation or proxy-filter-last"
)
_EXCLUDED = {
    "NodeUnschedulable": ("every virtual node that it may use is cordoned", "uncordon a virtual node"),
    "TaintToleration": ("it does not tolerate a taint of the virtual nodes", "remove that taint, or tolerate it"),
    "NodeAffinity": (
        "no virtual node matches its proxy scheduling constraints",
        "select only by labels on which all of a target's nodes agree, since its virtual node has no others",
    ),
}
_PATIENCE = 60.0


class VirtualNodeRules:
    def __init__(self, attribution: Attribution) -> None:
        self._causes, self._no_node = attribution.causes, attribution.obstacles.no_node

    def of_pin(self, source: str, target: str) -> Obstacle:
        advice = (
            f"add the Target {target} again, or remove the annotation {keys.ALLOWED_TARGET} if no delegate runs there"
        )
        cause = self._causes.get("pinned", f"the Target {target} was removed", advice=advice)
        return Obstacle(cause, Distance.ONLY_THIS, ({"cluster": target, "source": source},))

    def of_no_usable_target(self, pod: Pod, source: str, serving: Sequence[NodeInfo]) -> Obstacle:
        if not serving:
            advice = f"add a Target in the namespace {pod.namespace}, or a ClusterTarget"
            cause = self._causes.get("no-target", pod.namespace, advice=advice)
            return Obstacle(cause, Distance.ONLY_THIS, ({"namespace": pod.namespace},))
        # A node that the pod selects tells more than one that it does not.
        plugin = max((fit.excluded_by(pod, info.node) for info in serving), key=lambda name: name != "NodeAffinity")
        detail, advice = _EXCLUDED[plugin]
        cause = self._causes.get("constraints", detail, advice=advice)
        return Obstacle(cause, Distance.ONLY_THIS, ({"cluster": source, "plugin": plugin},))

    def of_rejection(self, pod: Pod, record: log.CycleEnded, info: NodeInfo) -> Obstacle | None:
        """For a virtual node that the pod may use, and whose target did not refuse it."""
        target = info.node.target
        if absent := fit.absent_resources(pod, info.node):
            names = ", ".join(absent)
            detail = f"the virtual node shows no {names}"
            cause = self._causes.get("constraints", detail, advice=_SHOWS_NONE.format(resources=names))
            facts = tuple({"cluster": target, "plugin": "NodeResourcesFit", "resource": name} for name in absent)
            return Obstacle(cause, Distance.UNSUITABLE, facts)
        if fit.short_resources(pod, info):
            full = self._no_node.lack_of_room(pod, record.cluster, info)
            return full._replace(
                facts=tuple({**fact, "cluster": target} for fact in full.facts),
                holders=tuple(holder._replace(cluster=target) for holder in full.holders),
            )
        others: Sequence[log.Rejection] = [
            each for each in record.rejections if each.plugin != PROXY and each.plugin not in fit.PLUGINS
        ]
        if any(each.plugin == "VolumeRestrictions" for each in others):
            return self._no_node.explain(pod, record)
        return self._no_node.constraints(pod, record.cluster, others, Distance.RULE) if others else None


class NeverAsked(BuiltInCheck):
    """The proxy scheduler ruled every target out by itself, so no target's scheduler or autoscaler ever saw the pod."""

    name = "never-asked"
    meaning = "A pod was tried and waited for over a minute, and no target was ever asked about it"

    def __init__(self, pods: Replay, unasked: Mapping[str, str]) -> None:
        """The diagnosis keeps `unasked` as the run goes: by pod, why no target has been asked so far."""
        super().__init__(pods)
        self._unasked = unasked

    def run_ended(self, end: float) -> None:
        for pod, why in self._unasked.items():
            row = self.pods.rows[pod]
            if row.scheduled is None and (waited := row.scheduling_latency(end)) > _PATIENCE:
                how_long = span(row.created, row.created + waited, unfinished=row.waiting)
                detail = f"{pod} waited {how_long}, and no target was ever asked about it: {why}."
                self.report(pod, row.created, detail, row.source, waited)
