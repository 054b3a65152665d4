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
from towtank.systems.kueue.analysis.usage import UsageReader
from towtank.systems.kueue.analysis.wordings import KINDS


class KueueAnalysis(SystemAnalysis):
    kinds = KINDS
    migrations = MIGRATIONS
    usage_readers = (UsageReader,)
    checks: ClassVar[Sequence[type[BuiltInCheck]]] = (AdmittedButGated, PartialAdmission, QuotaExceeded)

    def __init__(self, attribution: Attribution, jobs: JobWaits | None = None) -> None:
        super().__init__(attribution)
        jobs = jobs or JobWaits(attribution)
        self.observers += [jobs.watch, GatedPodDiagnosis(attribution, jobs.watch), jobs]


PART = KueueAnalysis
