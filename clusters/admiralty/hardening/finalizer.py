"""`finalize-chosen-target`: the webhook adds no finalizer, and Reserve adds the chosen target's.

A losing chaperon needs none: its feedback controller deletes it whether or not the proxy pod is still there.
"""

from collections.abc import Sequence

from clusters.api.errors import ApiError
from clusters.objects import Patch, Pod
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import CycleState, Plugin, Status
from clusters.topology import Link


class ChosenTargetFinalizer(Plugin):
    name = "finalizer"

    def __init__(self, handle: Handle, links: Sequence[Link]) -> None:
        super().__init__(handle)
        self._finalizers = {link.virtual_node: link.finalizer for link in links}

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        if node in self._finalizers:
            try:
                await self.handle.client.patch(
                    Pod, pod.namespace, pod.name, Patch(finalizers=(self._finalizers[node],))
                )
            except ApiError as error:
                return Status.error(str(error))
        return None
