"""MultiKueue's half of the analysis. As in the model, it is Kueue's and more."""

from collections.abc import Mapping
from typing import ClassVar

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.checks.check import BuiltInCheck
from towtank.systems.kueue.analysis import KueueAnalysis
from towtank.systems.multikueue.analysis.checks.admitted_no_room import AdmittedNoRoom
from towtank.systems.multikueue.analysis.checks.displaced_run import DisplacedRun
from towtank.systems.multikueue.analysis.checks.double_run import DoubleRun
from towtank.systems.multikueue.analysis.checks.hung_worker import HungWorker
from towtank.systems.multikueue.analysis.checks.needless_preemption import NeedlessPreemption
from towtank.systems.multikueue.analysis.checks.overlooked_worker import OverlookedWorker
from towtank.systems.multikueue.analysis.checks.stranded_job import StrandedJob
from towtank.systems.multikueue.analysis.dispatch import DispatchWaits
from towtank.systems.multikueue.analysis.kinds import KINDS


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


PART = MultiKueueAnalysis
