"""Binds the pod through the API server."""

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import CycleState, Status


class DefaultBinder(Plugin):
    async def bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        try:
            await self.handle.client.bind(pod, node)
        except ApiError as error:
            return Status.error(str(error))
        return None
