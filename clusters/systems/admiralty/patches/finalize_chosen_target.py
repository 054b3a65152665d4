"""`finalize-chosen-target`: the webhook adds no finalizer, and Reserve adds the chosen target's.

A losing chaperon needs none: its feedback controller deletes it whether or not the proxy pod is still there.
"""

from collections.abc import Sequence

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Patch, Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import CycleState, Status
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.webhook import Finalizers


class _AddFinalizer(Plugin):
    name = "finalizer"

    def __init__(self, handle: Handle, links: Sequence[Link]) -> None:
        super().__init__(handle)
        self._finalizers = {keys.virtual_node_name(link): keys.finalizer(link) for link in links}

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        if node in self._finalizers:
            try:
                await self.handle.client.patch(
                    Pod, pod.namespace, pod.name, Patch(finalizers=(self._finalizers[node],))
                )
            except ApiError as error:
                return Status.error(str(error))
        return None


class FinalizeChosenTarget(Finalizers):
    def at_creation(self, pod: Pod, links: Sequence[Link]) -> tuple[str, ...]:
        return ()

    def plugins(self, handle: Handle, links: Sequence[Link]) -> list[Plugin]:
        return [_AddFinalizer(handle, links)]
