"""Changes to a scenario that are written as KEY=VALUE: what `sweep --vary` and `compare --set` take."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from towtank.clusters.fleet.switches import SWITCHES
from towtank.errors import InputError, suggest
from towtank.scenario.model import Scenario
from towtank.scenario.paths import first_step, top_level_fields, with_fields
from towtank.scenario.tuning import SETTINGS
from towtank.scenario.workload import Pods

RATE = "rate"
_WEIGHT = "weight."
_ON = {"on": True, "true": True, "off": False, "false": False}


def with_changes(scenario: Scenario, changes: Mapping[str, str], flag: str) -> Scenario:
    """A key is a short name, such as `rate` or a setting, or else a field's path. Raises InputError, naming `flag`."""
    shorthands = _shorthands(scenario, flag)
    paths = {key: value for key, value in changes.items() if key not in shorthands}
    for path in paths:
        if path == "seed":
            raise InputError(f"{flag} seed: --seed names the first seed, and --seeds how many there are")
        if first_step(path) not in top_level_fields():
            otherwise = (
                "name targets, rate, with, weight.SORT of a mix, a setting or switch from `towtank list`, "
                "or a field's path, such as workload.web.count"
            )
            unknown = path if path.startswith(_WEIGHT) else first_step(path)
            hint = suggest(unknown, [*shorthands, *top_level_fields()], otherwise=otherwise)
            raise InputError(f"{flag} {path}: unknown key; {hint}")
    if paths:
        with _naming(flag, paths):
            before, scenario = scenario.settings, with_fields(scenario, paths)
        touched = [
            key for key in SETTINGS if before.get(key) != scenario.settings.get(key) or f"settings.{key}" in paths
        ]
        scenario = scenario.reached_by(touched, flag)
    # These come last, so that a rate or a number of targets holds whatever the paths did to the groups.
    for key, value in changes.items():
        if key in shorthands:
            with _naming(flag, {key: value}):
                scenario = shorthands[key](scenario, key, value)
    return scenario


def rate_of(scenario: Scenario) -> float:
    """Pods a second, over all groups that arrive on a schedule."""
    return sum(map(_group_rate, scenario.workload))


@contextmanager
def _naming(flag: str, changes: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except (InputError, ValueError) as error:
        # `Scenario.changed` speaks of its own flags.
        problem = str(error).split(": ", 1)[1] if str(error).startswith("--") else error
        raise InputError(f"{flag} {' '.join(map('='.join, changes.items()))}: {problem}") from None


def _shorthands(scenario: Scenario, flag: str) -> dict[str, Callable[[Scenario, str, str], Scenario]]:
    """For each key that is not a path, a function of the scenario, the key and the value."""
    weights = [_WEIGHT + sort.name for group in scenario.workload for sort in group.mix]
    return {
        **dict.fromkeys(weights, lambda old, key, value: _weighted(old, key.removeprefix(_WEIGHT), _number(value))),
        **dict.fromkeys(SWITCHES, _switched),
        **dict.fromkeys(SETTINGS, lambda old, key, value: old.changed(settings={key: value}, settings_flag=flag)),
        "targets": lambda old, _, value: old.changed(targets=_whole(value)),
        RATE: lambda old, _, value: _at_rate(old, _number(value)),
        "with": lambda old, _, value: old.changed(with_=[] if value == "none" else value.split("+")),
    }


def _switched(scenario: Scenario, name: str, value: str) -> Scenario:
    if value.lower() not in _ON:
        raise ValueError("a switch is off or on")
    return scenario.changed(with_=[name]) if _ON[value.lower()] else scenario.changed(without=[name])


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("should be a whole number")
    return int(text)


def _number(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ValueError("should be a number, and not a negative one")


def _group_rate(group: Pods) -> float:
    if group.arrivals:
        return (group.arrivals.rate + (group.arrivals.to or group.arrivals.rate)) / 2
    return 1 / group.every if group.every and (group.count or 0) > 1 else 0.0


def _at_rate(scenario: Scenario, rate: float) -> Scenario:
    """Every group on a schedule speeds up by the same factor."""
    if not rate_of(scenario):
        raise ValueError("no pods arrive on a schedule; give a group `arrivals`, or `count` and `every`")
    if not rate:
        raise ValueError("should be above zero")
    factor = rate / rate_of(scenario)

    def faster(group: Pods) -> Pods:
        if arrivals := group.arrivals:
            rates = {"rate": arrivals.rate * factor, "to": arrivals.to and arrivals.to * factor}
            return group.model_copy(update={"arrivals": arrivals.model_copy(update=rates)})
        return group.model_copy(update={"every": group.every / factor}) if _group_rate(group) else group

    return scenario.model_copy(update={"workload": [faster(group) for group in scenario.workload]})


def _weighted(scenario: Scenario, name: str, weight: float) -> Scenario:
    def weighed(group: Pods) -> Pods:
        mix = [sort.model_copy(update={"weight": weight}) if sort.name == name else sort for sort in group.mix]
        if mix and not any(sort.weight for sort in mix):
            raise ValueError(f"that leaves the group {group.name} with no pods; keep one weight above zero")
        return group.model_copy(update={"mix": [sort for sort in mix if sort.weight]})

    return scenario.model_copy(update={"workload": [weighed(group) for group in scenario.workload]})
