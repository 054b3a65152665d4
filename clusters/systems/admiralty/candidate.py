"""The candidate plugin: in a target's scheduler, it holds a node for a pod until the source allows it."""

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.objects import Patch, Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import CycleState, Status
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.permission import PermissionWaits
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.wait import Pace, Polling

_RESERVE = Patch(annotations={keys.IS_RESERVED: "true"})
_UNRESERVE = Patch(drop_annotations=(keys.IS_RESERVED,))


class CandidateWatch:
    """How a candidate learns that its chaperon has changed. As released, it polls."""

    def __init__(self, handle: Handle) -> None:
        self._interval = AdmiraltySettings.of(handle.settings).poll_interval

    def pace(self, pod: Pod) -> Pace:
        return Polling(self._interval)


class CandidatePlugin(Plugin):
    name = "candidate"

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        settings, watch = AdmiraltySettings.of(handle.settings), handle.build(CandidateWatch)
        self.client = handle.process.client(settings.candidate_qps, settings.candidate_burst)
        self._waits = PermissionWaits(handle, self.client, watch.pace)

    async def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        return await self._patch(pod, _UNRESERVE, 2 * pod.version)

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        return await self._patch(pod, _RESERVE, 2 * pod.version + 1)

    async def pre_bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        """Hold the node until the source allows this candidate, or the time is up."""
        with self._waits.wait(pod) as wait:
            if await wait.until(self.ends_wait) is None:
                wait.outcome = "gone"
                return Status.error("chaperon not found")
            wait.outcome = "allowed"
            return None
        return Status.error(wait.message)

    def ends_wait(self, chaperon: PodChaperon | None) -> bool:
        """As released, a candidate that has lost waits on after its chaperon is gone, and keeps its room."""
        return chaperon is not None and keys.IS_ALLOWED in chaperon.annotations

    async def _patch(self, pod: Pod, patch: Patch, ordinal: int) -> Status | None:
        try:
            await self.client.patch(PodChaperon, pod.namespace, pod.name, patch, ordinal=ordinal)
        except ApiError as error:
            return Status.error(str(error))
        return None
