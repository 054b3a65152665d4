"""Arithmetic on resources, and how a pod's containers add up to what it needs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from towtank.clusters.kube.objects.meta import Resources

# What scoring assumes of a container that does not ask.
SCORING_DEFAULTS: Resources = {"cpu": 100, "memory": 200 * 1024 * 1024}


class InitContainer(NamedTuple):
    resources: Resources
    # A sidecar keeps running beside all that starts after it.
    sidecar: bool


def total(parts: Iterable[Resources]) -> dict[str, int]:
    summed: dict[str, int] = {}
    for part in parts:
        for name, amount in part.items():
            summed[name] = summed.get(name, 0) + amount
    return summed


def pod_peak(
    containers: Sequence[Resources], init_containers: Sequence[InitContainer], overhead: Resources
) -> dict[str, int]:
    """The most of each resource that the pod needs at any one moment of its life."""
    sidecars: list[Resources] = []
    moments = []
    for container in init_containers:
        moments.append(total([*sidecars, container.resources]))
        if container.sidecar:
            sidecars.append(container.resources)
    moments.append(total([*sidecars, *containers]))
    peak = {name: max(moment.get(name, 0) for moment in moments) for name in total(moments)}
    return total([peak, overhead])


def scored_on_node(
    containers: Sequence[Resources], init_containers: Sequence[InitContainer], overhead: Resources
) -> dict[str, int]:
    """What a placed pod weighs in later pods' scores. In 1.30 its sidecars count only while it starts."""
    sidecars: list[Resources] = []
    moments = [total({**SCORING_DEFAULTS, **container} for container in containers)]
    for container in init_containers:
        moments.append({**SCORING_DEFAULTS, **total([*sidecars, container.resources])})
        if container.sidecar:
            sidecars.append(container.resources)
    return {name: max(moment[name] for moment in moments) + overhead.get(name, 0) for name in SCORING_DEFAULTS}
