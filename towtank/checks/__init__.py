"""Checks: each reads the event log, and names the pods that met one kind of failure."""

from collections.abc import Sequence

from towtank.attribution.races import Race
from towtank.checks.admitted_but_gated import AdmittedButGated
from towtank.checks.check import Check, Finding
from towtank.checks.double_bind import DoubleBind
from towtank.checks.filter_timeouts import MissingStatus, UnresponsiveTarget
from towtank.checks.lost_pod import LostPod
from towtank.checks.missed_wakeup import MissedWakeup
from towtank.checks.orphan import Orphan
from towtank.checks.overbooked import Overbooked
from towtank.checks.prebind_race import PrebindRace
from towtank.checks.reserve_loop import ReserveLoop
from towtank.checks.starvation import Starvation
from towtank.checks.users import users_checks
from towtank.results.pods import PodTable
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
