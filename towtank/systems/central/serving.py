"""The central scheduler in a served fleet."""

from towtank.clusters.systems.central.keys import GANG_SIZE
from towtank.kubeapi.resource import SystemServing


class CentralServing(SystemServing):
    @staticmethod
    def is_inert(annotation: str, value: str, system: str, *, in_job: bool) -> bool:
        return (annotation, value) == (GANG_SIZE, "1")


PART = CentralServing
