"""The candidate plugin: in a target's scheduler, it holds a node for a pod until the source allows it."""

from collections.abc import Awaitable, Callable

from clusters.admiralty.wait import Pace, Wait
from clusters.api.errors import ApiError
from clusters.objects import Patch, Pod, PodChaperon, marks
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import CycleState, Plugin, Status

_RESERVE = Patch(annotations={marks.IS_RESERVED: "true"})
_UNRESERVE = Patch(drop_annotations=(marks.IS_RESERVED,))


class CandidatePlugin(Plugin):
    name = "candidate"

    def __init__(self, handle: Handle, pace: Callable[[Pod], Pace], *, leaves_with_chaperon: bool) -> None:
        super().__init__(handle)
        self._client = handle.process.client(handle.settings.candidate_qps, handle.settings.candidate_burst)
        self._pace, self._leaves_with_chaperon = pace, leaves_with_chaperon

    async def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        return await self._mark(pod, _UNRESERVE, 2 * pod.version)

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        return await self._mark(pod, _RESERVE, 2 * pod.version + 1)

    async def pre_bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        """Wait to be allowed. As released, a loser waits on after its chaperon is gone, and keeps its room."""
        timeout = self.handle.settings.candidate_timeout
        with Wait(self.handle, pod, "PreBind", self._client, self._get, self._pace(pod), timeout) as wait:
            while True:
                try:
                    chaperon = await wait.look()
                except ApiError:
                    continue
                if chaperon is None:
                    if self._leaves_with_chaperon:
                        wait.outcome = "gone"
                        return Status.error("chaperon not found")
                elif marks.IS_ALLOWED in chaperon.annotations:
                    wait.outcome = "allowed"
                    return None
        return Status.error(wait.message)

    def _get(self, wait: Wait) -> Awaitable[PodChaperon | None]:
        pod = wait.pod
        return self._client.get(PodChaperon, pod.namespace, pod.name, deadline=wait.deadline, ordinal=wait.calls)

    async def _mark(self, pod: Pod, patch: Patch, ordinal: int) -> Status | None:
        try:
            await self._client.patch(PodChaperon, pod.namespace, pod.name, patch, ordinal=ordinal)
        except ApiError as error:
            return Status.error(str(error))
        return None
