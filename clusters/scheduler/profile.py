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
    # Each of these was otherwise in some release.
    records_extender: bool = True
    forgets_assumed_copy: bool = True
    requeues_despite_forget_error: bool = True
