"""How one scheduler is put together: its plugins, and its policies where versions differ."""

from collections.abc import Sequence
from dataclasses import dataclass

from clusters.scheduler.extender import Extender
from clusters.scheduler.plugin import Plugin
from clusters.scheduler.search import NodeSearch


@dataclass(frozen=True)
class Profile:
    plugins: Sequence[Plugin]
    search: NodeSearch
    extender: Extender
    unschedulable_timeout: float
    filter_first: Sequence[Plugin] = ()
    # When the scheduler started, which fixes the phase of the queue's 30 s flush. With None, the seed draws that.
    started: float | None = None
    # Each of these was otherwise in some release.
    records_extender: bool = True
    forgets_assumed_copy: bool = True
    requeues_despite_forget_error: bool = True
