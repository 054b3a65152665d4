"""Ways to make a scenario smaller, as edits of what its file would hold.

An edit may well give a scenario that is invalid, or has no finding. `shrink` finds that out by running it.
"""

import copy
from collections.abc import Iterator
from typing import Any

from towtank.manifests.values import format_duration, parse_duration
from towtank.scenario.fleet import Plan
from towtank.scenario.scaling import written_out
from towtank.searching.faults import Data

Path = tuple[str | int, ...]

# The fields that define a cluster or a group of pods, and are never dropped.
_KEPT = {"name", "requests", "nodes", "cluster", "targets", "queue"}
_OPAQUE = {"args", "code", "remedy", "labels", "annotations", "matchLabels", "spec"}
_OPAQUE |= {"requests", "allocatable", "hard", "quota"}
_GROUPED = ("count", "every", "arrivals", "share", "mix")
_TIMES = ("at", "for", "delay")


def ungrouped(planned: Plan) -> Data:
    """The same fleet with an entry for each target, pod and event, so that each can be dropped alone.

    Random draws are keyed by name and the names are kept, so the run does not change.
    """
    scenario = written_out(planned.scenario)
    data = scenario.to_data()
    groups = {target.name: target.names() for target in scenario.targets}

    def members(entry: Data) -> list[Data]:
        return [entry | {"cluster": name} for name in groups.get(entry.get("cluster", ""), ())] or [entry]

    data["targets"] = [
        {key: value for key, value in entry.items() if key != "count"} | {"name": name}
        for entry in data.get("targets", ())
        for name in groups[entry["name"]]
    ]
    data["events"] = [each for event in data.get("events", ()) for each in members(event)]
    for source in data.get("sources", ()):
        if "targets" in source:
            source["targets"] = [each for reference in source["targets"] for each in members(reference)]
    for use in (*data.get("plugins", ()), *data.get("controllers", ())):
        if "clusters" in use:
            use["clusters"] = [name for each in use["clusters"] for name in groups.get(each, [each])]
    data["workload"] = list(_single_pods(planned, data.get("workload", [])))
    return data


def _single_pods(planned: Plan, written: list[Data]) -> Iterator[Data]:
    awaited = {name for group in planned.fleet.workload for name in group.after}
    for data, entry, group in zip(written, planned.workload, planned.fleet.workload, strict=True):
        if group.name in awaited or group.parallelism or group.ordered:
            yield data
            continue
        shared = {key: value for key, value in data.items() if key not in _GROUPED}
        sorts = {
            name: sort.model_dump(by_alias=True, exclude_unset=True, exclude_none=True) if entry.mix else {}
            for name, sort in entry.sorts()
        }
        for arrival in group.arrivals:
            own = {
                key: value for key, value in sorts.get(arrival.group, {}).items() if key not in _GROUPED and value != {}
            }
            yield shared | own | {"name": arrival.name, "at": format_duration(arrival.at)}


def without(data: Data, section: str, gone: range) -> Data:
    """Leave out some entries of a section, and whatever names them."""
    entries = data[section]
    smaller = copy.deepcopy(data | {section: entries[: gone.start] + entries[gone.stop :]})
    names = {entry["name"] for entry in entries[gone.start : gone.stop] if "name" in entry}
    named_by = _pod_of if section == "workload" else _clusters_of
    smaller["events"] = [event for event in smaller.get("events", ()) if not named_by(event) & names]
    if section == "workload":
        for group in smaller["workload"]:
            if "after" in group:
                group["after"] = [name for name in group["after"] if name not in names]
    elif names:
        smaller["workload"] = [
            group for group in smaller.get("workload", ()) if not {group.get("cluster"), group.get("source")} & names
        ]
        for source in smaller.get("sources", ()):
            if "targets" in source:
                source["targets"] = [each for each in source["targets"] if each["cluster"] not in names]
        for use in (*smaller.get("plugins", ()), *smaller.get("controllers", ())):
            # An empty list would mean all clusters. With its names left in, the scenario is invalid and is refused.
            if left := [name for name in use.get("clusters", ()) if name not in names]:
                use["clusters"] = left
    return smaller


