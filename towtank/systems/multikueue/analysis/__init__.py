"""MultiKueue's half of the analysis. As in the model, it is Kueue's and more."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.checks.check import BuiltInCheck
from towtank.systems.kueue.analysis import KueueAnalysis
from towtank.systems.kueue.analysis.unusable_quota import UnusableQuota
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
    kinds = KueueAnalysis.kinds | KINDS
    checks: ClassVar[Sequence[type[BuiltInCheck]]] = (
        *KueueAnalysis.checks,
        UnusableQuota,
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

    def build_checks(self) -> list[BuiltInCheck]:
        waits = self._waits
        fed: list[BuiltInCheck] = [
            UnusableQuota(self.attribution, waits.watch.ledger),
            HungWorker(self.replay, waits.stalls),
            OverlookedWorker(self.replay, waits.overlooks),
        ]
        names = [check.name for check in fed]
        return [*(check.build(self.attribution) for check in self.checks if check.name not in names), *fed]


PART = MultiKueueAnalysis
