"""Kueue's half of the analysis."""

from collections.abc import Sequence
from typing import ClassVar

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.system import SystemAnalysis
from towtank.systems.kueue.analysis import quota, reasons
from towtank.systems.kueue.analysis.admitted_but_gated import AdmittedButGated
from towtank.systems.kueue.analysis.invariants import PartialAdmission, QuotaExceeded
from towtank.systems.kueue.analysis.job_waits import JobWaits


class KueueAnalysis(SystemAnalysis):
    kinds = quota.KINDS | reasons.KINDS
    checks: ClassVar[Sequence[type[BuiltInCheck]]] = (AdmittedButGated, PartialAdmission, QuotaExceeded)

    def __init__(self, attribution: Attribution, jobs: JobWaits | None = None) -> None:
        super().__init__(attribution)
        jobs = jobs or JobWaits(attribution)
        self.observers += [quota.QuotaDiagnosis(attribution), jobs.ledger, jobs]


PART = KueueAnalysis
