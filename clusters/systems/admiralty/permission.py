"""A candidate's polls for permission to bind.

Most of a run's calls are these, made by losers that will never get it. So they are driven by timers and replies
directly, the binding cycle's task is woken only by the answer that ends the wait, and idle ones are skipped.
"""

import asyncio
from collections.abc import Callable

from towtank.clusters.kube.api.errors import Throttled
from towtank.clusters.kube.api.idle_polls import IdlePolls, Polls
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.wait import Polling, Wait

_KIND = PodChaperon.__name__


class PermissionPolls:
    """The same as calling `wait.look()` until its answer is decisive, and ignoring errors."""

    __slots__ = ("_decisive", "_idle", "_pace", "_skipping", "_wait", "answer", "done")

    def __init__(
        self, wait: Wait, pace: Polling, decisive: Callable[[PodChaperon | None], bool], idle: IdlePolls | None
    ) -> None:
        self._wait, self._pace, self._decisive, self._idle = wait, pace, decisive, idle
        self._skipping: Polls | None = None
        self.answer: asyncio.Future[PodChaperon | None] = wait.clock.create_future()
        # The deadline cancels the answer, which ends the polls.
        self.done = self.answer.done
        self._ask()

    def close(self) -> None:
        """Bring the wait up to date before it is logged."""
        if self._idle is not None and self._skipping is not None:
            self._idle.resume(self._skipping)

    def set_result(self, chaperon: PodChaperon | None) -> None:
        wait, pace = self._wait, self._pace
        wait.seen, wait.asked_at = chaperon, None
        if self._decisive(chaperon):
            self.answer.set_result(chaperon)
            return
        due = pace.next_tick(wait.clock.now)
        if self._idle is not None:
            pod = wait.pod
            polls = Polls(
                self, _KIND, pod.namespace, pod.name, wait.deadline, chaperon, pace.origin, pace.tick, wait.calls
            )
            if self._idle.skip(polls):
                self._skipping = polls
                return
        wait.clock.post(due, PermissionPolls._ask, self)

    def set_exception(self, error: BaseException) -> None:
        self._wait.asked_at = None
        self._ask_at_next_tick()

    def resume(self, skipped: int, asked_at: float | None) -> None:
        self._skipping = None
        self._wait.calls += skipped
        self._wait.asked_at = asked_at
        # The pace stood at the first poll that was skipped, and must stand at the last.
        self._pace.tick += skipped - 1
        if asked_at is None and not self.done():
            self._ask_at_next_tick()

    def _ask_at_next_tick(self) -> None:
        clock = self._wait.clock
        clock.post(self._pace.next_tick(clock.now), PermissionPolls._ask, self)

    def _ask(self) -> None:
        if self.done():
            return
        wait = self._wait
        client, pod = wait.client, wait.pod
        before = client.throttled
        try:
            client.get_into(self, _KIND, pod.namespace, pod.name, wait.deadline, wait.calls)
        except Throttled as error:
            self.set_exception(error)
        else:
            wait.asked(client.throttled - before)
