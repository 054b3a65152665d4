"""Keeps each submitted pod and its copy in step: status goes back to the source, and deletions go both ways."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import AlreadyExists, NotFound
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.objects import INSTANCE, STANDS_FOR, Condition, Patch, Pod, PodTemplate, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.central.keys import ORIGIN, PARENT_UID, SCHEDULER

_WORKERS = 64


def is_submitted(pod: Pod) -> bool:
    return pod.spec.scheduler_name == SCHEDULER and ORIGIN not in pod.labels


class CopyController:
    """Its keys are the UIDs of submitted pods."""

    def __init__(self, process: Process) -> None:
        self._process, self._client, pods = process, process.client(), process.informer(Pod)
        self._queue = Controller(process, self._reconcile, [pods], workers=_WORKERS)
        self._clients: dict[str, Client] = {}
        self._submitted: dict[str, Pod] = {}
        # Each submitted pod's copies are listed by target.
        self._copies: dict[str, dict[str, Pod]] = {}
        self._lost: set[str] = set()
        # The target in which a copy without a node is wanted.
        self._wanted: dict[str, str] = {}
        pods.on_change(self._on_submitted)

    def follow(self, view: Process) -> None:
        self._clients[view.cluster] = view.client()
        view.informer(Pod, self.ours).on_change(partial(self._on_copy, view.cluster))

    @property
    def ours(self) -> Selector:
        return Selector(ORIGIN, self._process.cluster)

    def bound_in(self, pod: Pod) -> str:
        return next((target for target, copy in self._copies.get(pod.uid, {}).items() if copy.node), "")

    def want(self, pod: Pod, target: str) -> None:
        self._wanted[pod.uid] = target
        self._queue.add(pod.uid)

    async def create(self, pod: Pod, target: str) -> Pod:
        """Returns enough of the copy to name it in a call. It has no node yet."""
        labels = {**pod.labels, ORIGIN: self._process.cluster, PARENT_UID: pod.uid}
        annotations = {STANDS_FOR: submitted_name(pod), INSTANCE: ""}
        name = f"{pod.name}-{self._process.chance.suffix(target)}"
        copy = PodTemplate(pod.namespace, pod.spec, labels, annotations).named(name)
        with suppress(AlreadyExists):
            await self._clients[target].create(copy)
        return copy

    def _on_submitted(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) is None or not is_submitted(pod):
            return
        if new is None or new.deleting:
            self._submitted.pop(pod.uid, None)
        else:
            self._submitted[pod.uid] = new
        self._queue.add(pod.uid)

    def _on_copy(self, target: str, old: Pod | None, new: Pod | None) -> None:
        copy = new or old
        assert copy is not None
        uid = copy.labels[PARENT_UID]
        if new is not None:
            self._copies.setdefault(uid, {})[target] = new
        else:
            self._copies.get(uid, {}).pop(target, None)
            if copy.node and not copy.status.finished:
                self._lost.add(uid)
        self._queue.add(uid)

    async def _reconcile(self, uid: str) -> None:
        pod, copies = self._submitted.get(uid), dict(self._copies.get(uid, {}))
        bound = next((copy for copy in copies.values() if copy.node), None)
        with suppress(NotFound):
            if pod is not None and uid in self._lost:
                await self._client.delete(pod)
            elif pod is not None and bound is not None and replace(bound.status, nominated_node="") != pod.status:
                status = Patch(scheduled=Condition(True), phase=bound.status.phase, started=bound.status.started)
                await self._client.patch(Pod, pod.namespace, pod.name, status)
        for target, copy in copies.items():
            if not copy.deleting and (pod is None or not (copy.node or self._wanted.get(uid) == target)):
                with suppress(NotFound):
                    await self._clients[target].delete(copy)
        if pod is None and not copies:
            self._copies.pop(uid, None)
            self._wanted.pop(uid, None)
            self._lost.discard(uid)
