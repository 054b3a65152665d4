"""A pod as a dump or a manifest shows it: its scheduling needs, its node and its timestamps."""

from dataclasses import dataclass

from towtank.importing.admiralty import proxy_pods
from towtank.importing.helm import Hook, read_hook
from towtank.importing.kubernetes import Manifest, Owner, PartialModel, PodStatus, Raw, seconds
from towtank.importing.shapes import PodShape, read_shape


class _Pod(PartialModel):
    spec: Raw = {}


@dataclass(frozen=True, slots=True)
class ImportedPod:
    name: str
    uid: str
    role: proxy_pods.Role
    # For a proxy pod, this is the pod as it was submitted.
    shape: PodShape
    owners: tuple[Owner, ...]
    # For a candidate, the UID of its proxy pod.
    proxy_uid: str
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
    hook: Hook | None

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
    role = proxy_pods.role_of(meta, spec)
    if role == "proxy":
        shape = proxy_pods.as_submitted(manifest, shape)
    elif meta.uid:
        # The pod comes from a dump, so a scheduler set its nodeName, not its author.
        shape = shape.without("nodeName")
    states = [each.state for each in (*status.init_container_statuses, *status.container_statuses) if each.state]
    spans = [span for state in states if (span := state.running or state.terminated)]
    # A container that never ran has the time 0, the start of 1970, which is skipped here.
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
        role,
        shape,
        tuple(meta.owner_references),
        proxy_pods.proxy_uid(meta),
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
        hook=read_hook(manifest),
    )
