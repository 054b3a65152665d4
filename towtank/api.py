"""Build a scenario, run it, or search it: the Python side of `towtank run`, `search` and `replay`."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from towtank import searching
from towtank.clusters.fleet.extensions.code import LOADING
from towtank.errors import InputError, suggest
from towtank.files.documents import Document, parse_documents
from towtank.files.output import OutputFolder
from towtank.parts import Part, Time
from towtank.running.batch import needs_ray
from towtank.running.run import Run
from towtank.running.session import RayOptions, Session, complete
from towtank.scenario.extending import SECTIONS
from towtank.scenario.fleet import plan
from towtank.scenario.load import load_scenario
from towtank.scenario.model import Scenario, detached
from towtank.scenario.values import whole_number

_ENGINES = ("virtual", "ray")
_VERSION = {"apiVersion": "towtank/v1"}


class Changes(TypedDict, total=False):
    """The command line's flags of the same names, and `until`."""

    targets: int
    seed: int
    load: float
    system: str
    with_: Sequence[str]
    without: Sequence[str]
    fixed: bool
    settings: Mapping[str, object]
    until: Time
    trust_code: bool


def build(*parts: Part, **changes: Unpack[Changes]) -> Scenario:
    """One scenario from all the parts: lists are joined, mappings merged, and otherwise the later part counts."""
    flags: dict[str, Any] = dict(changes)
    for key in flags:
        if key not in Changes.__annotations__:
            raise TypeError(f"unexpected keyword argument {key!r}; {suggest(key, Changes.__annotations__)}")
    for key in ("with_", "without"):
        if isinstance(flags.get(key), str):
            flags[key] = [flags[key]]
    if not isinstance(trust_code := flags.pop("trust_code", False), bool):
        raise InputError(f"trust_code: should be True or False, not {trust_code!r:.60}")
    read = [_read(part, trust_code) for part in parts]
    if "until" in flags:
        read.append({"until": flags.pop("until")})
    scenario = _joined(read, trust_code).changed(**flags)
    unseen = (warning for each in (*read, scenario) if isinstance(each, Scenario) for warning in each.warnings)
    for warning in dict.fromkeys(unseen):
        warnings.warn(warning, stacklevel=2)
    return scenario


def run(
    *parts: Part,
    engine: Literal["virtual", "ray"] = "virtual",
    speed: float | Literal["max"] = 1.0,
    ray_address: str | None = None,
    out: str | os.PathLike[str] | None = None,
    keep_log: bool = True,
    compress: bool | None = None,
    **changes: Unpack[Changes],
) -> Run:
    """Run the scenario that `build` would make. `out` writes a result folder. Raises InputError or RunError.

    Without `keep_log`, memory does not grow with the run, and its stories and log are read from `out`.
    `compress` says whether the event log in `out` is written with gzip. By default it is, once it is large.
    """
    _refuse_while_loading()
    if engine not in _ENGINES:
        raise InputError(f"engine: cannot be {engine!r}; {suggest(str(engine), _ENGINES)}")
    if speed != "max" and not (isinstance(speed, int | float) and 0 < speed < math.inf):
        raise InputError(f'speed: should be a number above zero, or "max", not {speed!r:.60}')
    scenario = build(*parts, **changes)
    on_ray = engine == "ray" or ray_address is not None
    planned = plan(detached(scenario) if on_ray else scenario)
    for warning in planned.warnings[len(scenario.warnings) :]:
        warnings.warn(warning, stacklevel=2)
    folder = None if out is None else Path(out)
    options = RayOptions(speed, ray_address)
    return complete(
        Session(
            planned, "ray" if on_ray else "virtual", ray=options, out=folder, keep_records=keep_log, compress=compress
        )
    )


