"""The clusters that are not real: on the ray engine, behind the Kubernetes API."""

from towtank.actors.engine import RayEngine
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.link import Link
from towtank.kubeapi.api import Access, KubeApi


class EmulatedClusters:
    def __init__(self, fleet: FleetSpec, others: tuple[str, ...], shards: int | None) -> None:
        self._api = KubeApi()
        self.engine = RayEngine(fleet, 1.0, shards=shards, guest=self._api.guest, real=others, held=True)

    def access(self, link: Link) -> Access:
        return self._api.access(self.engine, link.target, source=link.source)

    def release(self) -> float:
        self.engine.release()
        return self.engine.epoch
