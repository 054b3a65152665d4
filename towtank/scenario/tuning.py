"""Settings and switches as users write them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Annotated, Any

from pydantic import AfterValidator

from towtank.clusters.fleet.spec import Settings
from towtank.clusters.fleet.switches import RIVALS, SWITCHES, expand
from towtank.clusters.kube.settings import CPU_AND_MEMORY, Weights
from towtank.errors import suggest
from towtank.manifests.fields import FieldError
from towtank.manifests.names import Text
from towtank.manifests.values import format_duration, parse_duration

SETTINGS = {field.name.replace("_", "-"): field for field in fields(Settings)}

_OF_THE_RUN = ("settle", "skip-idle")
_LEAST_INTERVAL = 0.0001
_NUMBERS = {
    "rate": (float, 1e-3, 1e9, "a number of calls a second, above zero"),
    "count": (int, 1, 10**9, "a whole number above zero"),
    "percent": (int, 0, 100, "a whole number from 0 to 100"),
    "fraction": (float, 0, 0.99, "a number from 0 to 0.99"),
}
_WORDS: dict[str, dict[str, Any]] = {
    "flag": {"true": True, "false": False},
    "strategy": {"LeastAllocated": "LeastAllocated", "MostAllocated": "MostAllocated"},
    "dispatcher": {"AllAtOnce": "AllAtOnce", "Incremental": "Incremental"},
}


def parse_setting(key: str, text: str) -> Any:
    if key not in SETTINGS:
        raise ValueError(f"unknown setting; {suggest(key, SETTINGS, otherwise='see `towtank list settings`')}")
    unit = SETTINGS[key].metadata["unit"]
    if unit in _WORDS:
        for word, meaning in _WORDS[unit].items():
            if word.lower() == text.lower():
                return meaning
        raise ValueError(f"cannot be {text!r}; {suggest(text, _WORDS[unit])}")
    if unit in _NUMBERS:
        number, least, most, expected = _NUMBERS[unit]
        try:
            if least <= number(text) <= most:
                return number(text)
        except ValueError:
            pass
        raise ValueError(f"should be {expected}, not {text!r}")
    if unit == "weights":
        return _parse_weights(text)
    if unit == "period" and text == "never":
        return math.inf
    seconds = parse_duration(text)
    if unit != "duration" and seconds < _LEAST_INTERVAL:
        raise ValueError("should be at least 100us" + ('; write "never" to turn it off' if unit == "period" else ""))
    return seconds


def _parse_weights(text: str) -> Weights:
    found = [re.fullmatch(r"([\w./-]+)=(100|[1-9]\d?)", each.strip()) for each in text.split(",")]
    weights = {each[1]: int(each[2]) for each in found if each}
    if len(weights) < len(found):
        raise ValueError(f"should give each resource one weight from 1 to 100, as in cpu=1,memory=2, not {text!r}")
    return tuple(weights.items())


def format_weights(weights: Iterable[tuple[str, int]]) -> str:
    return ",".join(f"{resource}={weight}" for resource, weight in weights)


def packing_weights(resources: Iterable[str], weights: Weights = CPU_AND_MEMORY) -> Weights:
    """Each scattered resource that the weights lack is added, and outweighs all the others."""
    heavy = min(100, 5 * sum(weight for _, weight in weights))
    return (*weights, *((name, heavy) for name in dict.fromkeys(resources) if name not in dict(weights)))


def fit_config(strategy: str, weights: Weights = CPU_AND_MEMORY) -> dict[str, Any]:
    """The entry of a scheduler profile's `pluginConfig` for which the two settings of the score stand."""
    resources = [{"name": name, "weight": weight} for name, weight in weights]
    return {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": strategy, "resources": resources}}}


def format_setting(key: str, value: Any) -> str:
    if value is None:
        return "drawn"
    if SETTINGS[key].metadata["unit"] == "weights":
        return format_weights(value)
    if SETTINGS[key].metadata["unit"] in ("duration", "interval", "period"):
        return "never" if value == math.inf else f"{value * 1000:g}ms" if 0 < value < 1 else format_duration(value)
    return str(value).lower() if isinstance(value, bool) else f"{value:g}" if isinstance(value, float) else str(value)


def build_settings(written: Mapping[str, str]) -> Settings:
    values = {}
    for key, text in written.items():
        try:
            value = parse_setting(key, text)
        except ValueError as error:
            raise FieldError([key], str(error)) from None
        values[SETTINGS[key].name] = value
    return Settings(**values)


def _check_settings(written: dict[str, str]) -> dict[str, str]:
    build_settings(written)
    return written


def _check_cluster_settings(written: dict[str, str]) -> dict[str, str]:
    for key in written:
        if key in _OF_THE_RUN:
            raise FieldError([key], "belongs to the whole run; move it to the scenario's own `settings`")
    return written


WrittenSettings = Annotated[dict[str, Text], AfterValidator(_check_settings)]
ClusterSettings = Annotated[WrittenSettings, AfterValidator(_check_cluster_settings)]


def check_switches(names: object) -> list[str]:
    if not isinstance(names, Iterable):
        raise ValueError(f"should be a list of switches, not {names!r:.60}")
    return [check_switch(str(name)) for name in names]


def check_switch(name: str) -> str:
    if name not in SWITCHES:
        raise ValueError(f"{name!r} is no switch; {suggest(name, SWITCHES, otherwise='see `towtank list switches`')}")
    return name


def check_rivals(names: list[str]) -> list[str]:
    on = expand(names)
    for first, second in RIVALS:
        if first in on and second in on:
            raise ValueError(f"{first} and {second} answer the same question; turn one off")
    return names


def switched(names: Iterable[str], on: Iterable[str], off: Iterable[str]) -> list[str]:
    """Turning off one part of a set such as `hardened` leaves its other parts on."""
    removed = expand(off)
    kept: list[str] = []
    for name in (*names, *on):
        parts = expand([name])
        kept += [part for part in parts if part not in removed] if set(parts) & set(removed) else [name]
    return list(dict.fromkeys(kept))
