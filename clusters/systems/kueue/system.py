"""Puts Kueue together in one cluster."""

from collections.abc import Sequence

from towtank.clusters.kube.api.admission import Step
from towtank.clusters.kube.picks import Switch
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.admission import Admission, AdmitAfterOtherGates
from towtank.clusters.systems.kueue.objects import Workload, workload_written
from towtank.clusters.systems.kueue.pods import PodController, RollBackFailedUngate
from towtank.clusters.systems.kueue.webhook import gate_queued_pod
from towtank.clusters.systems.system import Start, System

_QPS, _BURST = 50.0, 100
_REPORT = "https://github.com/kubernetes-sigs/kueue/issues/7433"


class Kueue(System):
    name = "kueue"
    describers = {Workload: workload_written}
    switches = (
        Switch(
            "admit-after-other-gates",
            "patch",
            "Kueue admits a pod only when no other gate is left",
            _REPORT,
            {Admission: AdmitAfterOtherGates},
        ),
        Switch(
            "rollback-failed-ungate",
            "patch",
            "Kueue gives quota back when it cannot ungate the pod",
            _REPORT,
            {PodController: RollBackFailedUngate},
        ),
    )

    def components(self) -> dict[str, Start]:
        return {"kueue": self._start}

    def webhooks(self) -> Sequence[Step]:
        return [gate_queued_pod]

    def _start(self, process: Process) -> None:
        client = process.client(_QPS, _BURST)
        process.picks.build(Admission, process, client)
        process.picks.build(PodController, process, client)
