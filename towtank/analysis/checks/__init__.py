"""Checks: each reads the event log, and names the pods that met one kind of failure."""

from collections.abc import Sequence

from towtank.analysis.causes.races import Race
from towtank.analysis.checks.admitted_but_gated import AdmittedButGated
from towtank.analysis.checks.check import Check, Finding
from towtank.analysis.checks.double_bind import DoubleBind
from towtank.analysis.checks.filter_timeouts import MissingStatus, UnresponsiveTarget
from towtank.analysis.checks.lost_pod import LostPod
from towtank.analysis.checks.missed_wakeup import MissedWakeup
from towtank.analysis.checks.orphan import Orphan
from towtank.analysis.checks.overbooked import Overbooked
from towtank.analysis.checks.prebind_race import PrebindRace
from towtank.analysis.checks.reserve_loop import ReserveLoop
from towtank.analysis.checks.starvation import Starvation
from towtank.analysis.checks.users import users_checks
from towtank.analysis.pods import PodTable
from towtank.scenario.fleet import Plan

__all__ = ["CHECKS", "Check", "Finding", "build_checks"]

_BUILT_IN: tuple[type[Check], ...] = (
    PrebindRace,
    MissingStatus,
    UnresponsiveTarget,
    DoubleBind,
    LostPod,
    MissedWakeup,
    Starvation,
    ReserveLoop,
    AdmittedButGated,
    Orphan,
    Overbooked,
)
CHECKS = {check.name: check for check in _BUILT_IN}


def build_checks(plan: Plan, pods: PodTable, races: Sequence[Race] = ()) -> list[Check]:
    built_in = (PrebindRace(pods, races) if check is PrebindRace else check(pods) for check in _BUILT_IN)
    return [*built_in, *users_checks(plan, pods)]
