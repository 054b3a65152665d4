"""`impatient-filter`: a target that is slow to answer is waited for outside the scheduling cycle.

Filter gives each question a short time. If that runs out, it rejects the target for now, lets the question
go on in the background, and wakes the pod if the answer is yes. Until that target answers some question,
later pods do not wait for it at all, so a silent target costs the queue one short wait in all.
"""

import asyncio
import math
from functools import cached_property

from clusters.admiralty.proxy import ProxyPlugin
from clusters.admiralty.target import Target
from clusters.admiralty.wait import Wait
from clusters.objects import Pod, marks
from clusters.runtime.loop import resolve
from clusters.scheduler.plugin import CycleState, Status

_NO_ANSWER_YET = Status.unresolvable("target has not answered yet")


class ImpatientProxy(ProxyPlugin):
    @cached_property
    def _suspect_until(self) -> dict[Target, float]:
        return {}

    @cached_property
    def _questions(self) -> dict[str, dict[Target, asyncio.Task[Status | None]]]:
        """Those still open, by the pod's UID."""
        return {}

    async def consider(self, pod: Pod, target: Target) -> Status | None:
        process, settings = self.handle.process, self.handle.settings
        suspect = self._suspect_until.get(target, -math.inf) > process.clock.now
        if marks.NO_RESERVATION in pod.annotations:
            return _NO_ANSWER_YET if suspect else None
        if target in self._questions.get(pod.uid, ()):
            return _NO_ANSWER_YET

        wait = target.wait("Filter", pod, settings.filter_timeout)
        wait.background = suspect
        question = self._questions.setdefault(pod.uid, {})[target] = process.spawn(self._ask_on(target, wait))
        if suspect:
            return _NO_ANSWER_YET
        # Time spent on our own rate limit is no fault of the target's.
        while (
            not question.done() and (due := wait.since + settings.filter_patience + wait.throttled) > process.clock.now
        ):
            patience = process.clock.sleep_until(due)
            question.add_done_callback(lambda _, patience=patience: resolve(patience))  # type: ignore[misc]
            await patience
        if question.done():
            # It is cancelled when the pod is deleted.
            return _NO_ANSWER_YET if question.cancelled() else question.result()
        wait.step_aside()
        self._suspect(target)
        return _NO_ANSWER_YET

    async def _ask_on(self, target: Target, wait: Wait) -> Status | None:
        pod = wait.pod
        try:
            status = await self.ask(target, wait)
        finally:
            open_questions = self._questions.get(pod.uid, {})
            open_questions.pop(target, None)
            if not open_questions:
                self._questions.pop(pod.uid, None)
        if wait.outcome in ("reserved", "refused"):
            self._suspect_until.pop(target, None)
        elif wait.outcome == "no-answer":
            self._suspect(target)
        if wait.background and status is None:
            self.handle.activate(pod.namespace, pod.name, "TargetAnswered")
        return status

    def _suspect(self, target: Target) -> None:
        self._suspect_until[target] = self.handle.process.clock.now + self.handle.settings.filter_timeout

    def reserve_timeout(self) -> float:
        return self.handle.settings.filter_patience

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        began = self.handle.process.clock.now
        status = await super().reserve(state, pod, node)
        if status is not None and self.handle.process.clock.now >= began + self.reserve_timeout():
            self._suspect(self.targets[node])
        return status

    def forget(self, pod: Pod) -> None:
        for question in self._questions.pop(pod.uid, {}).values():
            question.cancel()
        super().forget(pod)
