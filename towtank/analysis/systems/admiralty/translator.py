"""Admiralty's records as steps of the shared life cycle: a chaperon is an offer, and allowing it is the choice."""

from towtank.analysis.replay.replay import Translator
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod, PodTemplate
from towtank.clusters.kube.objects.pod import SCHEDULING_GATED, UNSCHEDULABLE
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.webhook import make_chaperon, proxy_spec

# The roles of its two schedulers, which are also the names of its two plugins.
PROXY, CANDIDATE = "proxy", "candidate"

_REFUSALS = (UNSCHEDULABLE, SCHEDULING_GATED, keys.POD_FAILED_CREATE)


class AdmiraltyTranslator(Translator):
    source_scheduler, target_scheduler = PROXY, CANDIDATE

    def takes(self, template: PodTemplate) -> bool:
        return keys.ELECT in template.annotations

    def in_source(self, submitted: Pod) -> Pod:
        original = PodTemplate(submitted.namespace, submitted.spec, submitted.labels, submitted.annotations)
        return Pod(name=submitted.name, namespace=submitted.namespace, spec=proxy_spec(original), original=original)

    def in_target(self, submitted: Pod) -> Pod:
        chaperon = make_chaperon(self.in_source(submitted), "")
        return Pod(name=submitted.name, namespace=submitted.namespace, labels=chaperon.labels, spec=chaperon.spec)

    def serves(self, virtual_node: Node, namespace: str) -> bool:
        return virtual_node.labels.get(keys.TARGET_NAMESPACE, namespace) == namespace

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
                self.replay.events.waited_for_target(record.pod, record.target, record.since, record.at)
        elif record.outcome == "allowed" and record.scheduler == PROXY:
            self.replay.events.chosen(record.pod, record.target, record.at)
