"""The mutating webhook, which makes a proxy pod of a pod that asks for it, and the way back to a delegate."""

import re
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from clusters.api.errors import Forbidden
from clusters.api.store import Store
from clusters.objects import Labels, Placement, Pod, PodChaperon, PodSpec, PodTemplate, Toleration, marks
from clusters.objects.kinds import VIRTUAL_PROVIDER
from clusters.topology import Link

_TOLERATIONS = (
    Toleration(VIRTUAL_PROVIDER, value="admiralty"),
    Toleration("node.kubernetes.io/network-unavailable", any_value=True),
)
_UNCONSTRAINED = Placement()
_UNREACHABLE = 'failed calling webhook "multicluster.admiralty.io": Admiralty\'s agent is down'


class ProxyWebhook:
    def __init__(self, finalized: Callable[[], Sequence[Link]], namespaces: Collection[str] = ()) -> None:
        """`finalized` gives the links whose finalizers a new proxy pod carries. `namespaces` have opted in."""
        self._finalized, self._namespaces = finalized, namespaces
        # False while the agent, which serves the webhook, is down.
        self.serving = True
        # Pods of one template come in runs, and can share all that is made from it.
        self._last: tuple[PodTemplate, PodSpec] | None = None

    def __call__(self, store: Store, pod: Pod) -> Pod:
        # It fails closed, for every pod of a namespace that uses Admiralty.
        if not self.serving and (marks.ELECT in pod.annotations or pod.namespace in self._namespaces):
            raise Forbidden(_UNREACHABLE)
        if marks.ELECT not in pod.annotations:
            return pod
        original = PodTemplate(pod.namespace, pod.spec, pod.labels, pod.annotations)
        if self._last is None or self._last[0] != original:
            self._last = (original, _proxy_spec(original))
        # A ClusterTarget has no namespace, and so no finalizer.
        finalizers = tuple(link.finalizer for link in self._finalized() if link.namespace == pod.namespace)
        return replace(pod, original=self._last[0], spec=self._last[1], finalizers=finalizers)


def _proxy_spec(original: PodTemplate) -> PodSpec:
    spec = original.spec
    own = spec.proxy_placement
    if own is None:
        own = spec.placement if marks.CONSTRAINTS_FROM_SPEC in original.annotations else _UNCONSTRAINED
    placement = replace(
        own,
        node_selector={VIRTUAL_PROVIDER: "admiralty", **own.node_selector},
        tolerations=_TOLERATIONS + own.tolerations,
    )
    return replace(spec, placement=placement, scheduler_name=marks.PROXY_SCHEDULER)


def make_chaperon(proxy: Pod, source: str) -> PodChaperon:
    """The chaperon for any target, but for its name. It starts from the pod as submitted."""
    original = proxy.original
    assert original is not None
    spec = original.spec
    if marks.CONSTRAINTS_FROM_SPEC in original.annotations:
        spec = replace(spec, placement=_UNCONSTRAINED)
    if marks.NO_RESERVATION not in original.annotations:
        spec = replace(spec, scheduler_name=marks.CANDIDATE_SCHEDULER)
    users = {key: value for key, value in original.annotations.items() if not key.startswith(marks.PREFIX)}
    labels = _prefixed(original.labels, original.annotations.get(marks.NO_PREFIX_LABELS, ""))
    return PodChaperon(
        name="",
        namespace=proxy.namespace,
        labels={**labels, marks.PARENT_UID: proxy.uid, marks.PARENT_CLUSTER: source},
        annotations={**users, marks.PARENT_NAME: proxy.name},
        spec=spec,
    )


def _prefixed(labels: Labels, exempt: str) -> dict[str, str]:
    """New keys hide a delegate from the controller of its proxy pod, and from its own selectors too."""
    return {
        key if exempt and re.search(exempt, f"{key}={value}") else marks.PREFIX + key.rpartition("/")[2]: value
        for key, value in labels.items()
    }
