"""Reads the logs of Admiralty's real schedulers. The proxy plugin's waits on targets are rebuilt from its calls.

The log has each call with its target, its start and its end, and the chaperons that came back. It does not say which
step of the plugin made a call, but their order does: within a cycle, the write that allows a candidate and the read
before it are Reserve's, and all others are Filter's. Reads after the cycle are PreBind's.
"""

import json
import math
from http import HTTPStatus
from typing import Literal, NamedTuple

from towtank.actors.real import klog
from towtank.actors.real.klog import Call
from towtank.actors.real.sandbox import Follower
from towtank.actors.real.scheduler_log import Attempt, LogContext, SchedulerTranslator
from towtank.clusters.sim.log import BaseRecord
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.log import ChaperonWritten, Waited, WaitOutcome
from towtank.clusters.systems.admiralty.proxy.plugin import REFUSALS
from towtank.clusters.systems.admiralty.wait import TIMED_OUT

_BODY = "Response Body: "
# Seconds. A call that takes longer than this and has no answer was not merely on its way at the deadline.
_SILENCE = 1.0
# Seconds that a worker may take from one target to its first call to the next.
_HANDOVER = 0.05
_PRE_BIND_ERRORS: dict[str, WaitOutcome] = {
    "candidate binding failed": "failed-condition",
    "candidate not found": "gone",
    TIMED_OUT: "timeout",
}


class Read(NamedTuple):
    """A chaperon, as it came back to the plugin."""

    at: float
    name: str
    reserved: bool
    reason: str


class CandidateTranslator(SchedulerTranslator):
    """Its plugin patches the chaperon twice in a cycle that finds room: in PreFilter, and last of all in Reserve."""

    role = plugin = "candidate"
    _pre_filtered: Attempt | None = None

    def _on_call(self, call: Call) -> None:
        super()._on_call(call)
        cycle = self._cycle
        if cycle is None or call.method != "PATCH" or call.path != ["podchaperons", cycle.name] or call.failed:
            return
        if self._pre_filtered is cycle:
            self._assume(call.ended, call.ended - call.made)
        self._pre_filtered = cycle


