"""Which actor hosts which sites, and which actors talk."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from towtank.clusters.fleet.assembly import sites_of
from towtank.clusters.fleet.sites import CONTROL_PLANE, Site
from towtank.clusters.fleet.spec import FleetSpec


@dataclass(frozen=True)
class Shard:
    """The sites that one actor hosts."""

    # For messages: "proxy schedulers", "target clusters 2".
    name: str
    sites: tuple[Site, ...]


def make_shards(fleet: FleetSpec, per_role: int, real: Collection[str] = ()) -> list[Shard]:
    """Two roles never share an actor. A target's scheduler is in the shard of the same number as its cluster."""
    if real:
        # Real programs need the cores, so each emulated cluster stays whole, and its own calls never cross gRPC.
        emulated = [site for site in sites_of(fleet) if site.cluster not in real]
        return _whole_clusters("emulated clusters", emulated, per_role)
    roles: dict[str, list[Site]] = {}
    for site in sites_of(fleet):
        if site.role == CONTROL_PLANE:
            name = "source clusters" if fleet.by_name[site.cluster].is_source else "target clusters"
        else:
            name = site.role.replace("-", " ") + "s"
        roles.setdefault(name, []).append(site)
    shards = []
    for name, sites in roles.items():
        # A source that is also a target comes last, so that it does not shift the targets' numbers.
        sites.sort(key=lambda site: fleet.by_name[site.cluster].is_source)
        count = min(per_role, len(sites))
        shards += [Shard(f"{name} {i + 1}" if count > 1 else name, tuple(sites[i::per_role])) for i in range(count)]
    return shards


def _whole_clusters(name: str, sites: list[Site], most: int) -> list[Shard]:
    by_cluster: dict[str, list[Site]] = {}
    for site in sites:
        by_cluster.setdefault(site.cluster, []).append(site)
    clusters, count = list(by_cluster.values()), min(most, len(by_cluster))
    return [
        Shard(f"{name} {i + 1}" if count > 1 else name, tuple(site for own in clusters[i::count] for site in own))
        for i in range(count)
    ]


def roles(shards: Iterable[Shard], sent: Iterable[int]) -> list[dict[str, Any]]:
    """For a run's summary: each actor, with how many clusters it serves and how many messages it has sent."""
    return [
        {"name": shard.name, "clusters": len({site.cluster for site in shard.sites}), "messages": messages}
        for shard, messages in zip(shards, sent, strict=True)
    ]


def hosts(shards: Sequence[Shard]) -> dict[Site, int]:
    return {site: index for index, shard in enumerate(shards) for site in shard.sites}


def peers_of(index: int, fleet: FleetSpec, host: dict[Site, int]) -> list[int]:
    # A served fleet can be given any target later, so every part of a source is joined to every target.
    sources = {host[site] for site in host if fleet.by_name[site.cluster].is_source}
    targets = {host[site] for site in host if site.role == CONTROL_PLANE and fleet.by_name[site.cluster].is_target}
    pairs = {(source, target) for source in sources for target in targets}
    pairs |= {(host[site], host[Site(CONTROL_PLANE, site.cluster)]) for site in host}
    return sorted({other for pair in pairs if index in pair for other in pair} - {index})
