"""How soon one actor's next event can reach another. The longer that takes, the fewer turns a run needs."""

import math
from collections.abc import Iterable, Sequence

from towtank.actors.placement import Shard, hosts
from towtank.clusters.fleet import actions
from towtank.clusters.fleet.sites import CONTROL_PLANE, DETACHABLE, Site
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.link import LOOPBACK_LATENCY, Link

# These end no process and break no connection.
_CALM_ACTIONS = (actions.Submit, actions.Create, actions.Change, actions.SetExtender)
# This leaves room for rounding.
_MARGIN = 0.99


class Lookahead:
    """One actor's distances from the others. Each list has an entry for every actor, and infinity for this one."""

    # The latency of the shortest link with each.
    direct: list[float]
    # The least time in which an event there can have an effect here, by way of any other actors.
    least: list[float]
    # The same for any event but the answer to a watch, since each message also takes some of its server's time.
    usual: list[float]

    def __init__(self, fleet: FleetSpec, shards: Sequence[Shard], index: int) -> None:
        self._index, self._host_of = index, hosts(shards)
        self._latencies = [[math.inf] * len(shards) for _ in shards]
        self._service_time = 0.0 if fleet.extensions else _shortest_service_time(fleet)
        for site in self._host_of:
            self._join(site, site.cluster, LOOPBACK_LATENCY)
        self._add_links(fleet.links)
        self.allow_for(action for _, action in fleet.timeline)

    def allow_for(self, coming: Iterable[actions.Action]) -> None:
        """Call it before these actions are due."""
        for action in coming:
            if isinstance(action, actions.SetTarget):
                self._add_links(action.links)
            # News of a process that ended or of a broken connection takes only the latency.
            if not isinstance(action, _CALM_ACTIONS):
                self._service_time = 0.0
        self.direct = self._latencies[self._index]
        self.least, self.usual = self._shortest_paths(0.0), self._shortest_paths(self._service_time)

    def _add_links(self, links: Iterable[Link]) -> None:
        for link in links:
            for role in (CONTROL_PLANE, *DETACHABLE):
                if (site := Site(role, link.source)) in self._host_of:
                    self._join(site, link.target, link.latency)

    def _join(self, client: Site, server: str, latency: float) -> None:
        near, far = self._host_of[client], self._host_of[Site(CONTROL_PLANE, server)]
        if near != far and latency < self._latencies[near][far]:
            self._latencies[near][far] = self._latencies[far][near] = latency

    def _shortest_paths(self, service_time: float) -> list[float]:
        """Dijkstra's algorithm."""
        paths = [math.inf] * len(self._latencies)
        paths[self._index] = 0.0
        unvisited = list(range(len(paths)))
        while unvisited:
            unvisited.remove(nearest := min(unvisited, key=paths.__getitem__))
            for other in unvisited:
                paths[other] = min(paths[other], paths[nearest] + self._latencies[nearest][other] + service_time)
        paths[self._index] = math.inf
        return [_MARGIN * path for path in paths]


def _shortest_service_time(fleet: FleetSpec) -> float:
    """What every request, reply and watch event takes besides its link's latency."""
    every = [fleet.settings, *(cluster.settings for cluster in fleet.clusters if cluster.settings)]
    return min(min(each.read_time / 2, each.write_time / 2, each.watch_lag) * (1 - each.jitter) for each in every)
