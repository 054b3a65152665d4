"""A candidate's polls for permission to bind.

Most of a run's calls are these, made by losers that will never get it. So they are driven by timers and replies
directly, the binding cycle's task is woken only by the answer that ends the wait, and idle ones are skipped.
"""

import asyncio
from collections.abc import Callable

from towtank.clusters.kube.api.errors import Throttled
from towtank.clusters.kube.api.idle_polls import IdlePolls
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.wait import Polling, Wait


class PermissionPolls:
    """The same as calling `wait.look()` until its answer is decisive, and ignoring errors."""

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
            clock.post(self.ticks.next_after(clock.now), PermissionPolls._ask, self)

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
