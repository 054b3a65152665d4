"""A candidate's wait for permission to bind. It behaves as any `Wait` does, and is only faster.

Most of a run's calls are its polls, made by losers that will never get permission. So they are driven by timers and
replies directly, the binding cycle's task is woken only by the answer that ends the wait, and idle ones are skipped.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import Throttled
from towtank.clusters.kube.api.idle_polls import IdlePolls
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.wait import Pace, Polling, Wait


class PermissionWaits:
    """Makes the waits of one candidate scheduler, whose polls all draw on one client's rate limit."""

    def __init__(self, handle: Handle, client: Client, pace: Callable[[Pod], Pace]) -> None:
        settings = AdmiraltySettings.of(handle.settings)
        self._handle, self._client, self._pace, self._timeout = handle, client, pace, settings.candidate_timeout
        self._idle = handle.process.idle_polls(client, settings.poll_interval)

    def wait(self, pod: Pod) -> Wait:
        wait = _PermissionWait(self._handle, pod, "PreBind", self._client, _get, self._pace(pod), self._timeout)
        wait.idle = self._idle
        return wait


def _get(wait: Wait) -> Awaitable[PodChaperon | None]:
    return wait.client.get(PodChaperon, wait.pod.namespace, wait.pod.name, deadline=wait.deadline, ordinal=wait.calls)


class _PermissionWait(Wait):
    idle: IdlePolls | None

    async def until(self, is_decisive: Callable[[PodChaperon | None], bool]) -> PodChaperon | None:
        if not isinstance(self._pace, Polling):
            return await super().until(is_decisive)
        # A user's condition may go by more than the chaperon, such as the time, so it is asked after every poll.
        idle = self.idle if is_decisive.__module__.startswith("towtank.clusters.systems.") else None
        with closing(_Polls(self, self._pace, is_decisive, idle)) as polls:
            return await polls.answer


class _Polls:
    """It receives each reply in place of a future, and is the `Poller` that `IdlePolls` stands in for."""

    kind = PodChaperon.__name__

    def __init__(
        self, wait: Wait, pace: Polling, is_decisive: Callable[[PodChaperon | None], bool], idle: IdlePolls | None
    ) -> None:
        self.tally, self.ticks, self.is_decisive, self._idle = wait, pace, is_decisive, idle
        self.namespace, self.name = wait.pod.namespace, wait.pod.name
        self.answer: asyncio.Future[PodChaperon | None] = wait.clock.create_future()
        # The deadline cancels the answer, which ends the polls.
        self.done = self.answer.done
        self._ask()

    def close(self) -> None:
        """Bring the wait up to date before it is logged."""
        if self._idle is not None:
            self._idle.hand_back(self)

    def set_result(self, chaperon: PodChaperon | None) -> None:
        self.tally.seen, self.tally.asked_at = chaperon, None
        if self.is_decisive(chaperon):
            self.answer.set_result(chaperon)
        else:
            self.resume()

    def set_exception(self, error: BaseException) -> None:
        self.tally.asked_at = None
        self.resume()

    def resume(self) -> None:
        if self.tally.asked_at is None and not self.done():
            clock = self.tally.clock
            clock.post(self.ticks.next_after(clock.now), _Polls._ask, self)

    def _ask(self) -> None:
        if self.done() or (self._idle is not None and self._idle.skip(self)):
            return
        wait = self.tally
        client = wait.client
        before = client.throttled
        try:
            client.get_into(self, self.kind, self.namespace, self.name, wait.deadline, wait.calls)
        except Throttled as error:
            self.set_exception(error)
        else:
            wait.asked(wait.clock.now, client.throttled - before)
