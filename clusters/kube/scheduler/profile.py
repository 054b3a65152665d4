"""What sets one scheduler apart from the default one."""

from collections.abc import Sequence
from dataclasses import dataclass

from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.search import NodeSearch


@dataclass(frozen=True)
class Profile:
    # They run after the default plugins.
    plugins: Sequence[Plugin]
    search: NodeSearch
    unschedulable_timeout: float
    # These are among `plugins`, and move to the front for Filter alone.
    filter_first: Sequence[Plugin] = ()
    # When the scheduler started, which fixes the phase of the queue's 30 s flush. With None, the seed draws that.
    started: float | None = None
