"""Kueue admitted a workload, and its pod stayed gated: the quota was held for nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span, subject
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE

_PATIENCE = 30.0


@dataclass(slots=True)
class _Gated:
    gates: tuple[str, ...]
    admitted: log.WorkloadWritten | None = None
    # The latest gates other than Kueue's, since the admission.
    others: tuple[str, ...] = ()
    refusal: str = ""

    def note_others(self) -> None:
        self.others = tuple(gate for gate in self.gates if gate != ADMISSION_GATE) or self.others


class AdmittedButGated(BuiltInCheck):
    name = "admitted-but-gated"
    meaning = "A workload held quota while its pod stayed gated"
    cures = ("admit-after-other-gates", "rollback-failed-ungate")

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._gated: dict[tuple[str, str], _Gated] = {}

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if copy.gates:
            self._gated[copy.cluster, copy.name] = _Gated(copy.gates)

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        if not copy.gates:
            self.pending_ended(copy, at)
        elif (pod := self._gated.get((copy.cluster, copy.name))) is not None:
            pod.gates = copy.gates
            pod.note_others()

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if self._gated and (freed := self._gated.pop((copy.cluster, copy.name), None)) is not None:
            self._close(freed, at)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if (pod := self._gated.get((record.cluster, record.name))) is None:
            return
        # On a MultiKueue manager a pod is meant to stay gated, while its copy runs on the worker.
        if record.gone or not record.admitted or record.worker:
            self._close(pod, record.at)
        elif pod.admitted is None:
            pod.admitted, pod.others, pod.refusal = record, (), ""
            pod.note_others()

    def on_refused(self, record: log.Refused) -> None:
        if record.by == "kueue" and (pod := self._gated.get((record.cluster, record.name))) is not None:
            pod.refusal = record.message

    def finish(self, end: float) -> Iterable[Finding]:
        for pod in self._gated.values():
            self._close(pod, end, unfinished=True)
        return self.findings

    def _close(self, pod: _Gated, at: float, *, unfinished: bool = False) -> None:
        admitted, pod.admitted = pod.admitted, None
        if admitted is None or self.replay.faults.longest_healthy([admitted.cluster], admitted.at, at) <= _PATIENCE:
            return
        causes = []
        if pod.others:
            causes.append(f"Kueue admitted it though it had another gate ({', '.join(pod.others)})")
        if pod.refusal:
            causes.append(f"the removal of Kueue's gate was refused ({pod.refusal})")
        self.report(
            admitted.pod,
            admitted.at,
            f"{subject(admitted)} held quota of the queue {admitted.queue} in {admitted.cluster} "
            f"{span(admitted.at, at, unfinished=unfinished)} and stayed gated: "
            f"{', and '.join(causes) or 'Kueue did not get to its gate'}.",
            admitted.cluster,
            at - admitted.at,
        )
