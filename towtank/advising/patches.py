"""The switches that need a patch upstream, as changes."""

from collections.abc import Iterator
from functools import partial

from towtank.advising.change import Change, Data
from towtank.advising.evidence import Evidence
from towtank.analysis.registry import CHECKS
from towtank.clusters.fleet.switches import RIVALS, SWITCHES
from towtank.scenario.tuning import switched


def patches(evidence: Evidence) -> Iterator[Change]:
    """Those that the causes and the findings name, the sets that they belong to, and the past bugs that are on."""
    named = [switch for cause in evidence.causes if evidence.matters(cause["cause"]) for switch in cause["switches"]]
    named += [cure for name, check in CHECKS.items() if evidence.found(name) for cure in check.cures]
    named += [name for name, switch in SWITCHES.items() if set(switch.includes) & set(named)]
    on = evidence.plan.fleet.switches
    for name, switch in SWITCHES.items():
        if switch.reach == "past bug" and name in on:
            title = f"Upgrade to a release without {name}"
            yield Change(name, title, partial(_switch, [], [name]), f"See {switch.reference}", needs_patch=True)
        elif switch.reach == "patch" and name in named and not on.issuperset(switch.includes or [name]):
            rivals = [
                other
                for pair in RIVALS
                if set(pair) & {name, *switch.includes}
                for other in pair
                if other in on and other not in switch.includes
            ]
            apply = partial(_switch, [name], rivals)
            yield Change(name, f"--with {name}: {switch.help}", apply, f"See {switch.reference}", needs_patch=True)


def _switch(on: list[str], off: list[str], data: Data) -> None:
    data["with"] = switched(data.get("with", []), on, off)
