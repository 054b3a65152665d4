"""Which actor hosts which sites, and which actors talk."""

from dataclasses import dataclass

from clusters.spec import FleetSpec
from clusters.topology import Site


@dataclass(frozen=True)
class Share:
    # For messages: "the proxy scheduler", "target clusters 2".
    name: str
    sites: tuple[Site, ...]


def share_out(fleet: FleetSpec, shards: int) -> list[Share]:
    """The four roles never share an actor. A target's scheduler is in the shard of the same number as its cluster."""
    sources = [cluster.name for cluster in fleet.clusters if cluster.is_source]
    targets = [cluster.name for cluster in fleet.clusters if not cluster.is_source]
    # A source that is also a target has a candidate scheduler too.
    scheduled = targets + [cluster.name for cluster in fleet.clusters if cluster.is_source and cluster.is_target]
    roles = (
        ("source clusters", [Site("cluster", name) for name in sources]),
        ("proxy schedulers", [Site("proxy-scheduler", name) for name in sources]),
        ("target clusters", [Site("cluster", name) for name in targets]),
        ("candidate schedulers", [Site("candidate-scheduler", name) for name in scheduled]),
    )
    return [
        Share(f"{role} {shard + 1}" if min(shards, len(sites)) > 1 else role, tuple(sites[shard::shards]))
        for role, sites in roles
        for shard in range(min(shards, len(sites)))
    ]


def hosts(shares: list[Share]) -> dict[Site, int]:
    return {site: index for index, share in enumerate(shares) for site in share.sites}


def peers_of(index: int, fleet: FleetSpec, host: dict[Site, int]) -> list[int]:
    # A served fleet can be given any target later, so every source is joined to every target.
    sources = {host[site] for site in host if site.role == "proxy-scheduler"}
    sources |= {host[Site("cluster", cluster.name)] for cluster in fleet.clusters if cluster.is_source}
    targets = {host[Site("cluster", cluster.name)] for cluster in fleet.clusters if cluster.is_target}
    pairs = {(source, target) for source in sources for target in targets}
    pairs |= {(host[site], host[Site("cluster", site.cluster)]) for site in host}
    return sorted({other for pair in pairs if index in pair for other in pair} - {index})
