"""Kueue's half of the analysis."""

from collections.abc import Sequence
from typing import ClassVar

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.system import SystemAnalysis
from towtank.systems.kueue.analysis.checks import AdmittedButGated, PartialAdmission, QuotaExceeded
from towtank.systems.kueue.analysis.gated_pods import GatedPodDiagnosis
from towtank.systems.kueue.analysis.job_waits import JobWaits
from towtank.systems.kueue.analysis.migration import MIGRATIONS
from towtank.systems.kueue.analysis.not_woken import NotWoken
from towtank.systems.kueue.analysis.unusable_quota import UnusableQuota
from towtank.systems.kueue.analysis.usage import UsageReader
from towtank.systems.kueue.analysis.wordings import KINDS


class KueueAnalysis(SystemAnalysis):
    # It follows every Job until that has pods, whether or not a queue holds it.
    reads_any_fleet: ClassVar[bool] = True
    kinds = KINDS
    migrations = MIGRATIONS
    usage_readers = (UsageReader,)
    checks: ClassVar[Sequence[type[BuiltInCheck]]] = (
        AdmittedButGated,
        NotWoken,
        PartialAdmission,
        QuotaExceeded,
        UnusableQuota,
    )

    def __init__(self, attribution: Attribution, jobs: JobWaits | None = None) -> None:
        super().__init__(attribution)
        jobs = jobs or JobWaits(attribution)
        self.observers += [jobs.watch, GatedPodDiagnosis(attribution, jobs.watch), jobs]
        self._watch = jobs.watch

    def build_checks(self) -> list[BuiltInCheck]:
        fed = self.fed_checks()
        names = [check.name for check in fed]
        return [*(check.build(self.attribution) for check in self.checks if check.name not in names), *fed]

    def fed_checks(self) -> list[BuiltInCheck]:
        """These are told what the diagnosis finds."""
        not_woken = NotWoken(self.replay)
        self._watch.listeners.append(not_woken.obstacle_changed)
        return [not_woken, UnusableQuota(self.attribution, self._watch.ledger)]


PART = KueueAnalysis
