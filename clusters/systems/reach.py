"""Which of a source's targets a pod or a job may be sent to, under a system that has no virtual nodes."""

from collections.abc import Sequence

from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Object

# An annotation with the only clusters that will do, separated by commas.
ONLY_CLUSTERS = "towtank/only-clusters"


def reachable(links: Sequence[Link], thing: Object) -> list[str]:
    """The targets that serve its namespace, or all of them if none is listed for that namespace."""
    serving = [link for link in links if link.serves(thing.namespace)] or links
    names = list(dict.fromkeys(link.target for link in serving))
    if (only := thing.annotations.get(ONLY_CLUSTERS)) is None:
        return names
    allowed = set(only.split(","))
    return [name for name in names if name in allowed]
