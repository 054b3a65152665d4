"""MultiKueue's half of the analysis. As in the model, it is Kueue's and more."""

from collections.abc import Mapping
from typing import ClassVar

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.systems.kueue.system import KueueAnalysis
from towtank.analysis.systems.multikueue.checks.admitted_no_room import AdmittedNoRoom
from towtank.analysis.systems.multikueue.checks.displaced_run import DisplacedRun
from towtank.analysis.systems.multikueue.checks.double_run import DoubleRun
from towtank.analysis.systems.multikueue.checks.hung_worker import HungWorker
from towtank.analysis.systems.multikueue.checks.needless_preemption import NeedlessPreemption
from towtank.analysis.systems.multikueue.checks.overlooked_worker import OverlookedWorker
from towtank.analysis.systems.multikueue.checks.stranded_job import StrandedJob
from towtank.analysis.systems.multikueue.dispatch import DispatchWaits
from towtank.analysis.systems.multikueue.kinds import KINDS


class MultiKueueAnalysis(KueueAnalysis):
    kinds = KueueAnalysis.kinds | KINDS
    checks = (
        *KueueAnalysis.checks,
        DoubleRun,
        DisplacedRun,
        NeedlessPreemption,
        AdmittedNoRoom,
        StrandedJob,
        HungWorker,
        OverlookedWorker,
    )
    observation_words: ClassVar[Mapping[str, str]] = {"chosen": "chosen by the manager"}

    def __init__(self, attribution: Attribution) -> None:
        self._waits = DispatchWaits(attribution)
        super().__init__(attribution, self._waits)

    def build_checks(self) -> list[BuiltInCheck]:
        others = (check(self.replay) for check in self.checks if check not in (HungWorker, OverlookedWorker))
        waits = self._waits
        return [*others, HungWorker(self.replay, waits.stalls), OverlookedWorker(self.replay, waits.overlooks)]
