"""Names the cause while Kueue keeps a lone pod gated, from the obstacle of its Workload."""

from collections import defaultdict

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import Distance
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE, POD_GROUP_NAME, PREFIX
from towtank.systems.kueue.analysis.lines import TrackedWorkload
from towtank.systems.kueue.analysis.watch import QueueWatch

# A Workload that is admitted this soon waited only for Kueue's own calls.
_PROMPT = 1.0


class GatedPodDiagnosis(LifeObserver):
    def __init__(self, attribution: Attribution, watch: QueueWatch) -> None:
        self._replay, self._obstacles, self._lines = attribution.replay, attribution.obstacles, watch.lines
        # By cluster and name, each Workload's pods that have a gate have these names.
        self._gated: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._replay.events.add(self)
        watch.listeners.append(self._obstacle_changed)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if ADMISSION_GATE in copy.gates and copy.pod not in self._replay.job_of:
            self._gated[self._workload_of(copy)][copy.name] = None
            self.gates_changed(copy, at)

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if self._gated and (names := self._gated.get(key := self._workload_of(copy))) is not None:
            names.pop(copy.name, None)
            if not names:
                del self._gated[key]

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        if not copy.gates:
            self.pending_ended(copy, at)
        elif ADMISSION_GATE in copy.gates:
            cluster, name = self._workload_of(copy)
            if (workload := self._lines[cluster].workloads.get(name)) is not None and workload.obstacle is not None:
                self._explain(copy, workload, at)

    def _obstacle_changed(self, workload: TrackedWorkload, at: float) -> None:
        cluster = workload.written.cluster
        for name in self._gated.get((cluster, workload.written.name), ()):
            if (copy := self._replay.copies.get((cluster, name))) is not None and ADMISSION_GATE in copy.gates:
                self._explain(copy, workload, at)

    def _explain(self, copy: PodCopy, workload: TrackedWorkload, at: float) -> None:
        obstacle = workload.obstacle
        # With another gate and no word from Kueue, that gate is what the pod waits for.
        has_other_gate = not all(gate.startswith(PREFIX) for gate in copy.gates)
        if obstacle is None or (has_other_gate and not workload.written.reasons):
            obstacle = self._obstacles.of_gates(copy)
        else:
            is_final = obstacle.distance >= Distance.TOO_SMALL
            distance = obstacle.distance if is_final else self._obstacles.distance_of(copy)
            obstacle = obstacle._replace(distance=distance)
        self._obstacles.set(copy.pod, copy.cluster, at, obstacle, _PROMPT)

    def _workload_of(self, copy: PodCopy) -> tuple[str, str]:
        """The pods of a StatefulSet are submitted one by one, and share the Workload of their group."""
        template = None if copy.pod in self._replay.job_of else self._replay.templates.get(copy.pod)
        return copy.cluster, template.labels.get(POD_GROUP_NAME, copy.name) if template else copy.name
