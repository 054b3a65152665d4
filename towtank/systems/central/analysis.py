"""Names the causes of the central scheduler's pods. It logs no reasons by cluster, so the replay supplies them.

It logs only a pod's first failure too. So when room comes free, the jobs that have waited longest are looked at again.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import islice

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Cycle
from towtank.analysis.causes.diagnosis import Diagnosis
from towtank.analysis.causes.kinds import CLUSTER_FAULT, Blame, Distance, Obstacle
from towtank.analysis.causes.no_node import Waiter
from towtank.analysis.pods import PodResult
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
# Room that comes free goes to the first in line, so the causes of those further back stay as they are.
_REVIEWED = 4


class CentralDiagnosis(Diagnosis, LifeObserver):
    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution.causes)
        self._attribution, self._replay, self._obstacles = attribution, attribution.replay, attribution.obstacles
        self._no_node = attribution.obstacles.no_node
        # By each cluster that has had real nodes, until those change: what like gangs meet there.
        self._known: dict[str, dict[tuple[int, int, str], tuple[Pod, Obstacle | None]]] = {}
        # By job or lone pod, oldest first: its pods that found no room, and how many needed it at the time.
        self._waiting: dict[str, dict[str, None]] = {}
        self._sizes: dict[str, int] = {}
        # By cluster and node, it was ordered for these pods. Once it is there, another pod may take it first.
        self._ordered_for: dict[tuple[str, str], tuple[str, ...]] = {}
        self._replay.events.add(self)

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._known[cluster] = {}
        if self._waiting:
            for pod in (pod for pods in islice(self._waiting.values(), _REVIEWED) for pod in pods):
                account = self._attribution.accounts[pod]
                if cluster in account.obstacles and account.obstacles[cluster].distance != Distance.ORDERED:
                    self._update(account, cluster, at)

    def node_filled(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        self.node_changed(cluster, node, at)
        for pod in self._ordered_for.get((cluster, node.name), ()):
            if (account := self._attribution.waiting(pod)) is not None and pod != node.pods[name].name:
                self._update(account, cluster, at)

    def room_released(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        self._ordered_for.pop((cluster, node.name), None)

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        self._ordered_for[record.cluster, record.node] = record.pods
        if self._obstacles.groups.is_at_limit(record.cluster, record.group):
            self._known[record.cluster] = {}
            for pod in (pod for pods in self._waiting.values() for pod in pods):
                account = self._attribution.accounts[pod]
                if record.cluster in account.obstacles and self._is_capped(pod, record.cluster):
                    self._update(account, record.cluster, record.at)

    def wait_ended(self, row: PodResult, at: float) -> None:
        if (pods := self._waiting.get(job := self._replay.job_or_pod(row.name))) is not None:
            pods.pop(row.name, None)
            if not pods:
                del self._waiting[job], self._sizes[job]
                for cluster in self._known:
                    self._no_node.drop_claim(cluster, job)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        # A copy that is made for a pod without a node is there to make the autoscaler order one.
        account, groups = self._attribution.waiting(copy.pod), self._obstacles.groups
        is_asleep = account is not None and account.state in ("asleep", "backoff")
        if copy.written.by == SCHEDULER and is_asleep and not self._is_capped(copy.pod, copy.cluster):
            group = groups.growing(self._replay.as_scheduled(copy.pod, in_target=True), copy.cluster)
            self._obstacles.set(copy.pod, copy.cluster, at, groups.scale_up(copy.cluster, group))

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        account = self._attribution.waiting(copy.pod)
        if copy.written.by == SCHEDULER and account is not None and account.state == "asleep":
            self._update(account, copy.cluster, at)

    def of_failed_cycle(self, account: Account, cycle: Cycle, record: log.CycleEnded) -> Blame:
        if account.job not in self._waiting:
            self._sizes[account.job] = sum(
                self._replay.rows[each].waiting for each in self._replay.pods_of(account.job)
            )
        self._waiting.setdefault(account.job, {})[account.pod] = None
        only = self._replay.templates[account.pod].annotations.get(ONLY_CLUSTERS)
        for cluster in self._known if only is None else filter(None, only.split(",")):
            if (obstacle := self._in_cluster(account, cluster, record.at)) is not None:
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

    def _is_capped(self, name: str, cluster: str) -> bool:
        """No node is on order for the pod, and none will be."""
        pod, groups = self._replay.as_scheduled(name, in_target=True), self._obstacles.groups
        return bool(groups.capping(pod, cluster)) and groups.orders[cluster].claim(name, pod) is None

    def _update(self, account: Account, cluster: str, at: float) -> None:
        if (obstacle := self._in_cluster(account, cluster, at)) is not None:
            self._obstacles.set(account.pod, cluster, at, obstacle)

    def _in_cluster(self, account: Account, cluster: str, at: float) -> Obstacle | None:
        """None where the gang would fit: that cluster is no target, or a rule about other pods is in the way."""
        pod, kind = (
            self._replay.as_scheduled(account.pod, in_target=True),
            self._obstacles.setbacks.kind_of(account.pod),
        )
        waiter = Waiter(account.job, max(1, self._sizes.get(account.job, 1)), gang=True, kind=kind)
        known, key = self._known.get(cluster, {}), (id(pod), waiter.pods, kind)
        if key in known:
            self._no_node.drop_claim(cluster, account.job)
            return known[key][1]
        obstacle = self._explain(pod, waiter, cluster, at)
        # Room that is scattered or out of service is counted for one job only.
        if not self._no_node.has_claim(cluster, account.job):
            # The pod is kept so that no other can get its id.
            known[key] = (pod, obstacle)
        return obstacle

    def _explain(self, pod: Pod, waiter: Waiter, cluster: str, at: float) -> Obstacle | None:
        sizes, pool, needs, _ = self._no_node.room.survey(pod, cluster)
        if pool.has_room(needs, waiter.pods):
            return None
        rules: Counter[str] = Counter()
        for rule, size in sizes:
            rules[rule] += len(size.nodes)
        rejections = tuple(log.Rejection(rule, _RULES[rule], count) for rule, count in rules.items() if rule)
        return self._no_node.explain(pod, log.CycleEnded(at, cluster, "", "", "", rejections=rejections), waiter)


class CentralTranslator(Translator):
    source_scheduler = SCHEDULER.removesuffix("-scheduler")

    def takes(self, template: PodTemplate) -> bool:
        return template.spec.scheduler_name == SCHEDULER


class CentralAnalysis(SystemAnalysis):
    # Whichever scheduler a pod has, this looks at it again when another takes the node that was ordered for it.
    reads_any_fleet = True
    translator = CentralTranslator

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        diagnosis = attribution.diagnoses[CentralTranslator.source_scheduler] = CentralDiagnosis(attribution)
        self.observers.append(diagnosis)


PART = CentralAnalysis
