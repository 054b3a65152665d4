"""`watch-chaperons`, third part: Reserve and PreBind start from the answer that the step before has just had.

The watch brings whatever is newer, so each saves its first call. That leaves a chosen target one call more than a
loser, where it was three, and a fleet that loses a target loses little of its rate limit's worth.
"""

import math
from collections.abc import Callable
from types import TracebackType

from clusters.admiralty.target import Target
from clusters.admiralty.wait import Pace, Point, Wait
from clusters.api.informer import Informer
from clusters.objects import Pod, PodChaperon
from clusters.scheduler.handle import Handle
from clusters.topology import Link

# The outcome that hands over to each point.
_LEADS_TO = {"reserved": "Reserve", "allowed": "PreBind"}


class _Step(Wait):
    ended = -math.inf
    # It begins with `seen` in place of a first look.
    primed = False

    async def look(self) -> PodChaperon | None:
        if self.primed:
            self.primed, self._looked = False, True
            return self.seen
        return await super().look()

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        self.ended = self.clock.now
        return super().__exit__(kind, error, trace)


class LastSteps:
    """Each waiting pod's latest wait on each target. All of a scheduler's targets share one."""

    def __init__(self, handle: Handle) -> None:
        self._pods = handle.pods
        self._by_pod: dict[str, dict[Target, _Step]] = {}
        handle.pods.on_change(self._on_pod)

    def swap(self, target: Target, step: _Step) -> _Step | None:
        latest = self._pods.get(step.pod.namespace, step.pod.name)
        if latest is None or latest.uid != step.pod.uid or latest.node:
            return None
        steps = self._by_pod.setdefault(latest.uid, {})
        before, steps[target] = steps.get(target), step
        return before

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and (new is None or new.node):
            self._by_pod.pop(old.uid, None)


class WatchedTarget(Target):
    def __init__(
        self, handle: Handle, link: Link, pace: Callable[[Pod], Pace], chaperons: Informer[PodChaperon], last: LastSteps
    ) -> None:
        super().__init__(handle, link, pace)
        self._chaperons, self._last = chaperons, last

    def wait(self, point: Point, pod: Pod, timeout: float = math.inf) -> Wait:
        step = _Step(self._handle, pod, point, self.client, self._find, self._pace(pod), timeout)
        before = self._last.swap(self, step)
        if (
            before is not None
            and _LEADS_TO.get(before.outcome) == point
            and step.since - before.ended <= self._handle.settings.poll_interval
        ):
            step.primed, step.seen = True, before.seen
            # What the watch brought between the two waits went to neither.
            if step.seen is not None and (cached := self._chaperons.objects.get(step.seen.key)) is not None:
                step.seen = cached if cached.uid == step.seen.uid and cached.version > step.seen.version else step.seen
        return step
