"""The candidate plugin: in a target's scheduler, it holds a node for a pod until the source allows it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from clusters.admiralty.permission import PermissionPolls
from clusters.admiralty.wait import Pace, Polling, Wait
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
        timeout, pace = self.handle.settings.candidate_timeout, self._pace(pod)
        with Wait(self.handle, pod, "PreBind", self._client, self._get, pace, timeout) as wait:
            if isinstance(pace, Polling):
                chaperon = await PermissionPolls(wait, pace, self._decisive).answer
            else:
                chaperon = await self._look_until_decisive(wait)
            wait.outcome = "gone" if chaperon is None else "allowed"
            return Status.error("chaperon not found") if chaperon is None else None
        return Status.error(wait.message)

    def _decisive(self, chaperon: PodChaperon | None) -> bool:
        return self._leaves_with_chaperon if chaperon is None else marks.IS_ALLOWED in chaperon.annotations

    async def _look_until_decisive(self, wait: Wait) -> PodChaperon | None:
        while True:
            with suppress(ApiError):
                if self._decisive(chaperon := await wait.look()):
                    return chaperon

    def _get(self, wait: Wait) -> Awaitable[PodChaperon | None]:
        pod = wait.pod
        return self._client.get(PodChaperon, pod.namespace, pod.name, deadline=wait.deadline, ordinal=wait.calls)

    async def _mark(self, pod: Pod, patch: Patch, ordinal: int) -> Status | None:
        try:
            await self._client.patch(PodChaperon, pod.namespace, pod.name, patch, ordinal=ordinal)
        except ApiError as error:
            return Status.error(str(error))
        return None
