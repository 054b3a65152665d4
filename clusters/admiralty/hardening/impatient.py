"""`impatient-filter`: a target that is slow to answer is waited for outside the scheduling cycle.

Filter gives each question a short time. If that runs out, it rejects the target for now and lets the question
go on in the background. A yes is kept for the pod's next attempt, and wakes it. Until that target answers some
question, later pods do not wait for it at all, so a silent target costs the queue one short wait in all.
Reserve's calls move to the binding cycle, where they hold up no other pod.
"""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from clusters.admiralty.proxy import ProxyPlugin
from clusters.admiralty.target import Target
from clusters.admiralty.verdicts import Verdict
from clusters.admiralty.wait import Wait
from clusters.objects import Pod, PodChaperon, PodStatus, marks
from clusters.runtime.loop import resolve
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import CycleState, Status

_NO_ANSWER_YET = Status.unresolvable("target has not answered yet")
_DELETED = Status.unresolvable("the pod has been deleted")

Question = asyncio.Task[Status | None]


@dataclass(slots=True)
class _Enquiry:
    """One pod's questions."""

    open: dict[Target, Question] = field(default_factory=dict)
    # Targets whose yes came too late for the attempt that asked. One that is always slow is used all the same.
    late: set[Target] = field(default_factory=set)


class ImpatientProxy(ProxyPlugin):
    def __init__(self, handle: Handle, targets: Mapping[str, Target], has_room: Verdict, is_bound: Verdict) -> None:
        self._suspect_until: dict[Target, float] = {}
        # By the pod's UID.
        self._enquiries: dict[str, _Enquiry] = {}
        super().__init__(handle, targets, has_room, is_bound)
        handle.pods.on_change(self._drop_questions_when_settled)

    async def consider(self, pod: Pod, target: Target) -> Status | None:
        if not self._waits(pod):
            # Or it would make chaperons for feedback to delete, over and over.
            return _DELETED
        if marks.NO_RESERVATION in pod.annotations:
            return _NO_ANSWER_YET if self._is_suspect(target) else None
        return await self._enquire(pod, target)

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        return None

    async def pre_bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        # Filter has not spoken to a no-reservation pod's target, and a hung one would keep the pod for a minute.
        if marks.NO_RESERVATION in pod.annotations and (silence := await self._enquire(pod, self.targets[node])):
            return Status.error(silence.message)
        return await super().reserve(state, pod, node) or await super().pre_bind(state, pod, node)

    async def judge(self, target: Target, wait: Wait, chaperon: PodChaperon) -> bool | None:
        # A target whose server answers and whose controller does not can take no more no-reservation pods either.
        waited = wait.clock.now - wait.since - wait.throttled
        if chaperon.status == PodStatus() and waited > self.handle.settings.filter_patience:
            self._suspect(target)
        return await super().judge(target, wait, chaperon)

    def reserve_timeout(self) -> float:
        return self.handle.settings.prebind_timeout

    async def _enquire(self, pod: Pod, target: Target) -> Status | None:
        process, settings = self.handle.process, self.handle.settings
        if not self._waits(pod):
            return _DELETED
        enquiry = self._enquiries.setdefault(pod.uid, _Enquiry())
        if target in enquiry.late:
            enquiry.late.remove(target)
            return None
        if target in enquiry.open:
            return _NO_ANSWER_YET

        probe = marks.NO_RESERVATION in pod.annotations
        wait = target.wait("Reserve" if probe else "Filter", pod, settings.filter_timeout)
        wait.background = self._is_suspect(target)
        question = enquiry.open[target] = process.spawn(self._ask_on(enquiry, target, wait, probe=probe))
        if wait.background:
            return _NO_ANSWER_YET
        # Time spent on our own rate limit is no fault of the target's.
        clock = process.clock
        while not question.done() and (due := wait.since + settings.filter_patience + wait.throttled) > clock.now:
            patience = clock.sleep_until(due)
            question.add_done_callback(lambda _, patience=patience: resolve(patience))  # type: ignore[misc]
            await patience
        if question.done():
            return _DELETED if question.cancelled() else question.result()
        wait.step_aside()
        self._suspect(target)
        return _NO_ANSWER_YET

    async def _ask_on(self, enquiry: _Enquiry, target: Target, wait: Wait, *, probe: bool) -> Status | None:
        try:
            status = await (_probe(wait) if probe else self.ask(target, wait))
        finally:
            del enquiry.open[target]
        if status is None or wait.outcome == "refused":
            self._suspect_until.pop(target, None)
        elif wait.outcome in ("no-answer", "timeout"):
            self._suspect(target)
        if wait.background and status is None and self._waits(pod := wait.pod):
            enquiry.late.add(target)
            self.memory(pod).unreserved.discard(target.link.virtual_node)
            self.handle.activate(pod.namespace, pod.name, "TargetAnswered")
        return status

    def _is_suspect(self, target: Target) -> bool:
        return self._suspect_until.get(target, -math.inf) > self.handle.process.clock.now

    def _suspect(self, target: Target) -> None:
        self._suspect_until[target] = self.handle.process.clock.now + self.handle.settings.filter_timeout

    def _waits(self, pod: Pod) -> bool:
        latest = self.handle.pods.get(pod.namespace, pod.name)
        return latest is not None and latest.uid == pod.uid and not latest.deleting and not latest.node

    def _drop_questions_when_settled(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and not self._waits(old) and (enquiry := self._enquiries.pop(old.uid, None)):
            for question in enquiry.open.values():
                question.cancel()


async def _probe(wait: Wait) -> Status | None:
    """Any answer will do."""
    with wait:
        await wait.look()
        wait.outcome = "reserved"
        return None
    return Status.unresolvable(wait.message)
