"""The proxy's PreBind gave up on a condition that no longer held, and the candidate was bound after all."""

from collections.abc import Iterable

from clusters import log
from clusters.objects.pod import SCHEDULER_ERROR, UNSCHEDULABLE
from towtank.checks.check import Check, Finding
from towtank.results.pods import PodTable

Candidate = tuple[str, str]


class PrebindRace(Check):
    name = "prebind-race"
    meaning = "The proxy's PreBind failed on a stale condition, and that candidate was then bound"
    cures = ("prebind-ignores-stale",)

    def __init__(self, pods: PodTable) -> None:
        super().__init__(pods)
        # Candidates whose latest attempt has not failed, with the time of their bind once they have one.
        self._hopeful: dict[Candidate, float | None] = {}
        self._timed_out: set[Candidate] = set()
        self._suspects: dict[Candidate, tuple[log.Waited, str]] = {}
        self._races: list[tuple[log.Waited, str, float]] = []

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if record.name != record.pod:
            self._hopeful.setdefault((record.cluster, record.name))

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.reason:
            self._hopeful.pop((record.cluster, record.name), None)
        if record.reason == UNSCHEDULABLE:
            # It really has no room now, so the proxy was right to give up.
            self._suspects.pop((record.cluster, record.name), None)

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        candidate = (record.cluster, record.name)
        if record.reason and candidate in self._hopeful and self._hopeful[candidate] is None:
            del self._hopeful[candidate]
            if record.point == "PreBind" and record.plugin == "candidate":
                self._timed_out.add(candidate)

    def on_waited(self, record: log.Waited) -> None:
        if record.outcome != "failed-condition":
            return
        candidate = (record.target, record.chaperon)
        # An error says nothing about room. A refusal is stale only if the candidate has moved on from it.
        if record.reason != SCHEDULER_ERROR and candidate not in self._hopeful:
            return
        origin = "its candidate's timed-out reservation" if candidate in self._timed_out else "an earlier attempt"
        if (bound := self._hopeful.get(candidate)) is not None:
            self._races.append((record, origin, bound))
        else:
            self._suspects.setdefault(candidate, (record, origin))

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.role != "delegate":
            return
        candidate = (record.cluster, record.name)
        if record.gone:
            self._hopeful.pop(candidate, None)
            self._suspects.pop(candidate, None)
            self._timed_out.discard(candidate)
        elif record.node and record.template is not None:
            self._hopeful[candidate] = record.at
            if candidate in self._suspects:
                self._races.append((*self._suspects.pop(candidate), record.at))

    def finish(self, end: float) -> Iterable[Finding]:
        for read, origin, bound in self._races:
            row = self.pods.rows[read.pod]
            lost = max(0.0, row.created + row.scheduling_latency(end) - max(bound, read.at))
            self.report(
                read.pod,
                read.at,
                f"{read.pod} lost {'at least ' * row.waiting}{lost:.1f} s on {read.target}: at {read.at:.1f} s the "
                f"proxy's PreBind gave up on a stale {read.reason} condition, left by {origin}, and the candidate "
                f"was bound at {bound:.1f} s all the same.",
                read.target,
                lost,
            )
        return self.findings
