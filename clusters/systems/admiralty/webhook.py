"""The mutating webhook, which makes a proxy pod of a pod that asks for it, and the way back to a delegate."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from msgspec import json
from msgspec.structs import replace

from towtank.clusters.kube.api.errors import Forbidden
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import PROXY, STANDS_FOR, Labels, Placement, Pod, PodSpec, PodTemplate, Toleration
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon

_TOLERATIONS = (
    Toleration(keys.VIRTUAL_PROVIDER, value="admiralty"),
    Toleration("node.kubernetes.io/network-unavailable", any_value=True),
)
_UNCONSTRAINED = Placement()
_UNREACHABLE = 'failed calling webhook "multicluster.admiralty.io": Admiralty\'s agent is down'


class Finalizers:
    """Which targets' finalizers a proxy pod carries. As released, it gets one for each Target in its namespace."""

    def at_creation(self, pod: Pod, links: Sequence[Link]) -> tuple[str, ...]:
        # A ClusterTarget has no namespace, and so no finalizer.
        return tuple(keys.finalizer(link) for link in links if link.namespace == pod.namespace)

    def plugins(self, handle: Handle, links: Sequence[Link]) -> list[Plugin]:
        """The proxy scheduler's plugins that add more later."""
        return []


class ProxyWebhook:
    def __init__(self, finalizers: Callable[[Pod], tuple[str, ...]], namespaces: Collection[str]) -> None:
        """`namespaces` are those that have opted in to Admiralty."""
        self._finalizers, self._namespaces = finalizers, namespaces
        # False while the agent, which serves the webhook, is down.
        self.serving = True

    def __call__(self, store: Store, pod: Pod) -> Pod:
        # It fails closed, for every pod of a namespace that uses Admiralty.
        if not self.serving and (keys.ELECT in pod.annotations or pod.namespace in self._namespaces):
            raise Forbidden(_UNREACHABLE)
        if keys.ELECT not in pod.annotations:
            return pod
        return replace(make_proxy(pod), finalizers=self._finalizers(pod))


def make_proxy(pod: Pod) -> Pod:
    """Like upstream's `sourcepod-manifest`, an annotation keeps the pod as it was submitted."""
    submitted = json.encode(PodTemplate(pod.namespace, pod.spec, pod.labels, pod.annotations)).decode()
    submitted, _, spec = _read_submitted(submitted)
    return replace(pod, spec=spec, annotations={**pod.annotations, PROXY: submitted})


@lru_cache(1024)
def _read_submitted(text: str) -> tuple[str, PodTemplate, PodSpec]:
    """The text, its template and the proxy's spec. The cache lets the pods of one template share all three."""
    template = json.decode(text, type=PodTemplate)
    return text, template, _proxy_spec(template)


def _proxy_spec(original: PodTemplate) -> PodSpec:
    spec = original.spec
    own = spec.cluster_placement
    if own is None:
        own = spec.placement if keys.CONSTRAINTS_FROM_SPEC in original.annotations else _UNCONSTRAINED
    placement = replace(
        own,
        node_selector={keys.VIRTUAL_PROVIDER: "admiralty", **own.node_selector},
        tolerations=_TOLERATIONS + own.tolerations,
    )
    return replace(spec, placement=placement, scheduler_name=keys.PROXY_SCHEDULER)


def make_chaperon(proxy: Pod, source: str) -> PodChaperon:
    """The chaperon for any target, but for its name. It starts from the pod as submitted."""
    _, original, _ = _read_submitted(proxy.annotations[PROXY])
    spec = original.spec
    if keys.CONSTRAINTS_FROM_SPEC in original.annotations:
        spec = replace(spec, placement=_UNCONSTRAINED)
    if keys.NO_RESERVATION not in original.annotations:
        spec = replace(spec, scheduler_name=keys.CANDIDATE_SCHEDULER)
    users = {key: value for key, value in original.annotations.items() if not key.startswith(keys.PREFIX)}
    labels = _prefixed(original.labels, original.annotations.get(keys.NO_PREFIX_LABELS, ""))
    return PodChaperon(
        name="",
        namespace=proxy.namespace,
        labels={**labels, keys.PARENT_UID: proxy.uid, keys.PARENT_CLUSTER: source},
        annotations={**users, keys.PARENT_NAME: proxy.name, STANDS_FOR: proxy.name},
        spec=spec,
    )


def _prefixed(labels: Labels, exempt: str) -> dict[str, str]:
    """The prefix keeps a ReplicaSet or Job from adopting the delegate. It hides it from its own selectors too."""
    return {
        key if exempt and re.search(exempt, f"{key}={value}") else keys.PREFIX + key.rpartition("/")[2]: value
        for key, value in labels.items()
    }
