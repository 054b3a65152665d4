"""How soon one actor's next event can reach another. The longer that takes, the fewer rounds a run needs."""

import math
from collections.abc import Mapping

from towtank.actors.codec import Addressed
from towtank.clusters.fleet import actions
from towtank.clusters.fleet.spec import FleetSpec

# These end no process and break no connection.
_CALM_ACTIONS = (actions.Submit, actions.Create, actions.Change, actions.SetExtender)


class Peer:
    """What an actor knows of another."""

    def __init__(self, index: int, latency: float, service_time: float, start: float) -> None:
        """`latency` is that of the shortest link between the two."""
        self.index, self.latency, self._lookahead = index, latency, latency + service_time
        self.outbox: list[Addressed] = []
        # Its next event, which may be one of the messages in the outbox.
        self.next_due = start
        # When the last request for a watch reaches it. The answer to one takes only the latency.
        self.watch_due = -math.inf

    def earliest_arrival(self, sent: float) -> float:
        """As on the virtual engine, a message takes some time even over a link that has no latency."""
        arrival = sent + (self._lookahead if sent > self.watch_due else self.latency)
        return arrival if arrival > sent else math.nextafter(sent, math.inf)


def shortest_latencies(fleet: FleetSpec, host_of: Mapping[str, int]) -> dict[int, float]:
    """For each actor, among the links to its clusters at any time of the run."""
    later = (link for _, action in fleet.timeline if isinstance(action, actions.SetTarget) for link in action.links)
    shortest: dict[int, float] = {}
    for link in (*fleet.links, *later):
        host = host_of[link.target]
        shortest[host] = min(link.latency, shortest.get(host, math.inf))
    return shortest


def shortest_service_time(fleet: FleetSpec) -> float:
    """What every request, reply and watch event takes besides its link's latency.

    News of a process that ended or of a broken connection takes nothing more, so with faults or restarts it is zero.
    """
    if fleet.extensions or not all(isinstance(action, _CALM_ACTIONS) for _, action in fleet.timeline):
        return 0.0
    every = [fleet.settings, *(cluster.settings for cluster in fleet.clusters if cluster.settings)]
    least = min(min(each.read_time / 2, each.write_time / 2, each.watch_lag) * (1 - each.jitter) for each in every)
    # This leaves room for rounding.
    return 0.99 * least
