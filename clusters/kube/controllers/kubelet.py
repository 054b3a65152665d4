"""All of a cluster's kubelets in one: it starts the pods bound to real nodes, and finishes them.

It admits every pod, so an overbooked node shows as one. It also deletes the pods of a node that has left.
"""

from contextlib import suppress

from towtank.clusters.kube.api.errors import ApiError, NotFound
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.objects import Condition, Node, Patch, Pod
from towtank.clusters.kube.process import Process

_RETRY = 1.0


class Kubelet:
    def __init__(self, process: Process) -> None:
        self._process, self._client = process, process.client()
        self._nodes, self._pods = process.informer(Node), process.informer(Pod, Selector(bound=True))
        process.spawn(self._start())

    async def _start(self) -> None:
        await self._nodes.synced()
        self._pods.on_change(self._on_pod)
        self._nodes.on_change(self._on_node)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            return
        if not new.status.finished and (old is None or old.status.phase != new.status.phase):
            self._process.spawn(self._advance(new))
        # A scheduler whose bind lost its reply writes a failure to a pod that is bound. The kubelet corrects it.
        if new.status.reason and (node := self._nodes.get("", new.node)) is not None and not node.virtual:
            self._process.spawn(self._report(new, Patch(scheduled=Condition(True))))

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old is not None and new is None:
            for pod in self._pods.objects.values():
                if pod.node == old.name:
                    self._process.spawn(self._evict(pod))

    async def _advance(self, pod: Pod) -> None:
        """Take the pod to its next phase."""
        clock, node = self._process.clock, self._nodes.get("", pod.node)
        if node is None and (node := await self._confirm_node(pod)) is None:
            return
        if node.virtual:
            return
        if pod.status.started is None:
            if start_time := self._process.settings.pod_start_time + pod.spec.starts_in:
                await clock.sleep(start_time)
            await self._report(pod, Patch(phase="Running", started=clock.now))
        elif pod.spec.run_for is not None:
            await clock.sleep_until(pod.status.started + pod.spec.run_for)
            await self._report(pod, Patch(phase="Succeeded"))

    async def _confirm_node(self, pod: Pod) -> Node | None:
        """The cache may only be behind. If the node is really gone, so is the pod."""
        while True:
            with suppress(ApiError):
                if (node := await self._client.get(Node, "", pod.node)) is None:
                    await self._evict(pod)
                return node
            await self._process.clock.sleep(_RETRY)

    async def _report(self, pod: Pod, patch: Patch) -> None:
        while self._still_there(pod):
            with suppress(ApiError):
                await self._client.patch(Pod, pod.namespace, pod.name, patch, ordinal=pod.version)
                return
            await self._process.clock.sleep(_RETRY)

    async def _evict(self, pod: Pod) -> None:
        while self._still_there(pod):
            with suppress(ApiError):
                with suppress(NotFound):
                    await self._client.delete(pod)
                return
            await self._process.clock.sleep(_RETRY)

    def _still_there(self, pod: Pod) -> bool:
        latest = self._pods.get(pod.namespace, pod.name)
        return latest is not None and latest.uid == pod.uid