def _pod_of(event: Data) -> set[str | None]:
    reference = event.get("delete") or event.get("patch") or event.get("removeGate") or {}
    return {event.get("deletePod"), reference.get("of"), reference.get("pod")}


def _clusters_of(event: Data) -> set[str | None]:
    added = event.get("addTarget", {})
    return {event.get("cluster"), event.get("partition"), event.get("removeTarget"), added.get("cluster")}


def simplified(data: Data) -> Iterator[tuple[Path, Any]]:
    """Edits of one field each, for `edited`: lower counts, fewer fields, fewer nodes, rounder times."""
    for path, value in _fields(data, ()):
        key = path[-1]
        if key in ("count", "gang"):
            yield from ((path, fewer) for fewer in dict.fromkeys((1, value // 2, value - 1)) if 0 < fewer < value)
        elif key in _TIMES:
            seconds = parse_duration(value)
            for digits in (-1, 0, 1):
                if (rounder := round(seconds, digits)) == seconds:
                    break
                if rounder or key == "at":
                    yield path, format_duration(rounder)
        elif key == "nodes":
            yield from (((*path, index), None) for index in range(len(value)) if len(value) > 1)
        elif _is_optional(path):
            yield path, None


def _is_optional(path: Path) -> bool:
    """Plugins and controllers are kept, as they are under test. So is an event's scope, which limits its fault."""
    match path:
        case ("settings", key):
            return key != "settle"
        case ("checks", int()):
            return True
        case ("targets" | "sources" | "workload", int(), str(key)):
            return key not in _KEPT
        case ("events", int(), "removeNodes" | "addNodes", int()):
            return True
    return False


def _fields(data: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """Every field of the scenario format, but not keys that users choose, such as labels."""
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield (*path, key), value
        if isinstance(value, dict | list) and key not in _OPAQUE:
            yield from _fields(value, (*path, key))


def edited(data: Data, path: Path, value: Any) -> Data:
    """A copy with one field changed. None removes the field."""
    changed = holder = copy.deepcopy(data)
    *above, last = path
    for key in above:
        holder = holder[key]  # type: ignore[index]
    if value is None:
        del holder[last]  # type: ignore[arg-type]
    else:
        holder[last] = value  # type: ignore[index]
    return changed


def earlier(data: Data) -> Data:
    """Everything moved towards the start by whole seconds."""
    moved = copy.deepcopy(data)
    timed = [*moved.get("events", ()), *(group for group in moved.get("workload", ()) if not group.get("after"))]
    shift = int(min((parse_duration(each.get("at", 0)) for each in timed), default=0))
    for each in timed if shift else ():
        each["at"] = format_duration(parse_duration(each["at"]) - shift)
    return moved


def unended_faults(data: Data) -> set[tuple[str, ...]]:
    """The faults that need a second event to end them, and have none."""
    faults: dict[tuple[str, ...], bool] = {}
    for event in sorted(data.get("events", ()), key=lambda event: parse_duration(event.get("at", 0))):
        cluster, patch, deleted = event.get("cluster", ""), event.get("patch", {}), event.get("delete", {})
        changes = [
            *(("node", name, True) for name in event.get("removeNodes", ())),
            *(("node", nodes["name"], False) for nodes in event.get("addNodes", ())),
            *(("webhook", hook["name"], True) for hook in event.get("create", {}).get("webhooks", ())),
            ("webhook", deleted.get("kind") == "ValidatingWebhook" and deleted["name"], False),
            ("cordon", "unschedulable" in patch and patch["name"], patch.get("unschedulable")),
            ("target", event.get("removeTarget"), True),
            ("target", event.get("addTarget", {}).get("cluster"), False),
        ]
        faults |= {(cluster, kind, name): begins for kind, name, begins in changes if name}
    return {fault for fault, begun in faults.items() if begun}
