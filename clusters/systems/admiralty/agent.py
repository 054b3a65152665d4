"""What the controllers of Admiralty's agent share: one client for each API group, and their start-up under its limit.

The real agent has informers of its own for each Target, and all of them list through its one core client. The model
keeps one cache of each kind instead. A restarted agent pays for every list all the same, and each controller starts
only when its own list would have come back.
"""

from collections.abc import Sequence
from functools import cached_property

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Object, Pod
from towtank.clusters.kube.process import Process
from towtank.clusters.sim.loop import ModelLoop
from towtank.clusters.systems.admiralty.proxy_pod_feed import ProxyPodFeed
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings

# The kinds of the core group that the agent lists in its own cluster.
_FOR_A_SELF_TARGET = ("Pod", "Node")
_FOR_A_TARGET = ("Pod", "ConfigMap", "Endpoints", "Service", "Secret", "Node")
_CLUSTER_WIDE = ("Pod", "Node", "Service", "ConfigMap", "Secret", "ServiceAccount")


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
