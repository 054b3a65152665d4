"""Whether a pod would pass Filter on a node, as far as the log can tell."""

from towtank.clusters.fleet import log
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.objects import Pod, PodTemplate
from towtank.clusters.kube.objects.pod import SCHEDULING_GATED, UNSCHEDULABLE
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugins.node_resources import shortages
from towtank.clusters.kube.scheduler.plugins.node_unschedulable import CORDON
from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.clusters.systems.admiralty.webhook import ProxyWebhook, make_chaperon

# What any other plugin would say now is known only to that plugin.
_JUDGED = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodeResourcesFit", "extender", "proxy")
_REFUSALS = (UNSCHEDULABLE, SCHEDULING_GATED, admiralty_keys.POD_FAILED_CREATE)
_NO_OBJECTS = Store()


def as_scheduled(submitted: PodTemplate, record: log.SchedulerRecord) -> Pod:
    """The pod as the record's scheduler sees it: Admiralty gives a proxy pod and a delegate their own constraints."""
    pod = ProxyWebhook(lambda pod: ())(_NO_OBJECTS, submitted.named(record.pod))
    if record.name == record.pod or pod.original is None:
        return pod
    return Pod(name=record.name, namespace=pod.namespace, spec=make_chaperon(pod, "").spec)


def can_judge(pod: Pod, failure: log.CycleEnded) -> bool:
    """Only rules about one pod and one node are rebuilt, not those that relate pods to each other."""
    placement = pod.spec.placement
    return (
        failure.point == "Filter"
        and all(rejection.plugin in _JUDGED for rejection in failure.rejections)
        and not pod.spec.host_ports
        and all(term.weight for term in (*placement.affinity, *placement.anti_affinity))
        and not any(constraint.required for constraint in placement.spread)
    )


def passes_filters(pod: Pod, info: NodeInfo) -> bool:
    placement, node = pod.spec.placement, info.node
    return (
        not shortages(pod, info)
        and placement.selects(node.name, node.labels)
        and placement.untolerated((*node.taints, CORDON) if node.unschedulable else node.taints) is None
        and node.labels.get(admiralty_keys.TARGET_NAMESPACE, pod.namespace) == pod.namespace
    )


def is_offer(chaperon: log.ChaperonWritten) -> bool | None:
    """Whether the proxy's Filter would pass the target. None while a candidate tries again: Filter waits for that."""
    if chaperon.gone or chaperon.reason in _REFUSALS:
        return False
    return True if chaperon.reserved or chaperon.bound else None
