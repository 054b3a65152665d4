"""The garbage collector: it deletes a pod whose owner is gone."""

from contextlib import suppress

from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.objects import Object, Pod
from towtank.clusters.kube.process import Process

# kube-controller-manager gives the collector twice its usual 20 calls a second.
_QPS, _BURST = 40.0, 60


class GarbageCollector:
    """Part of the control plane, so it learns of orphans from the store. It deletes them like any client."""

    def __init__(self, process: Process, store: Store) -> None:
        self._pods, self._client = store.tables["Pod"], process.client(_QPS, _BURST)
        self._queue = Controller(process, self._collect)
        # By the UID of each owner that exists, the keys of its pods.
        self._owned: dict[str, dict[str, None]] = {}
        for table in store.tables.values():
            if table.kind.owns_pods:
                self._owned |= {owner.uid: {} for owner in table.objects.values()}
                table.listeners.append(self._on_owner)
        self._pods.listeners.append(self._on_pod)

    def _on_owner(self, by: str, verb: str, old: Object | None, new: Object | None) -> None:
        if old is None and new is not None:
            self._owned[new.uid] = {}
        elif old is not None and new is None:
            for key in self._owned.pop(old.uid):
                self._queue.add(key)

    def _on_pod(self, by: str, verb: str, old: Pod | None, new: Pod | None) -> None:
        if old is None and new is not None and new.owner:
            if new.owner in self._owned:
                self._owned[new.owner][new.key] = None
            else:
                self._queue.add(new.key)

    async def _collect(self, key: str) -> None:
        pod = self._pods.objects.get(key)
        if pod is not None and pod.owner and pod.owner not in self._owned:
            with suppress(NotFound):
                await self._client.delete(pod)