def search(
    *parts: Part,
    seeds: int = 100,
    checks: Iterable[str] = (),
    workers: int | None = 0,
    ray_address: str | None = None,
    out: str | os.PathLike[str] | None = None,
    **changes: Unpack[Changes],
) -> searching.SearchResult:
    """Try many seeds, each with other timings and faults, and shrink one case for each check that finds something.

    Only `checks` count, if any are named. `workers` is how many run at once, or None for one on each core. Unless
    there is a `ray_address`, 0 and 1 run in this process, without Ray.
    """
    _refuse_while_loading()
    scenario = build(*parts, **changes)
    workers = None if workers is None else whole_number(workers, "workers", 0, 10**6)
    return searching.search(
        detached(scenario) if needs_ray(ray_address, workers) else scenario,
        whole_number(seeds, "seeds", 1, 10**9),
        checks=[checks] if isinstance(checks, str) else checks,
        out=None if out is None else Path(out),
        workers=workers,
        ray_address=ray_address,
    )


def replay(
    *dumps: str | os.PathLike[str],
    apply: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    delete: Iterable[str] | str = (),
    load: float | None = None,
    since: str | None = None,
    seeds: int | None = None,
    threshold: float | None = None,
    ignore: Iterable[str] | str = (),
    workers: int | None = 0,
    ray_address: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Replay a history, and give what `replay.json` holds. The arguments are the flags of `towtank replay`."""
    # The importer is loaded only for those who need it.
    from towtank.replaying import folder, request
    from towtank.replaying import replay as replaying

    _refuse_while_loading()
    asked = request.request_of(
        _words(dumps), apply=_words(apply), delete=_words(delete), since=since, ignore=_words(ignore)
    )
    options = replaying.Options(load, seeds, threshold, workers, ray_address)
    if out is None:
        return folder.to_data(replaying.replay(asked, options))
    with OutputFolder(Path(out), folder.REPLAY, "out") as place:
        result = replaying.replay(asked, options)
        place.clear()
        folder.write_replay(place.path, result)
    return folder.to_data(result)


def _words(given: Iterable[str | os.PathLike[str]] | str | os.PathLike[str]) -> list[str]:
    return [os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)]


def _refuse_while_loading() -> None:
    if LOADING.get():
        raise InputError('it starts a run whenever it is imported; put that under `if __name__ == "__main__":`')


def _read(part: Part, trust_code: bool) -> Scenario | Document | Mapping[str, Any]:
    if isinstance(part, Scenario | Mapping):
        return part
    if isinstance(part, str) and ("\n" in part or ": " in part):
        documents = parse_documents(part, "<text>")
        if len(documents) != 1 or not isinstance(documents[0].data, dict):
            raise InputError("a scenario's text should be one YAML mapping, with keys such as `targets`")
        return documents[0]
    if isinstance(part, str | os.PathLike):
        return load_scenario(os.fspath(part), trust_code=trust_code)
    raise InputError(f"{part!r} is no part of a scenario; pass a file, a name, a mapping, or what towtank.pod gives")


def _joined(parts: Sequence[Scenario | Document | Mapping[str, Any]], trust_code: bool) -> Scenario:
    # Alone, a part keeps its lines for later messages.
    match parts:
        case [Scenario() as only]:
            return only
        case [Document() as text]:
            return Scenario.parse(_VERSION | text.data, text, trust_code=trust_code)
    merged: dict[str, Any] = dict(_VERSION)
    trusted: dict[str, str] = {}
    for part in parts:
        if isinstance(part, Scenario):
            trusted |= {} if trust_code else part.users_code()
            # As they are, since they may stand for objects of this process.
            data: Mapping[str, Any] = part.to_data() | {
                name: uses for name in SECTIONS if (uses := getattr(part, name))
            }
        else:
            data = part.data if isinstance(part, Document) else part
        for key, value in data.items():
            before = merged.get(key)
            if isinstance(before, list) and isinstance(value, list | tuple):
                value = [*before, *value]
            elif isinstance(before, Mapping) and isinstance(value, Mapping):
                value = {**before, **value}
            merged[key] = list(value) if isinstance(value, tuple) else value
    return Scenario.parse(merged, trust_code=trust_code or trusted)
