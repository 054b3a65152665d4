"""Recognises the pods that Admiralty makes, and recovers the pod that a user submitted.

Admiralty's webhook turns an elected pod into a proxy pod in the source. For each target, Admiralty then creates a
PodChaperon, from which the target creates a candidate pod. The candidate that gets a node is called the delegate.
"""

from dataclasses import replace
from typing import Literal

from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.importing.kubernetes import Manifest, Meta, PartialModel, Raw
from towtank.importing.shapes import PodShape, read_shape

# "candidate" includes delegates.
Role = Literal["plain", "proxy", "candidate"]

CHAPERON = "PodChaperon"
_SOURCE_MANIFEST = admiralty_keys.PREFIX + "sourcepod-manifest"


class _SourcePod(PartialModel):
    metadata: Meta = Meta()
    spec: Raw = {}


def role_of(meta: Meta, spec: Raw) -> Role:
    if _SOURCE_MANIFEST in meta.annotations or spec.get("schedulerName") == admiralty_keys.PROXY_SCHEDULER:
        return "proxy"
    return "candidate" if proxy_uid(meta) else "plain"


def proxy_uid(meta: Meta) -> str:
    """The UID of the proxy pod that a chaperon or a candidate belongs to. It is empty for other objects."""
    return meta.labels.get(admiralty_keys.PARENT_UID, "")


def as_submitted(manifest: Manifest, proxy: PodShape) -> PodShape:
    """Undo the webhook, which removes a pod's constraints and saves the original pod in an annotation."""
    if text := manifest.meta.annotation(_SOURCE_MANIFEST):
        path = ["metadata", "annotations", _SOURCE_MANIFEST]
        original = manifest.check(_SourcePod, manifest.parse_embedded(text, _SOURCE_MANIFEST), path)
        shape = read_shape(manifest, original.metadata, original.spec, [*path, "spec"], manifest.namespace)
        if (gates := proxy.spec.get("schedulingGates", [])) != shape.spec.get("schedulingGates", []):
            # A dump does not say when the gates were removed, and nothing would remove them in a run.
            unmodelled = (*shape.unmodelled, "a scheduling gate that has since been removed")
            shape = replace(shape, spec=shape.spec | {"schedulingGates": gates}, unmodelled=unmodelled)
        return replace(shape.without("nodeName"), elected=True)
    lost = "the placement of a proxy pod that has lost its sourcepod-manifest annotation"
    shape = proxy.without("nodeName", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
    return replace(shape, elected=True, unmodelled=(*shape.unmodelled, lost))
