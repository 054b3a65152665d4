"""The systems that a cluster can have. This is the one file outside its own package that a new system adds to."""

from dataclasses import dataclass

from towtank.clusters.systems.admiralty.log import ChaperonWritten, Waited
from towtank.clusters.systems.admiralty.objects import ClusterSummary, PodChaperon
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.system import Admiralty
from towtank.clusters.systems.central.system import Central
from towtank.clusters.systems.kueue.log import KueueRecord
from towtank.clusters.systems.kueue.objects import ClusterQueue, LocalQueue, Workload
from towtank.clusters.systems.kueue.system import Kueue
from towtank.clusters.systems.multikueue.log import MultiKueueRecord
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.clusters.systems.multikueue.system import MultiKueue
from towtank.clusters.systems.system import System

SYSTEMS: dict[str, type[System]] = {system.name: system for system in (Admiralty, Kueue, MultiKueue, Central)}

SystemObject = PodChaperon | ClusterSummary | ClusterQueue | LocalQueue | Workload
SystemRecord = ChaperonWritten | Waited | KueueRecord | MultiKueueRecord


@dataclass(frozen=True)
class Settings(MultiKueueSettings, AdmiraltySettings):
    """Every number of the model."""
