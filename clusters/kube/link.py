"""A source cluster's access to a target cluster."""

from towtank.clusters.kube.objects import Value

LOOPBACK_LATENCY = 0.0005


class Link(Value, frozen=True):
    source: str
    target: str
    # The one namespace that the link serves, or "" for all.
    namespace: str
    # A packet takes this many seconds, one way.
    latency: float = LOOPBACK_LATENCY

    @property
    def is_self(self) -> bool:
        return self.source == self.target

    def serves(self, namespace: str) -> bool:
        return self.namespace in ("", namespace)
