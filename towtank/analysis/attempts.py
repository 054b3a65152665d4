"""Gathers one pod's scheduling attempts, and those of its candidates, each with its verdicts and scores."""

from collections.abc import Mapping
from typing import Any

from towtank.clusters.fleet import log

Attempt = dict[str, Any]


class Attempts:
    def __init__(self, pod: str, targets: Mapping[tuple[str, str], str]) -> None:
        """`targets` has the cluster behind each virtual node."""
        self._pod, self._targets = pod, targets
        self.own: list[Attempt] = []
        self.candidates: list[Attempt] = []
        # By cluster, scheduler and object.
        self._latest: dict[tuple[str, str, str], Attempt] = {}
        self._woken_by = ""

    def on_queued(self, record: log.Queued) -> None:
        if record.name == record.pod == self._pod:
            # The event that ended the sleep is worth showing, and the end of the backoff after it is not.
            if record.why not in ("BackoffComplete", "ScheduleAttemptFailure", "Error"):
                self._woken_by = record.why
            if self.own and self.own[-1]["outcome"] == "failed" and not self.own[-1]["then"]:
                self.own[-1]["then"] = record.queue

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if record.pod != self._pod:
            return
        # The Job controller numbers the pods that it makes in place of a lost one.
        own = record.name == record.pod or record.name.removeprefix(f"{record.pod}.").isdecimal()
        attempt = self._latest[record.cluster, record.scheduler, record.name] = {
            "number": len(self.own) + 1 if own else record.attempt,
            "cluster": record.cluster,
            "scheduler": record.scheduler,
            "start": round(record.at, 6),
            "end": None,
            "wokenBy": self._woken_by if own else "",
            "outcome": "unfinished",
            "chose": "",
            "failedAt": "",
            "message": "",
            "then": "",
            # A system fills these three: its waits on targets, whether one had room, and its words for a failure.
            "waits": [],
            "foundRoom": False,
            "why": "",
            "rejections": [],
            "scores": {},
        }
        (self.own if own else self.candidates).append(attempt)
        if own:
            self._woken_by = ""

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if (attempt := self.latest(record)) is None:
            return
        attempt["chose"] = self._place(record, record.node)
        attempt["scores"] = {self._place(record, node): dict(scores) for node, scores in record.scores.items()}
        attempt["rejections"] = [
            {
                "plugin": rejection.plugin,
                "reason": rejection.reason,
                "count": rejection.count,
                "nodes": [self._place(record, node) for node in rejection.nodes],
            }
            for rejection in record.rejections
        ]
        if record.reason:
            _conclude(attempt, record)

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if (attempt := self.latest(record)) is not None:
            _conclude(attempt, record)

    def latest(self, record: log.SchedulerRecord) -> Attempt | None:
        """The attempt to which a record belongs, if it is about this pod."""
        return self._latest.get((record.cluster, record.scheduler, record.name)) if record.pod == self._pod else None

    def _place(self, record: log.SchedulerRecord, node: str) -> str:
        """A virtual node goes by the name of its target."""
        return self._targets.get((record.cluster, node), node)


def _conclude(attempt: Attempt, record: log.CycleEnded | log.BindingEnded) -> None:
    attempt["end"], attempt["outcome"] = round(record.at, 6), "failed" if record.reason else "bound"
    attempt["failedAt"], attempt["message"] = record.point, record.message
