"""All that a component is handed: a clock, a random source, API clients, and the log.

A restart makes a new process, so a component keeps nothing across one but what it wrote to an API server.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from towtank.clusters.kube import log
from towtank.clusters.kube.api.client import Client, TokenBucket
from towtank.clusters.kube.api.endpoint import Endpoint
from towtank.clusters.kube.api.idle_polls import IdlePolls
from towtank.clusters.kube.api.informer import Informer
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.api.network import Mailbox, Network
from towtank.clusters.kube.link import LOOPBACK_LATENCY, Link
from towtank.clusters.kube.objects import Object
from towtank.clusters.kube.picks import Picks
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.log import Sink
from towtank.clusters.sim.loop import ModelLoop
from towtank.clusters.sim.scope import Scope

T = TypeVar("T", bound=Object)


@dataclass
class Machine:
    """What the processes of one host share."""

    clock: ModelLoop
    network: Network
    seed: int
    settings: KubeSettings
    log: Sink
    # Only the clusters that have settings of their own are listed.
    cluster_settings: Mapping[str, KubeSettings] = field(default_factory=dict)
    # By cluster, the API servers that run on this host.
    endpoints: dict[str, Endpoint] = field(default_factory=dict)
    _mailboxes: dict[str, Mailbox] = field(default_factory=dict)

    def settings_of(self, cluster: str) -> KubeSettings:
        return self.cluster_settings.get(cluster, self.settings)

    def mailbox(self, address: str) -> Mailbox:
        if address not in self._mailboxes:
            self._mailboxes[address] = Mailbox(address)
            self.network.listen(address, self._mailboxes[address].receive)
        return self._mailboxes[address]


class Process(Scope):
    def __init__(self, machine: Machine, cluster: str, component: str, incarnation: int = 0) -> None:
        address = f"{cluster}/{component}"
        super().__init__(address, machine.clock, KeyedRandom(machine.seed, address, incarnation))
        self.cluster, self.component = cluster, component
        self.settings, self.log = machine.settings_of(cluster), machine.log
        # Whoever starts the component fills this in first.
        self.picks = Picks()
        self.restarted = incarnation > 0
        self._machine, self._incarnation = machine, incarnation
        self._mailbox = machine.mailbox(address)
        self._clients: list[Client] = []
        self._idle_polls: list[IdlePolls] = []
        self._informers: dict[tuple[Any, ...], Informer[Any]] = {}
        self._children: list[Process] = []

    def client(
        self, qps: float = math.inf, burst: int = 1, *, link: Link | None = None, ordered: bool = False
    ) -> Client:
        """A new client with a rate limit of its own, to this process's cluster or to the target of `link`."""
        cluster = link.target if link else self.cluster
        client = Client(
            cluster,
            self._mailbox,
            self._machine.network.route(cluster, self._mailbox.address),
            self.clock,
            self.chance.about("calls", cluster),
            # How long a call takes is a matter of the server that it goes to.
            self._machine.settings_of(cluster),
            latency=link.latency if link else LOOPBACK_LATENCY,
            bucket=TokenBucket(qps, burst),
            ordered=ordered,
        )
        self._clients.append(client)
        return client

    def idle_polls(self, client: Client, interval: float) -> IdlePolls | None:
        """What skips the client's idle polls, or None if they must all be made.

        Without jitter many messages are due at the same instant, and their order depends on when each was sent.
        """
        endpoint = self._machine.endpoints.get(client.cluster)
        if endpoint is None or not self.settings.skip_idle or not self._machine.settings_of(client.cluster).jitter:
            return None
        self._idle_polls.append(IdlePolls(client, endpoint, self.clock, interval))
        return self._idle_polls[-1]

    def informer(self, kind: type[T], selector: Selector | None = None, *, link: Link | None = None) -> Informer[T]:
        """The process's one cache of these objects. Through a link, it sees only the link's namespace."""
        key = (kind, selector, link)
        if key not in self._informers:
            namespace = link.namespace if link and kind.namespaced else ""
            self._informers[key] = Informer(self, self.client(link=link), kind, namespace, selector)
        return self._informers[key]

    def child(self, name: str) -> "Process":
        """A part of this process with connections and caches of its own, which faults can single out."""
        child = Process(self._machine, self.cluster, f"{self.component}/{name}", self._incarnation)
        self._children.append(child)
        return child

    def view_of(self, cluster: str) -> "Process":
        """This process as if it ran in another cluster: its calls and caches are that cluster's, at no distance."""
        view = Process(self._machine, self.cluster, self.component, self._incarnation)
        view.cluster, view.settings, view.picks = cluster, self._machine.settings_of(cluster), self.picks
        self._children.append(view)
        return view

    def is_calling(self, awaited: object) -> bool:
        """Whether `awaited` is the reply to one of this process's API calls."""
        return any(future is awaited for future, _ in reversed(self._mailbox.calls.values()))

    def count(self, counter: str, pod: str = "") -> None:
        """Add one to a counter of the run's summary."""
        self.log(log.Counted(self.clock.now, self.cluster, counter, pod))

    def report_calls(self) -> None:
        for polls in self._idle_polls:
            polls.catch_up()
        for client in self._clients:
            if client.calls:
                self.log(
                    log.Calls(
                        self.clock.now, self.cluster, self.component, client.cluster, client.calls, client.throttled
                    )
                )
                client.calls, client.throttled = 0, 0.0
        for child in self._children:
            child.report_calls()

    def stop(self) -> None:
        super().stop()
        self._mailbox.clear()
        for client in {client.cluster: client for client in self._clients}.values():
            client.hang_up()
        for child in self._children:
            child.stop()
