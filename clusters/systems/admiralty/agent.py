"""What the controllers of Admiralty's agent share: one client for each API group, and their start-up under its limit.

The real agent has informers of its own for each Target, and all of them list through its one core client. The model
keeps one cache of each kind instead. A restarted agent pays for every list all the same, and each controller starts
only when its own list would have come back.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.informer import Informer
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import PROXY, Object, Pod
from towtank.clusters.kube.process import Process
from towtank.clusters.sim.loop import ModelLoop
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings

# The kinds of the core group that the agent lists in its own cluster.
_FOR_A_SELF_TARGET = ("Pod", "Node")
_FOR_A_TARGET = ("Pod", "ConfigMap", "Endpoints", "Service", "Secret", "Node")
_CLUSTER_WIDE = ("Pod", "Node", "Service", "ConfigMap", "Secret", "ServiceAccount")


class Listener(NamedTuple):
    link: Link
    queue: Controller
    # Whether the controller has a chaperon for the pod with this key.
    has_chaperon: Callable[[str], bool]
    # Whether a pass over that pod might make a call.
    might_act: Callable[[str], bool]


class ProxyPodFeed:
    """Tells the feedback controllers of changes to proxy pods.

    Each target's controller is told of every change, and takes its own finalizer off each pod with one more. So a pod's
    notifications grow with the square of the fleet, and one handler makes them for all the controllers.
    """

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
        elif PROXY in new.annotations:
            key = new.key
            if old is None:
                self._keys[""][key] = self._keys[new.namespace][key] = None
            for _, queue, _, might_act in self._serving(new.namespace):
                if key not in queue.dirty and (not queue.can_skip(key) or might_act(key)):
                    queue.add(key)


def start_up_lists(links: Sequence[Link]) -> list[tuple[str, Link | None]]:
    """Each list that a starting agent makes, in order: its kind, and the Target that it is for."""
    lists: list[tuple[str, Link | None]] = [
        (kind, link) for link in links for kind in (_FOR_A_SELF_TARGET if link.is_self else _FOR_A_TARGET)
    ]
    return lists + [(kind, None) for kind in _CLUSTER_WIDE]


class FirstList:
    """A controller waits for it as for an informer."""

    def __init__(self, clock: ModelLoop, due: float | None) -> None:
        self._clock, self._due = clock, due

    async def synced(self) -> None:
        if self._due is not None:
            await self._clock.sleep_until(self._due)


class Agent:
    def __init__(self, process: Process, links: Sequence[Link]) -> None:
        self.process, self.links = process, links
        self.settings = AdmiraltySettings.of(process.settings)
        self._limit = (self.settings.controller_qps, self.settings.controller_burst)
        self.core, self.custom = process.client(*self._limit), process.client(*self._limit)
        # The agent that runs at time zero has made its lists before that.
        lists = start_up_lists(links) if process.restarted else []
        self._listed_at = {each: self.core.spend_token() for each in lists}

    @cached_property
    def proxy_pod_feed(self) -> ProxyPodFeed:
        return ProxyPodFeed(self.process.informer(Pod))

    def first_list(self, kind: type[Object], link: Link | None = None) -> FirstList:
        """The first list of the informer that the real agent keeps for this Target, or for the whole cluster."""
        return FirstList(self.process.clock, self._listed_at.get((kind.__name__, link)))

    def client_to(self, link: Link) -> Client:
        """A client for the chaperons in a target. A self Target gets none of its own."""
        return self.custom if link.is_self else self.process.client(*self._limit, link=link)
