"""The candidate plugin: in a target's scheduler, it holds a node for a pod until the source allows it."""

from collections.abc import Awaitable
from contextlib import closing, suppress

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.objects import Patch, Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import CycleState, Status
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.permission import PermissionPolls
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.wait import Pace, Polling, Wait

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
        self._settings = settings = AdmiraltySettings.of(handle.settings)
        self._watch = handle.build(CandidateWatch)
        self.client = handle.process.client(settings.candidate_qps, settings.candidate_burst)
        # A user's `ends_wait` may go by more than the chaperon, such as the time, so it is asked after every poll.
        built_in = type(self).ends_wait.__module__.startswith("towtank.clusters.")
        self._idle_polls = handle.process.idle_polls(self.client, settings.poll_interval) if built_in else None

    async def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        return await self._patch(pod, _UNRESERVE, 2 * pod.version)

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        return await self._patch(pod, _RESERVE, 2 * pod.version + 1)

    async def pre_bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        """Wait to be allowed."""
        timeout, pace = self._settings.candidate_timeout, self._watch.pace(pod)
        with Wait(self.handle, pod, "PreBind", self.client, self._get, pace, timeout) as wait:
            if isinstance(pace, Polling):
                with closing(PermissionPolls(wait, pace, self.ends_wait, self._idle_polls)) as polls:
                    chaperon = await polls.answer
            else:
                chaperon = await self._look_until_decisive(wait)
            wait.outcome = "gone" if chaperon is None else "allowed"
            return Status.error("chaperon not found") if chaperon is None else None
        return Status.error(wait.message)

    def ends_wait(self, chaperon: PodChaperon | None) -> bool:
        """As released, a candidate that has lost waits on after its chaperon is gone, and keeps its room."""
        return chaperon is not None and keys.IS_ALLOWED in chaperon.annotations

    async def _look_until_decisive(self, wait: Wait) -> PodChaperon | None:
        while True:
            with suppress(ApiError):
                if self.ends_wait(chaperon := await wait.look()):
                    return chaperon

    def _get(self, wait: Wait) -> Awaitable[PodChaperon | None]:
        pod = wait.pod
        return self.client.get(PodChaperon, pod.namespace, pod.name, deadline=wait.deadline, ordinal=wait.calls)

    async def _patch(self, pod: Pod, patch: Patch, ordinal: int) -> Status | None:
        try:
            await self.client.patch(PodChaperon, pod.namespace, pod.name, patch, ordinal=ordinal)
        except ApiError as error:
            return Status.error(str(error))
        return None
