"""Two checks that search adds to each scenario that it makes. A scenario file names them like a user's own."""

from collections import Counter
from collections.abc import Iterable

from towtank.analysis.checks.check import Check, Finding
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, PodTemplate

_QUIET = 60.0


class KilledPod(Check):
    name = "killed-pod"
    meaning = "Admiralty deleted a proxy pod, or its running delegate, though nobody had removed either"
    cures = ("confirm-missing-chaperon",)

    def __init__(self, pods: PodTable) -> None:
        super().__init__(pods)
        # By pod and cluster, the name of the chaperon whose pod has a node.
        self._delegates: dict[tuple[str, str], str] = {}
        # Those whose chaperon an agent deleted from under them while the proxy pod was in use, and when.
        self._cut: dict[tuple[str, str], float] = {}
        self._reported: set[str] = set()

    def on_chaperon_written(self, record: log.ChaperonWritten) -> None:
        key = (record.pod, record.cluster)
        if record.verb == "delete" and self._delegates.get(key) == record.name:
            del self._delegates[key]
            if record.by == "admiralty-agent":
                self._cut[key] = record.at

    def on_pod_written(self, record: log.PodWritten) -> None:
        key = (record.pod, record.cluster)
        if record.role == "delegate":
            if record.gone and self._delegates.get(key) == record.name:
                del self._delegates[key]
            elif record.node and record.template is not None:
                self._delegates[key] = record.name
                self._cut.pop(key, None)
        elif record.role == "proxy" and (record.verb, record.by) == ("delete", "admiralty-agent"):
            self._judge(record)

    def _judge(self, record: log.PodWritten) -> None:
        pod, row = record.pod, self.pods.rows[record.pod]
        if pod in self._reported or row.deleted != record.at:
            return
        if (pod, row.cluster) in self._delegates:
            cause = "its cache did not show the chaperon yet"
        elif (cut := self._cut.get((pod, row.cluster))) is not None:
            cause = f"at {cut:.1f} s it had deleted the chaperon, because a cache lacked the proxy pod or the delegate"
        else:
            return
        self._reported.add(pod)
        detail = (
            f"{pod} had a healthy delegate in {row.cluster}, yet feedback deleted it at {record.at:.1f} s: {cause}."
        )
        self.report(pod, record.at, detail, row.cluster)


class StuckPod(Check):
    name = "stuck-pod"
    meaning = "The run ended long after its last fault with a pod still waiting, and room for it on a node"

    def __init__(self, pods: PodTable) -> None:
        super().__init__(pods)
        self._nodes: dict[tuple[str, str], Node] = {}
        self._placed: dict[tuple[str, str], tuple[str, PodTemplate]] = {}
        self._troubled: set[str] = set()
        self._webhooks: set[tuple[str, str]] = set()
        self._disturbed = 0.0

    def on_acted(self, record: log.Acted) -> None:
        self._disturbed = record.at

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        self._disturbed = record.at

    def on_troubled(self, record: log.Troubled) -> None:
        (self._troubled.add if record.faults else self._troubled.discard)(record.cluster)

    def on_node_written(self, record: log.NodeWritten) -> None:
        if record.gone:
            self._nodes.pop((record.cluster, record.node.name), None)
        else:
            self._nodes[record.cluster, record.node.name] = record.node

    def on_object_written(self, record: log.ObjectWritten) -> None:
        # An operator's writes that waited out an outage may land in any order, and leave a webhook in place.
        if record.kind == "ValidatingWebhook" and record.by:
            (self._webhooks.discard if record.gone else self._webhooks.add)((record.cluster, record.name))

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.gone or record.phase == "Succeeded":
            if self._placed.pop((record.cluster, record.name), None):
                self._disturbed = record.at
        elif record.node and record.template is not None:
            self._placed[record.cluster, record.name] = (record.node, record.template)

    def finish(self, end: float) -> Iterable[Finding]:
        if self._troubled or self._webhooks or not self.pods.waiting:
            return []
        used: dict[tuple[str, str], Counter[str]] = {place: Counter() for place in self._nodes}
        for (cluster, _), (node, template) in self._placed.items():
            used.get((cluster, node), Counter()).update({**template.spec.requests, "pods": 1})
        # While other pods come and go, this one may only be waiting for its turn.
        quiet = end - max(self._disturbed, self.pods.changed_at)
        for row in self.pods.rows.values():
            if row.waiting and quiet >= _QUIET and (room := self._room(row.name, row.source, used)):
                detail = (
                    f"{row.name} still waited after {quiet:.0f} s without faults, though {room[1]} in {room[0]} had "
                    f"room for it. Its last failure: {row.message.rstrip('.') or 'none'}."
                )
                self.report(row.name, end, detail, room[0], quiet)
        return self.findings

    def _room(self, pod: str, source: str, used: dict[tuple[str, str], Counter[str]]) -> tuple[str, str] | None:
        spec = self.pods.templates[pod].spec
        reachable = {source}
        if self.pods.through_admiralty(pod):
            reachable = {
                target
                for place, target in self.pods.targets.items()
                if place[0] == source and place in self._nodes and not self._nodes[place].unschedulable
            }
        for place, node in self._nodes.items():
            if (
                place[0] in reachable
                and not (node.unschedulable or node.virtual)
                and spec.placement.selects(node.name, node.labels)
                and spec.placement.untolerated(node.taints) is None
                and all(
                    used[place][resource] + amount <= node.allocatable.get(resource, 0)
                    for resource, amount in {**spec.requests, "pods": 1}.items()
                )
            ):
                return place
        return None
