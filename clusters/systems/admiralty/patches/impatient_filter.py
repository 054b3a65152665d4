"""`impatient-filter`: a target that is slow to answer is waited for outside the scheduling cycle.

Filter gives each question a short time. If that runs out, it rejects the target for now and lets the question
go on in the background. A yes is kept for the pod's next attempt, and wakes it. Until that target answers some
question, later pods do not wait for it at all, so a silent target costs the queue one short wait in all.
Reserve's calls move to the binding cycle, where they hold up no other pod.
"""

import asyncio
import math
from dataclasses import dataclass, field

from towtank.clusters.kube.objects import Pod, PodStatus
from towtank.clusters.kube.scheduler.status import Status
from towtank.clusters.sim.loop import resolve
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle, Target
from towtank.clusters.systems.admiralty.proxy.plugin import ProxyFlow
from towtank.clusters.systems.admiralty.wait import Wait

_NO_ANSWER_YET = Status.unresolvable("target has not answered yet")
_DELETED = Status.unresolvable("the pod has been deleted")

Question = asyncio.Task[Status | None]


@dataclass(slots=True)
class _Enquiry:
    """One pod's questions."""

    open: dict[Target, Question] = field(default_factory=dict)
    # Targets whose yes came too late for the attempt that asked. One that is always slow is used all the same.
    late: set[Target] = field(default_factory=set)


class ImpatientFlow(ProxyFlow):
    def __init__(self, handle: ProxyHandle) -> None:
        super().__init__(handle)
        self._suspect_until: dict[Target, float] = {}
        # Each pod's enquiry is listed under its UID.
        self._enquiries: dict[str, _Enquiry] = {}
        handle.pods.on_change(self._drop_questions_when_settled)

    async def filter(self, pod: Pod, target: Target) -> Status | None:
        if not self._waits(pod):
            # Otherwise it would make chaperons for feedback to delete, over and over.
            return _DELETED
        if keys.NO_RESERVATION in pod.annotations:
            return _NO_ANSWER_YET if self._is_suspect(target) else None
        return await self._enquire(pod, target)

    async def reserve(self, pod: Pod, target: Target) -> Status | None:
        return None

    async def pre_bind(self, pod: Pod, target: Target) -> Status | None:
        # Filter has not spoken to a no-reservation pod's target, and a hung one would keep the pod for a minute.
        if keys.NO_RESERVATION in pod.annotations and (silence := await self._enquire(pod, target)):
            return Status.error(silence.message)
        timeout = self.handle.settings.prebind_timeout
        if failure := await self._reserve.reserve(pod, target, target.wait("Reserve", pod, timeout)):
            return failure
        wait = target.wait("PreBind", pod, timeout)
        wait.on_look = lambda chaperon: self._suspect_if_agent_is_silent(target, wait, chaperon)
        return await self._pre_bind.pre_bind(pod, target, wait)

    def _suspect_if_agent_is_silent(self, target: Target, wait: Wait, chaperon: PodChaperon) -> None:
        """A target whose server answers and whose controller does not can take no more no-reservation pods either."""
        waited = wait.clock.now - wait.since - wait.throttled
        if chaperon.status == PodStatus() and waited > self.handle.settings.filter_patience:
            self._suspect(target)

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

        probe = keys.NO_RESERVATION in pod.annotations
        wait = target.wait("Reserve" if probe else "Filter", pod, settings.filter_timeout)
        wait.background = self._is_suspect(target)
        question = enquiry.open[target] = process.spawn(self._ask(enquiry, target, wait, probe=probe))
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
        wait.move_to_background()
        self._suspect(target)
        return _NO_ANSWER_YET

    async def _ask(self, enquiry: _Enquiry, target: Target, wait: Wait, *, probe: bool) -> Status | None:
        try:
            status = await (_probe(wait) if probe else self._filter.filter(wait.pod, target, wait))
        finally:
            del enquiry.open[target]
        if status is None or wait.outcome == "refused":
            self._suspect_until.pop(target, None)
        elif wait.outcome in ("no-answer", "timeout"):
            self._suspect(target)
        if wait.background and status is None and self._waits(pod := wait.pod):
            enquiry.late.add(target)
            self.handle.memory(pod).unreserved.discard(target.virtual_node)
            # Wake the pod, since this answer arrived outside its scheduling cycle.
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
    """Check only that the target's API server answers."""
    with wait:
        await wait.look()
        wait.outcome = "reserved"
        return None
    return Status.unresolvable(wait.message)
