"""MultiKueue's half of the analysis. As in the model, it is Kueue's and more."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.checks.check import BuiltInCheck
from towtank.systems.kueue.analysis import KueueAnalysis
from towtank.systems.multikueue.analysis.dispatch import KINDS, DispatchWaits
from towtank.systems.multikueue.analysis.needless_waits import (
    AdmittedNoRoom,
    HungWorker,
    OverlookedWorker,
    StrandedJob,
    UnseenFinish,
)
from towtank.systems.multikueue.analysis.wasted_runs import DisplacedRun, DoubleRun, NeedlessPreemption


class MultiKueueAnalysis(KueueAnalysis):
    reads_any_fleet = False
    kinds = KueueAnalysis.kinds | KINDS
    checks: ClassVar[Sequence[type[BuiltInCheck]]] = (
        *KueueAnalysis.checks,
        DoubleRun,
        DisplacedRun,
        NeedlessPreemption,
        AdmittedNoRoom,
        StrandedJob,
        UnseenFinish,
        HungWorker,
        OverlookedWorker,
    )
    observation_words: ClassVar[Mapping[str, str]] = {"chosen": "chosen by the manager"}

    def __init__(self, attribution: Attribution) -> None:
        self._waits = DispatchWaits(attribution)
        super().__init__(attribution, self._waits)

    def fed_checks(self) -> list[BuiltInCheck]:
        waits = self._waits
        return [
            *super().fed_checks(),
            HungWorker(self.replay, waits.stalls),
            OverlookedWorker(self.replay, waits.overlooks),
        ]


PART = MultiKueueAnalysis
