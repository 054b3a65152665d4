"""Checks: each reads the event log, and names the pods that met one kind of failure. A system brings more."""

from towtank.analysis.checks.check import BuiltInCheck, Check, Finding
from towtank.analysis.checks.lost_pod import LostPod
from towtank.analysis.checks.missed_wakeup import MissedWakeup
from towtank.analysis.checks.overbooked import Overbooked
from towtank.analysis.checks.reserve_loop import ReserveLoop
from towtank.analysis.checks.undone import NeverFinishes, RepeatedEvictions

__all__ = ["SHARED_CHECKS", "Check", "Finding"]

SHARED_CHECKS: tuple[type[BuiltInCheck], ...] = (
    LostPod,
    MissedWakeup,
    ReserveLoop,
    Overbooked,
    RepeatedEvictions,
    NeverFinishes,
)
