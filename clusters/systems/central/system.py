"""Installs the central scheduler in a source."""

from functools import partial

from towtank.clusters.systems.central.keys import SCHEDULER
from towtank.clusters.systems.central.scheduler import CentralScheduler
from towtank.clusters.systems.system import Start, System


class Central(System):
    name = "central"
    read_links = (SCHEDULER,)

    def components(self) -> dict[str, Start]:
        return {SCHEDULER: partial(CentralScheduler, cluster=self.cluster)}
