"""The systems that a cluster can have. This is the one file outside its own package that a new system adds to."""

from dataclasses import dataclass

from towtank.clusters.systems.admiralty.log import ChaperonWritten, Waited
from towtank.clusters.systems.admiralty.objects import ClusterSummary, PodChaperon
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.system import Admiralty
from towtank.clusters.systems.kueue.objects import ClusterQueue, Workload, WorkloadWritten
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.system import Kueue
from towtank.clusters.systems.system import System

SYSTEMS: dict[str, type[System]] = {system.name: system for system in (Admiralty, Kueue)}

SystemObject = PodChaperon | ClusterSummary | ClusterQueue | Workload
SystemRecord = ChaperonWritten | Waited | WorkloadWritten


@dataclass(frozen=True)
class Settings(KueueSettings, AdmiraltySettings):
    """Every number of the model."""
