"""The systems that a cluster can have. Their kinds, records, settings and switches are gathered from these classes."""

from towtank.clusters.systems.admiralty.system import Admiralty
from towtank.clusters.systems.central.system import Central
from towtank.clusters.systems.kueue.system import Kueue
from towtank.clusters.systems.multikueue.system import MultiKueue
from towtank.clusters.systems.system import System

SYSTEMS: dict[str, type[System]] = {system.name: system for system in (Admiralty, Kueue, MultiKueue, Central)}
