"""Names the causes of the central scheduler's pods. It logs no reasons by cluster, so the replay supplies them."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Cycle
from towtank.analysis.causes.diagnosis import Diagnosis
from towtank.analysis.causes.kinds import CLUSTER_FAULT, Blame, Distance, Obstacle
from towtank.analysis.replay import fit
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Translator
from towtank.analysis.system import SystemAnalysis
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Pod, PodTemplate
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.systems.central.keys import SCHEDULER
from towtank.clusters.systems.reach import ONLY_CLUSTERS

_RULES = {
    "NodeAffinity": "node(s) didn't match Pod's node affinity/selector",
    "NodeUnschedulable": "node(s) were unschedulable",
    "TaintToleration": "node(s) had untolerated taint",
}
_GANG_TOO_LARGE = "add nodes to {targets}, or make the gang smaller"


class CentralDiagnosis(Diagnosis, LifeObserver):
    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution.causes)
        self._attribution, self._replay, self._no_node = attribution, attribution.replay, attribution.obstacles.no_node
        # By each cluster that has had real nodes, until those change: what like gangs meet there.
        self._known: dict[str, dict[tuple[int, int], tuple[Pod, Obstacle | None]]] = {}
        self._replay.events.add(self)

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._known[cluster] = {}

    def node_filled(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        self._known[cluster] = {}

    def copy_created(self, copy: PodCopy, at: float) -> None:
        # A copy that is made for a pod without a node is there to make the autoscaler order one.
        account, obstacles = self._attribution.waiting(copy.pod), self._attribution.obstacles
        if copy.written.by == SCHEDULER and account is not None and account.state in ("asleep", "backoff"):
            obstacles.set(copy.pod, copy.cluster, at, obstacles.scale_up(copy.cluster))

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        account = self._attribution.waiting(copy.pod)
        if copy.written.by == SCHEDULER and account is not None and account.state == "asleep":
            obstacle = self._in_cluster(account.pod, copy.cluster, at)
            if obstacle is not None:
                self._attribution.obstacles.set(copy.pod, copy.cluster, at, obstacle)

    def of_failed_cycle(self, account: Account, cycle: Cycle, record: log.CycleEnded) -> Blame:
        only = self._replay.templates[account.pod].annotations.get(ONLY_CLUSTERS)
        for cluster in self._known if only is None else filter(None, only.split(",")):
            if (obstacle := self._in_cluster(account.pod, cluster, record.at)) is not None:
                account.obstacles[cluster] = obstacle
        # The scheduler's words count the nodes for each reason, and those counts differ from pod to pod.
        reasons = record.message.partition(": ")[2].rstrip(".").split(", ")
        words = "; ".join(reason.lstrip("0123456789 ") for reason in reasons)
        if fit.depends_on_other_pods(self._replay.as_scheduled(account.pod, in_target=True)) and "node(s)" in words:
            account.obstacles.clear()
        if not words:
            return self.causes.get("no-fit", "no target that it may use has nodes"), ""
        only_room = "Insufficient" in words and "node(s)" not in words
        return self.causes.get("no-fit" if only_room else "constraints", words), ""

    def of_binding(self, record: log.CycleEnded) -> Blame:
        target = record.node.partition("/")[0]
        return (CLUSTER_FAULT, target) if target in self._replay.faults.unwell else super().of_binding(record)

    def of_failed_binding(self, account: Account, record: log.BindingEnded) -> Blame:
        target = record.node.partition("/")[0]
        return self.causes.get("failed-attempt", "the target did not take the pod"), target

    def obstacles_of(self, account: Account) -> Mapping[str, Obstacle]:
        return account.obstacles

    def obstacle_changed(self, account: Account, cluster: str) -> None:
        account.following = (cluster,)

    def _in_cluster(self, name: str, cluster: str, at: float) -> Obstacle | None:
        """None where the gang would fit: that cluster is no target, or a rule about other pods is in the way."""
        pod = self._replay.as_scheduled(name, in_target=True)
        gang = self._replay.pods_of(self._replay.job_or_pod(name))
        size = max(1, sum(self._replay.rows[each].waiting for each in gang))
        known = self._known.get(cluster, {})
        if (id(pod), size) not in known:
            # The pod is kept so that no other can get its id.
            known[id(pod), size] = (pod, self._explain(pod, size, log.CycleEnded(at, cluster, "", name, name)))
        return known[id(pod), size][1]

    def _explain(self, pod: Pod, size: int, failure: log.CycleEnded) -> Obstacle | None:
        cluster = failure.cluster
        nodes = list(self._replay.nodes.of(cluster).values())
        if (room := fit.how_many_fit(pod, nodes)) >= size:
            return None
        when_empty = fit.how_many_fit(pod, (NodeInfo(info.node) for info in nodes))
        if not when_empty or (not room and when_empty >= size):
            rules = Counter(rule for info in nodes if (rule := fit.excluded_by(pod, info.node)))
            rejections = tuple(log.Rejection(rule, _RULES[rule], count) for rule, count in rules.items())
            return self._no_node.explain(pod, replace(failure, rejections=rejections))
        usable = [info for info in nodes if fit.may_use(pod, info.node)]
        needs = {name: amount for name, amount in pod.spec.requests.items() if amount}
        alone = {name: replace(pod, spec=replace(pod.spec, requests={name: each})) for name, each in needs.items()}
        resources = [name for name in needs if fit.how_many_fit(alone[name], usable) < size] or list(needs) or ["pods"]
        facts = tuple({"cluster": cluster, "resource": name} for name in resources)
        detail = ", ".join(f"Insufficient {name}" for name in resources) + " for the whole gang"
        if when_empty < size:
            cause = self.causes.get("no-fit", f"{detail}, even on empty nodes", advice=_GANG_TOO_LARGE)
            return Obstacle(cause, Distance.TOO_SMALL, facts)
        holders = self._no_node.holders(cluster, usable, resources)
        return Obstacle(self.causes.get("no-fit", detail), Distance.FULL, facts, holders)


class CentralTranslator(Translator):
    source_scheduler = SCHEDULER.removesuffix("-scheduler")

    def takes(self, template: PodTemplate) -> bool:
        return template.spec.scheduler_name == SCHEDULER


class CentralAnalysis(SystemAnalysis):
    translator = CentralTranslator

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        attribution.diagnoses[CentralTranslator.source_scheduler] = CentralDiagnosis(attribution)


PART = CentralAnalysis
