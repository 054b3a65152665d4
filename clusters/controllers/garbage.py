"""The garbage collector: it deletes a pod whose chaperon is gone."""

from contextlib import suppress

from clusters.api.errors import NotFound
from clusters.api.store import Store
from clusters.api.workqueue import Controller
from clusters.objects import Pod, PodChaperon
from clusters.process import Process

# kube-controller-manager gives the collector twice its usual 20 calls a second.
_QPS, _BURST = 40.0, 60


class GarbageCollector:
    """Part of the control plane, so it learns of orphans from the store. It deletes them like any client."""

    def __init__(self, process: Process, store: Store) -> None:
        self._store, self._client = store, process.client(_QPS, _BURST)
        self._queue = Controller(process, self._collect)
        store.tables["PodChaperon"].listeners.append(self._on_chaperon)
        store.tables["Pod"].listeners.append(self._on_pod)

    def _on_chaperon(self, by: str, verb: str, old: PodChaperon | None, new: PodChaperon | None) -> None:
        # A pod has the name of its chaperon.
        if new is None and old is not None:
            self._queue.add(old.key)

    def _on_pod(self, by: str, verb: str, old: Pod | None, new: Pod | None) -> None:
        if old is None and new is not None and self._is_orphan(new):
            self._queue.add(new.key)

    def _is_orphan(self, pod: Pod) -> bool:
        owner = self._store.get(PodChaperon, pod.namespace, pod.name)
        return pod.owner != "" and (owner is None or owner.uid != pod.owner)

    async def _collect(self, key: str) -> None:
        pod = self._store.tables["Pod"].objects.get(key)
        if pod is not None and self._is_orphan(pod):
            with suppress(NotFound):
                await self._client.delete(pod)