class ProxyTranslator(SchedulerTranslator):
    VMODULE = f"{SchedulerTranslator.VMODULE},request=10"
    role = plugin = "proxy"

    def __init__(self, follower: Follower, context: LogContext) -> None:
        super().__init__(follower, context)
        # The target of each chaperon, by the submitted pod's name and its own.
        self._chaperons: dict[tuple[str, str], str] = {}
        # The calls and the reads of the step that each pod is in, by pod and then by target.
        self._made: dict[str, dict[str, list[Call]]] = {}
        self._reads: dict[str, dict[str, list[Read]]] = {}
        self._chosen: dict[str, str] = {}
        self._no_reservation = False
        self._latest = 0.0

    @property
    def unsettled_since(self) -> float:
        return min(super().unsettled_since, self._cycle.started) if self._cycle else super().unsettled_since

    def note(self, record: BaseRecord) -> None:
        super().note(record)
        if isinstance(record, ChaperonWritten):
            self._chaperons[record.pod, record.name] = record.cluster

    def cut_short(self) -> None:
        if self._cycle is not None:
            name = self._cycle.name
            for target, calls in self._made.pop(name, {}).items():
                if (outcome := self._outcome(calls, self._last_read(name, target, calls))) != "timeout":
                    self._record(name, "Filter", target, calls, calls[-1].ended, outcome)
                elif self._latest - calls[-1].ended > 2 * _SILENCE:
                    self._record(name, "Filter", target, calls, _deadline(calls), outcome, TIMED_OUT)

    def _take(self, line: klog.Line, at: float) -> None:
        self._latest = at
        if line.said.startswith(_BODY) and '"kind":"PodChaperon' in line.said:
            self._note_reads(line.said.removeprefix(_BODY), at)
        else:
            super()._take(line, at)

    def _note_reads(self, body: str, at: float) -> None:
        answer = json.loads(body)
        for chaperon in [answer] if answer["kind"] == "PodChaperon" else answer.get("items") or ():
            metadata = chaperon["metadata"]
            annotations, conditions = metadata.get("annotations", {}), chaperon.get("status", {}).get("conditions", ())
            reason = next((each.get("reason", "") for each in conditions if each["type"] == "PodScheduled"), "")
            pod = annotations.get(keys.PARENT_NAME, "")
            if pod in self._made and (target := self._chaperons.get((pod, metadata["name"]))):
                read = Read(at, metadata["name"], keys.IS_RESERVED in annotations, reason)
                self._reads.setdefault(pod, {}).setdefault(target, []).append(read)

    def _on_call(self, call: Call) -> None:
        super()._on_call(call)
        if call.path[:1] != ["podchaperons"] or (target := self._context.targets.get(call.port)) is None:
            return
        cycle = self._cycle
        if call.method == "GET" and (pod := self._context.pods.get(call.selected)) is not None:
            self._made.setdefault(pod.name, {}).setdefault(target, []).append(call)
            if cycle is not None and cycle.name == pod.name:
                self._no_reservation = keys.NO_RESERVATION in pod.annotations
        elif call.method in ("POST", "PATCH") and cycle is not None:
            calls = self._made.setdefault(cycle.name, {}).setdefault(target, [])
            calls.append(call)
            if call.method == "PATCH" or self._no_reservation:
                self._chosen[cycle.name] = target
                if not call.failed:
                    cycle.node = self._node_of(target)
                    self._assume(call.ended, call.ended - calls[-2:][0].made)

    def _node_of(self, target: str) -> str:
        """A target has a virtual node for each namespace that names it, and may have one for all."""
        nodes = [name for name, node in self._context.nodes.items() if node.target == target]
        return nodes[0] if len(nodes) == 1 else ""

    def _cycle_ended(self, attempt: Attempt, at: float, error: str | None) -> None:
        name = attempt.name
        made = self._made.pop(name, {})
        chosen, reserve = self._chosen.get(name, ""), []
        if chosen in made:
            made[chosen], reserve = made[chosen][:-2], made[chosen][-2:]
        elif made and error is not None and "Reserve plugin" in error:
            # It failed at its read, which was the cycle's last call.
            chosen = max(made, key=lambda target: made[target][-1].ended)
            reserve = [made[chosen].pop()]
        starts = [calls[0].made for calls in (*made.values(), reserve) if calls]
        for target, calls in made.items():
            if not calls:
                continue
            outcome = self._outcome(calls, self._last_read(name, target, calls))
            if outcome == "timeout" and target != chosen:
                deadline = _deadline(calls)
                ended = min(at, deadline, *(start for start in starts if start > deadline - _HANDOVER))
                self._record(name, "Filter", target, calls, max(ended, calls[-1].ended), outcome, TIMED_OUT)
            else:
                self._record(
                    name, "Filter", target, calls, calls[-1].ended, "reserved" if target == chosen else outcome
                )
        if reserve:
            outcome = "allowed" if error is None else _failure(reserve[-1]) if reserve[-1].failed else "gone"
            self._record(name, "Reserve", chosen, reserve, reserve[-1].ended, outcome, error or "")
        self._reads.pop(name, None)
        if error is not None:
            self._chosen.pop(name, None)

    def _pre_bind_ended(self, attempt: Attempt, at: float, error: str | None) -> None:
        name = attempt.name
        target = self._chosen.pop(name, "")
        if calls := self._made.pop(name, {}).get(target):
            outcome = "bound" if error is None else _PRE_BIND_ERRORS.get(error, "error")
            if outcome == "timeout" and calls[-1].failed and _failure(calls[-1]) == "no-answer":
                outcome = "no-answer"
            self._record(name, "PreBind", target, calls, at, outcome, TIMED_OUT if error == TIMED_OUT else "")
        self._reads.pop(name, None)

    def _outcome(self, calls: list[Call], read: Read | None) -> WaitOutcome:
        """The outcome of a wait in Filter, from its last call and the chaperon that this brought."""
        last = calls[-1]
        if last.failed:
            # A poll that is on its way at the deadline is called off, and deadlines are whole seconds.
            waited = last.ended - calls[0].made
            called_off = not last.status and waited > _SILENCE and abs(waited - round(waited)) < _HANDOVER / 10
            return "timeout" if called_off and _failure(last) == "error" else _failure(last)
        if read is None:
            return "timeout"
        return "refused" if read.reason in REFUSALS else "reserved" if read.reserved else "timeout"

    def _last_read(self, pod: str, target: str, calls: list[Call]) -> Read | None:
        """The log has a reply's body right after its call."""
        reads = self._reads.get(pod, {}).get(target, ())
        answered = [call for call in calls if call.method != "PATCH" and not call.failed]
        return next((read for read in reads if read.at >= answered[-1].ended), None) if answered else None

    def _record(
        self,
        pod: str,
        point: Literal["Filter", "Reserve", "PreBind"],
        target: str,
        calls: list[Call],
        at: float,
        outcome: WaitOutcome,
        message: str = "",
    ) -> None:
        read, since = self._last_read(pod, target, calls), max(0.0, calls[0].made)
        if not message and calls[-1].failed:
            message = f"status {calls[-1].status}" if calls[-1].status else "the call ended without an answer"
        self._add(
            Waited(
                *self._about(at, pod),
                point,
                target,
                since,
                outcome,
                len(calls),
                min(at - since, sum(call.throttled for call in calls)),
                chaperon=read.name if read else "",
                reason=read.reason if read else "",
                message=message,
            )
        )


def _failure(call: Call) -> WaitOutcome:
    silent = call.status in (0, HTTPStatus.GATEWAY_TIMEOUT) and call.ended - call.made > _SILENCE
    return "no-answer" if silent else "error"


def _deadline(calls: list[Call]) -> float:
    """Nothing is logged when a wait times out. It was before the next poll was due, on a whole second of the wait."""
    since, last = calls[0].made, calls[-1]
    return last.ended if last.failed else since + math.floor(last.made - since + _HANDOVER) + 1
