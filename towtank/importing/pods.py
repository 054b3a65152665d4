"""A pod as a dump or a manifest shows it: what it asked for, what part it plays for Admiralty, and its times."""

from dataclasses import dataclass, replace
from typing import Literal

from clusters.objects import marks
from towtank.importing.kubernetes import Manifest, Meta, Owner, PartialModel, PodStatus, Raw, seconds
from towtank.importing.shapes import PodShape, parse_embedded, read_shape

_SOURCE_MANIFEST = admiralty_keys.PREFIX + "sourcepod-manifest"


class _Pod(PartialModel):
    spec: Raw = {}


class _Original(_Pod):
    metadata: Meta = Meta()


@dataclass(frozen=True, slots=True)
class ImportedPod:
    name: str
    uid: str
    # A "child" stands for a proxy pod in a target: a candidate until it has a node, and then a delegate.
    role: Literal["plain", "proxy", "child"]
    # Of a proxy pod: as it was submitted.
    shape: PodShape
    owners: tuple[Owner, ...]
    # Of a child: its proxy pod's UID.
    parent: str
    node: str
    phase: str
    # Seconds since 1970.
    created: float | None
    scheduled: float | None
    rejected: float | None
    started: float | None
    ended: float | None
    deleted: float | None
    message: str

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def times(self) -> list[float]:
        times = (self.created, self.scheduled, self.rejected, self.started, self.ended, self.deleted)
        return [time for time in times if time is not None]


def read_pod(manifest: Manifest) -> ImportedPod:
    meta, spec, status = manifest.meta, manifest.read(_Pod).spec, manifest.read(PodStatus, "status")
    shape = read_shape(manifest, meta, spec, ["spec"], manifest.namespace)
    node = shape.spec.get("nodeName", "")
    proxy = _SOURCE_MANIFEST in meta.annotations or spec.get("schedulerName") == admiralty_keys.PROXY_SCHEDULER
    parent = meta.labels.get(admiralty_keys.PARENT_UID, "")
    if proxy:
        shape = _as_submitted(manifest, shape)
    elif meta.uid:
        # A scheduler gave it that node.
        shape = shape.without("nodeName")
    states = [each.state for each in (*status.init_container_statuses, *status.container_statuses) if each.state]
    spans = [span for state in states if (span := state.running or state.terminated)]
    # A container that never ran is given the first second of 1970.
    starts = [time for span in spans if (time := seconds(span.started_at))]
    ends = [time for span in spans if (time := seconds(span.finished_at))]
    finished = status.phase in ("Succeeded", "Failed")
    decided = next((each for each in status.conditions if each.type == "PodScheduled"), None)
    decided_at = seconds(decided.last_transition_time) if decided else None
    bound = decided is not None and decided.status.lower() == "true"
    deleted = seconds(meta.deletion_timestamp)
    return ImportedPod(
        manifest.name,
        meta.uid,
        "proxy" if proxy else "child" if parent else "plain",
        shape,
        tuple(meta.owner_references),
        parent,
        node,
        status.phase,
        created=seconds(meta.creation_timestamp),
        scheduled=decided_at if bound else None,
        rejected=None if bound else decided_at,
        started=min(starts, default=seconds(status.start_time) if finished or status.phase == "Running" else None),
        ended=max(ends, default=None) if finished else None,
        # The timestamp is the end of the grace period.
        deleted=None if deleted is None else deleted - meta.deletion_grace_period_seconds,
        message=decided.message if decided and not bound else "",
    )


def _as_submitted(manifest: Manifest, proxy: PodShape) -> PodShape:
    """Admiralty's webhook takes a pod's constraints away, and keeps the whole pod in an annotation."""
    if text := manifest.meta.annotation(_SOURCE_MANIFEST):
        path = ["metadata", "annotations", _SOURCE_MANIFEST]
        original = manifest.check(_Original, parse_embedded(manifest, text, _SOURCE_MANIFEST), path)
        shape = read_shape(manifest, original.metadata, original.spec, [*path, "spec"], manifest.namespace)
        if (gates := proxy.spec.get("schedulingGates", [])) != shape.spec.get("schedulingGates", []):
            # A dump does not say when they went, and nothing would remove them in a run.
            unmodelled = (*shape.unmodelled, "a scheduling gate that has since been removed")
            shape = replace(shape, spec=shape.spec | {"schedulingGates": gates}, unmodelled=unmodelled)
        return replace(shape.without("nodeName"), elected=True)
    lost = "the placement of a proxy pod that has lost its sourcepod-manifest annotation"
    shape = proxy.without("nodeName", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
    return replace(shape, elected=True, unmodelled=(*shape.unmodelled, lost))
