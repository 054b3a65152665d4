"""Binds the pod through the API server."""

from clusters.api.errors import ApiError
from clusters.objects import Pod
from clusters.scheduler.plugin import CycleState, Plugin, Status


class DefaultBinder(Plugin):
    async def bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        try:
            await self.handle.client.bind(pod, node)
        except ApiError as error:
            return Status.error(str(error))
        return None
