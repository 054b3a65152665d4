"""What the work asks for, and how much of it would run at once if none had to wait.

These amounts only tell advice where to look. Whether a size is enough is always decided by a run.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

import msgspec

from towtank.clusters.kube.objects import Node, Resources, Toleration
from towtank.clusters.kube.objects.pod import Placement
from towtank.scenario.fleet import Plan
from towtank.scenario.workload import team_of

# A pod holds its room for about this many seconds more than it runs.
_OVERHEAD = 5.0


@dataclass(frozen=True)
class PodShape:
    """The pods of one team that ask for the same, and may run in the same places."""

    namespace: str
    queue: str
    # The cluster that they are submitted to, and whether they stay there.
    origin: str
    is_direct: bool
    # The next three fields as text, since mappings cannot be hashed.
    key: bytes
    requests: Resources = field(compare=False)
    placement: Placement = field(compare=False)
    limits: Resources = field(compare=False)

    @property
    def team(self) -> str:
        return team_of(self.namespace, self.queue)

    def per_node(self, node: Node, tolerations: Iterable[Toleration] = ()) -> int:
        """How many of them an empty node holds, if they are given these tolerations too."""
        placement = msgspec.structs.replace(self.placement, tolerations=(*self.placement.tolerations, *tolerations))
        if not placement.selects(node.name, node.labels) or placement.untolerated(node.taints):
            return 0
        most = min(node.allocatable.get(name, 0) // amount for name, amount in self.requests.items())
        return min(1, most) if any(not term.weight for term in placement.anti_affinity) else most


class Demand:
    """The work of one seed."""

    def __init__(self, planned: Plan, submitted: Mapping[str, float] = {}) -> None:
        """`submitted` says when a run submitted the work that follows other work."""
        # By the name of a job or lone pod.
        self.shapes_of: dict[str, list[PodShape]] = {}
        # For each pod set: when it comes, when it would end, and how many pods it has.
        self._spans: defaultdict[PodShape, list[tuple[float, float, int]]] = defaultdict(list)
        for entry, group in zip(planned.workload, planned.fleet.workload, strict=True):
            for arrival in group.arrivals:
                shapes = self.shapes_of[arrival.name] = []
                for pod_set in (each for each in arrival.pod_sets if each.at_once):
                    namespace, spec = pod_set.template.namespace, pod_set.template.spec
                    requests = {name: amount for name, amount in spec.requests.items() if amount} | {"pods": 1}
                    asks, is_direct = (requests, spec.placement, spec.limits), entry.cluster is not None
                    shape = PodShape(
                        namespace, arrival.queue, group.cluster, is_direct, msgspec.json.encode(asks), *asks
                    )
                    start = submitted.get(arrival.name) if group.after else arrival.at
                    # Work whose start is unknown may run at any time.
                    lasts = math.inf if spec.run_for is None or start is None else spec.run_for + _OVERHEAD
                    start = arrival.at if start is None else start
                    end = start + lasts * math.ceil(pod_set.total / pod_set.at_once)
                    self._spans[shape].append((start, end, pod_set.at_once))
                    shapes.append(shape)

    @property
    def shapes(self) -> list[PodShape]:
        return list(self._spans)

    def peak(self, weights: Mapping[PodShape, float], linger: float = 0.0) -> float:
        """The highest sum at any time, if each pod has its shape's weight and stays for `linger` seconds longer."""
        steps = [
            step
            for shape, weight in weights.items()
            for start, end, pods in self._spans.get(shape, ())
            for step in ((start, pods * weight), (end + linger, -pods * weight))
        ]
        return max(accumulate(change for _, change in sorted(steps)), default=0)

    def largest(self, shapes: Iterable[PodShape], resource: str) -> int:
        """The most that one pod set asks for."""
        amounts = (
            pods * shape.requests.get(resource, 0) for shape in shapes for _, _, pods in self._spans.get(shape, ())
        )
        return max(amounts, default=0)
