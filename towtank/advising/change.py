"""One change that advice may propose: what it does to the scenario, and what an operator does to the real fleet."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from towtank.scenario.layout import DEFAULT_SOURCE
from towtank.scenario.model import Scenario

# A scenario as its file would hold it.
Data = dict[str, Any]


@dataclass(frozen=True)
class Change:
    # Short and unique: `parallelism`, `create-serviceaccount-trainer`.
    name: str
    title: str
    apply: Callable[[Data], object]
    # Where to make the real edit, and the text to put there.
    where: str
    text: str = ""
    needs_patch: bool = False


def applied(scenario: Scenario, changes: Iterable[Change]) -> Scenario:
    """Raises InputError if the changes make no valid scenario."""
    data = copy.deepcopy(scenario.to_data())
    for change in changes:
        change.apply(data)
    return Scenario.parse(data, trust_code=scenario.users_code())


def sources_in(data: Data) -> list[Data]:
    """The entries of `sources`. The default source gets one, so that it can be changed."""
    if not data.get("sources"):
        data["sources"] = [{"name": DEFAULT_SOURCE}]
    sources: list[Data] = data["sources"]
    return sources


def entries_named(data: Data, names: Iterable[str]) -> Iterator[Data]:
    wanted = set(names)
    sources = sources_in(data) if DEFAULT_SOURCE in wanted else data.get("sources", [])
    return (entry for entry in (*sources, *data.get("targets", [])) if entry["name"] in wanted)


def manifests_in(entry: Data, kind: str, name: str) -> list[Data]:
    """The cluster's own manifests that have this kind and name."""
    return [each for each in entry.get("manifests", ()) if (each["kind"], each["metadata"]["name"]) == (kind, name)]


def set_setting(key: str, value: object, data: Data) -> None:
    """Set a setting that has an effect in sources alone."""
    data.setdefault("settings", {})[key] = value
    for source in data.get("sources", ()):
        source.get("settings", {}).pop(key, None)


def set_in_sources(key: str, value: object, data: Data) -> None:
    for source in sources_in(data):
        source.setdefault("settings", {})[key] = value


def as_yaml(*documents: Data) -> str:
    return str(yaml.safe_dump_all(documents, sort_keys=False, allow_unicode=True)).rstrip()


def manifest(api_version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> Data:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
