"""What a sweep can vary, and how one value changes a scenario."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from towtank.clusters.fleet.switches import SWITCHES
from towtank.errors import InputError, suggest
from towtank.scenario.model import Scenario
from towtank.scenario.tuning import SETTINGS
from towtank.scenario.workload import Pods

RATE = "rate"
_WEIGHT = "weight."
_ON = {"on": True, "true": True, "off": False, "false": False}

# One value for each key, as written.
Point = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Axis:
    key: str
    values: tuple[str, ...]


def parse_axes(written: Iterable[str], scenario: Scenario) -> list[Axis]:
    """From `KEY=A,B,C`. Each value is tried on the scenario, so that a mistake shows before any run."""
    axes: dict[str, Axis] = {}
    for text in written:
        key, _, listed = (part.strip() for part in text.partition("="))
        values = tuple(dict.fromkeys(filter(None, (value.strip() for value in listed.split(",")))))
        if not values:
            raise InputError(f"--vary {text}: write it as KEY=A,B,C")
        if key in axes:
            raise InputError(f"--vary {key}: it is given twice; list all its values in one")
        for value in values:
            at_point(scenario, ((key, value),))
        axes[key] = Axis(key, values)
    return list(axes.values())


def grid(axes: Sequence[Axis]) -> list[Point]:
    return list(itertools.product(*([(axis.key, value) for value in axis.values] for axis in axes)))


def label(point: Point) -> str:
    return " ".join(f"{key}={value}" for key, value in point)


def at_point(scenario: Scenario, point: Point) -> Scenario:
    for key, value in point:
        change = _change(scenario, key)
        try:
            scenario = change(value)
        except (InputError, ValueError) as error:
            # `Scenario.changed` speaks of its own flags.
            problem = str(error).split(": ", 1)[1] if str(error).startswith("--") else error
            raise InputError(f"--vary {key}={value}: {problem}") from None
    return scenario


def rate_of(scenario: Scenario) -> float:
    """Pods a second, over all groups that arrive on a schedule."""
    return sum(map(_group_rate, scenario.workload))


def _change(scenario: Scenario, key: str) -> Callable[[str], Scenario]:
    weights = [_WEIGHT + sort.name for group in scenario.workload for sort in group.mix]
    if key == "targets":
        return lambda value: scenario.changed(targets=_whole(value))
    if key == RATE:
        return lambda value: _at_rate(scenario, _number(value))
    if key == "with":
        return lambda value: scenario.changed(with_=[] if value == "none" else value.split("+"))
    if key in SETTINGS:
        return lambda value: scenario.changed(settings={key: value})
    if key in SWITCHES:
        return lambda value: scenario.changed(with_=[key]) if _is_on(value) else scenario.changed(without=[key])
    if key in weights:
        return lambda value: _weighted(scenario, key.removeprefix(_WEIGHT), _number(value))
    hint = suggest(
        key,
        ["targets", RATE, "with", *weights, *SETTINGS, *SWITCHES],
        otherwise="vary targets, rate, with, weight.SORT of a mix, or a setting or switch from `towtank list`",
    )
    raise InputError(f"--vary {key}: unknown key; {hint}")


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


def _is_on(text: str) -> bool:
    if text.lower() not in _ON:
        raise ValueError("a switch is off or on")
    return _ON[text.lower()]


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
