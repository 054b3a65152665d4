"""Admiralty's records as steps of the shared life cycle: a chaperon is an offer, and allowing it is the choice."""

from towtank.analysis.pods import PodResult
from towtank.analysis.replay.fit import may_use
from towtank.analysis.replay.replay import Replay, Translator
from towtank.clusters.fleet import actions, log
from towtank.clusters.kube.objects import Node, Pod, PodTemplate
from towtank.clusters.kube.objects.pod import SCHEDULING_GATED, UNSCHEDULABLE
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.webhook import make_chaperon, make_proxy

# The roles of its two schedulers, which are also the names of its two plugins.
PROXY, CANDIDATE = "proxy", "candidate"

_REFUSALS = (UNSCHEDULABLE, SCHEDULING_GATED, keys.POD_FAILED_CREATE)


class AdmiraltyTranslator(Translator):
    source_scheduler, target_scheduler = PROXY, CANDIDATE

    def __init__(self, replay: Replay) -> None:
        super().__init__(replay)
        # By source and virtual node. The node of a removed Target may stay behind.
        self._removed: set[tuple[str, str]] = set()
        # By pod that is not bound yet: the virtual node that it last chose, and the target that it is pinned to.
        self._last_choice: dict[str, str] = {}
        self._pinned: dict[str, str] = {}
        # By source: the pod for which Filter last waited on a target in the open cycle.
        self._asked_for: dict[str, str] = {}

    def takes(self, template: PodTemplate) -> bool:
        return keys.ELECT in template.annotations

    def in_source(self, submitted: Pod) -> Pod:
        return Pod(name=submitted.name, namespace=submitted.namespace, spec=make_proxy(submitted).spec)

    def in_target(self, submitted: Pod) -> Pod:
        chaperon = make_chaperon(make_proxy(submitted), "")
        return Pod(name=submitted.name, namespace=submitted.namespace, labels=chaperon.labels, spec=chaperon.spec)

    def serves(self, row: PodResult, virtual_node: Node) -> bool:
        return (
            virtual_node.labels.get(keys.TARGET_NAMESPACE, row.namespace) == row.namespace
            and (row.source, virtual_node.name) not in self._removed
        )

    def pinned_to(self, pod: str) -> str:
        return self._pinned.get(pod, "")

    def on_acted(self, record: log.Acted) -> None:
        if isinstance(action := record.action, actions.SetTarget):
            nodes = {(link.source, keys.virtual_node_name(link)) for link in action.links}
            self._removed = self._removed - nodes if action.present else self._removed | nodes

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.scheduler != PROXY:
            return
        pod, source = record.pod, record.cluster
        asked = self._asked_for.pop(source, "") == pod
        self._pinned.pop(pod, None)
        if record.node:
            self._last_choice[pod] = record.node
        elif not asked and (source, node := self._last_choice.get(pod, "")) in self._removed:
            # The log does not show the pin. It is what makes Filter reject usable targets without asking them.
            proxy = self.replay.as_scheduled(pod, in_target=False)
            usable = any(may_use(proxy, info.node) for info in self.replay.virtual_nodes(pod))
            if usable and all(rejection.plugin == PROXY for rejection in record.rejections):
                self._pinned[pod] = self.replay.targets[source, node]

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if record.scheduler == PROXY and not record.reason:
            self._last_choice.pop(record.pod, None)

    def on_chaperon_written(self, record: log.ChaperonWritten) -> None:
        replay = self.replay
        if record.gone:
            replay.events.withdrawn(record.pod, record.cluster, record.name, record.at)
        elif record.verb == "create":
            replay.events.offered(record.pod, record.cluster, record.name, record.at)
        # While a candidate is tried again, its chaperon says neither, and Filter would wait for the outcome.
        if record.gone or record.reason in _REFUSALS:
            replay.set_room(record.pod, record.cluster, record.at, offered=False)
        elif record.reserved or record.bound:
            replay.set_room(record.pod, record.cluster, record.at, offered=True)

    def on_waited(self, record: log.Waited) -> None:
        if record.point == "Filter":
            if not record.background:
                self._asked_for[record.cluster] = record.pod
                self.replay.events.waited_for_target(record.pod, record.target, record.since, record.at)
        elif record.outcome == "allowed" and record.scheduler == PROXY:
            self.replay.events.chosen(record.pod, record.target, record.at)
