"""Filter held the one scheduling cycle for a target that gave no answer. There is one finding a pod and target."""

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.replay import Replay
from towtank.analysis.system import Stall
from towtank.clusters.fleet import log


class _FilterTimeout(BuiltInCheck):
    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._waits: dict[tuple[str, str], list[log.Waited]] = {}

    @staticmethod
    def matches(wait: log.Waited) -> bool:
        raise NotImplementedError

    def cause(self, wait: log.Waited) -> str:
        raise NotImplementedError

    def on_waited(self, record: log.Waited) -> None:
        if record.point == "Filter" and not record.background and self.matches(record):
            self._waits.setdefault((record.pod, record.target), []).append(record)

    def run_ended(self, end: float) -> None:
        for (pod, target), waits in self._waits.items():
            lost = sum(wait.at - wait.since for wait in waits)
            times = f" in {len(waits)} attempts" if len(waits) > 1 else ""
            if (row := self.pods.rows.get(pod)) is not None and (deleted := row.deleted) is not None:
                # Those seconds are no part of the pod's own wait, and so of none of its causes.
                late = sum(max(0.0, wait.at - max(wait.since, deleted)) for wait in waits)
                times += f" ({late:.1f} s of that after its deletion)" if late else ""
            detail = f"{pod} held the scheduler for {lost:.1f} s{times}, waiting on {target}: {self.cause(waits[0])}."
            self.report(pod, waits[0].at, detail, target, lost)


class MissingStatus(_FilterTimeout):
    name = "missing-status"
    meaning = "Filter waited out its timeout on a chaperon with no conditions"
    advice = "give the target what the pod needs"
    cures = ("chaperon-failure-status",)

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._refusals: dict[tuple[str, str], str] = {}
        # Where Filter made a chaperon for a pod that had been deleted, and when that pod was.
        self._offered_after_deletion: dict[tuple[str, str], float] = {}

    def offered(self, pod: str, cluster: str, name: str, at: float) -> None:
        if (row := self.pods.rows.get(pod)) and row.deleted is not None:
            self._offered_after_deletion[pod, cluster] = row.deleted

    def on_refused(self, record: log.Refused) -> None:
        if record.verb == "create" and record.kind == "Pod" and record.name != record.pod:
            self._refusals[record.pod, record.cluster] = record.message.rpartition("is forbidden: ")[2]

    @staticmethod
    def matches(wait: log.Waited) -> bool:
        return wait.outcome == "timeout" and wait.chaperon != "" and wait.reason == ""

    def cause(self, wait: log.Waited) -> str:
        if (refusal := self._refusals.get((wait.pod, wait.target))) is not None:
            return f"the target could not create the pod, and left its chaperon without a status ({refusal})"
        if (deleted := self._offered_after_deletion.get((wait.pod, wait.target), wait.at)) < wait.at:
            return (
                f"the pod was deleted at {deleted:.1f} s, during its own cycle, so feedback deleted each chaperon "
                "that Filter made before it had a status"
            )
        return "its chaperon got no status, because the target's controller or candidate scheduler did not get to it"


class UnresponsiveTarget(_FilterTimeout):
    name = "unresponsive-target"
    meaning = "Filter waited out its timeout on a target that did not answer"
    advice = "remove that Target until it answers again"
    cures = ("impatient-filter",)

    @staticmethod
    def matches(wait: log.Waited) -> bool:
        return wait.outcome == "no-answer"

    def cause(self, wait: log.Waited) -> str:
        return f"its API server did not answer ({wait.message})"


class Stalls:
    """When the proxy scheduler's one cycle stood still, because Filter waited out its timeout on a target."""

    def __init__(self, stalls: list[Stall]) -> None:
        self._stalls = stalls
        # By source and cause.
        self._last_end: dict[tuple[str, str], float] = {}

    def on_waited(self, record: log.Waited) -> None:
        if record.point != "Filter" or record.background:
            return
        for check in (MissingStatus, UnresponsiveTarget):
            # Filter waits for many targets at once, and each second counts only once.
            start = max(record.since, self._last_end.get((record.cluster, check.name), 0.0))
            if check.matches(record) and record.at > start:
                self._last_end[record.cluster, check.name] = record.at
                self._stalls.append(Stall(round(start, 3), round(record.at, 3), check.name, record.pod, record.target))
