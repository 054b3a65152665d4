"""Past bugs and proposed fixes, by name. With none on, the model is upstream as released."""

from collections.abc import Iterable
from itertools import combinations

from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube import switches as kube
from towtank.clusters.kube.picks import Picks

SWITCHES = {
    switch.name: switch
    for switches in (*(system.switches for system in SYSTEMS.values()), kube.SWITCHES)
    for switch in switches
}
# Pairs that would each put a class of their own in the same place.
RIVALS = [
    (one.name, other.name) for one, other in combinations(SWITCHES.values(), 2) if one.picks.keys() & other.picks.keys()
]


def expand(names: Iterable[str]) -> list[str]:
    """The plain switches that `names` turn on."""
    return sorted({part for name in names for part in SWITCHES[name].includes or (name,)})


def picks_of(names: Iterable[str]) -> Picks:
    return Picks(pick for name in expand(names) for pick in SWITCHES[name].picks.items())
