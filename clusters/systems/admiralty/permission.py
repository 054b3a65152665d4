"""A candidate's polls for permission to bind.

Half of a run's calls are these, made by losers that will never get it. So they are driven by timers and
replies directly, and the binding cycle's task is woken only once, by the answer that ends the wait.
"""

import asyncio
from collections.abc import Callable

from towtank.clusters.kube.api.errors import Throttled
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.wait import Polling, Wait


class PermissionPolls:
    """The same as calling `wait.look()` until its answer is decisive, and ignoring errors."""

    __slots__ = ("_decisive", "_pace", "_wait", "answer", "done")

    def __init__(self, wait: Wait, pace: Polling, decisive: Callable[[PodChaperon | None], bool]) -> None:
        self._wait, self._pace, self._decisive = wait, pace, decisive
        self.answer: asyncio.Future[PodChaperon | None] = wait.clock.create_future()
        # The deadline cancels the answer, which ends the polls.
        self.done = self.answer.done
        self._ask()

    def _ask(self) -> None:
        if self.done():
            return
        wait = self._wait
        client, pod = wait.client, wait.pod
        before = client.throttled
        try:
            client.get_into(self, "PodChaperon", pod.namespace, pod.name, wait.deadline, wait.calls)
        except Throttled as error:
            self.set_exception(error)
        else:
            wait.asked(client.throttled - before)

    def set_result(self, chaperon: PodChaperon | None) -> None:
        wait = self._wait
        wait.seen, wait.asked_at = chaperon, None
        if self._decisive(chaperon):
            self.answer.set_result(chaperon)
        else:
            wait.clock.post(self._pace.next_tick(wait.clock.now), PermissionPolls._ask, self)

    def set_exception(self, error: BaseException) -> None:
        wait = self._wait
        wait.asked_at = None
        wait.clock.post(self._pace.next_tick(wait.clock.now), PermissionPolls._ask, self)
