"""Tells the feedback controllers of changes to proxy pods.

Each target's controller is told of every change, and takes its own finalizer off each pod with one more. So a pod's
notifications grow with the square of the fleet, and one handler makes them for all the controllers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from towtank.clusters.kube.api.informer import Informer
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Pod


class Listener(NamedTuple):
    link: Link
    queue: Controller
    # Whether the controller has a chaperon for the pod with this key.
    has_chaperon: Callable[[str], bool]
    # Whether a pass over that pod might make a call.
    might_act: Callable[[str], bool]


class ProxyPodFeed:
    def __init__(self, pods: Informer[Pod]) -> None:
        self._listeners: list[Listener] = []
        self._by_namespace: dict[str, list[Listener]] = {}
        # The keys of proxy pods in the order of the cache: by namespace, and under "" all of them.
        self._keys: defaultdict[str, dict[str, None]] = defaultdict(dict)
        pods.on_change(self._on_pod)

    def add(self, listener: Listener) -> None:
        self._listeners.append(listener)
        self._by_namespace.clear()

    def keys_in(self, namespace: str) -> Iterable[str]:
        return self._keys[namespace]

    def _serving(self, namespace: str) -> list[Listener]:
        if namespace not in self._by_namespace:
            self._by_namespace[namespace] = [each for each in self._listeners if each.link.serves(namespace)]
        return self._by_namespace[namespace]

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            assert old is not None
            # Upstream has no handler for a removal, and acts on the update that marks the pod. If a broken watch hid
            # that update, only a resync finds what the pod left behind.
            key = old.key
            for namespace in ("", old.namespace):
                self._keys[namespace].pop(key, None)
            for _, queue, has_chaperon, _ in self._serving(old.namespace):
                if has_chaperon(key):
                    queue.leave_for_resync(key)
        elif new.original is not None:
            key = new.key
            if old is None:
                self._keys[""][key] = self._keys[new.namespace][key] = None
            for _, queue, _, might_act in self._serving(new.namespace):
                if key not in queue.dirty and (not queue.can_skip(key) or might_act(key)):
                    queue.add(key)
