"""The sections that name users' own plugins, controllers and checks, and the copies of their files in `code`."""

import json
import math
import pickle
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from towtank.actors.watchdog import WATCHDOG
from towtank.clusters.fleet.extensions.building import CONTROLLERS
from towtank.clusters.fleet.extensions.code import UsersCode
from towtank.clusters.fleet.extensions.replaceable import REPLACEABLE, components_with, is_scheduler
from towtank.clusters.fleet.spec import Extension
from towtank.clusters.fleet.switches import SWITCHES, expand
from towtank.errors import suggest
from towtank.files.documents import typed
from towtank.scenario.extensions.copies import Copies, locations
from towtank.scenario.extensions.vetting import load, vet_controller, vet_plugin, vet_replacement
from towtank.scenario.values import Duration, FieldError, Name, Section, within

if TYPE_CHECKING:
    from towtank.scenario.layout import Layout
    from towtank.scenario.model import Scenario

S = TypeVar("S", bound="Scenario")

SECTIONS = ("plugins", "controllers", "checks")
# Longer than any wait of Admiralty's own.
_DEFAULT_TIMEOUT = 90.0
# A replacement may go through several of those waits in one call.
_REPLACEMENT_TIMEOUT = 300.0


def _check_reference(text: str) -> str:
    if not re.fullmatch(r"(.+\.py|\w[\w.]*):[\w.<>]+", text):
        raise ValueError(f"{text!r} does not name a thing; write it like plugins.py:MyPlugin or my_package.module:name")
    return text


def _check_replaceable(name: str) -> str:
    """A plugin may also be given by the name that it has in a scheduler's configuration, such as "proxy"."""
    names = {getattr(each, "name", "") or key: key for key, each in REPLACEABLE.items()} | {
        key: key for key in REPLACEABLE
    }
    if name not in names:
        raise ValueError(f"{name!r} cannot be replaced; {suggest(name, names)}")
    return names[name]


def _plain_data(written: Any) -> Any:
    try:
        return json.loads(json.dumps(typed(written)))
    except (TypeError, ValueError):
        raise ValueError("should hold only what a file can: text, numbers, lists and mappings") from None


class Live:
    """An object that was handed over from Python. It is left behind when its scenario goes to another process."""

    def __init__(self, thing: object = None) -> None:
        self.thing = thing

    def __reduce__(self) -> tuple[Any, ...]:
        return Live, ()

    def __deepcopy__(self, memo: object) -> "Live":
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Live)


class Use(Section):
    use: Annotated[str, AfterValidator(_check_reference)] = Field(description="`file.py:name` or `module:name`.")
    args: Annotated[dict[str, Any], BeforeValidator(_plain_data)] = {}

    _live: Live = PrivateAttr(default_factory=Live)

    def stand_for(self, thing: object) -> None:
        """In this process, use `thing` itself."""
        self._live = Live(thing)

    def reference(self, code: UsersCode) -> str:
        """What `code` loads it by."""
        if (thing := self._live.thing) is None:
            return self.use
        # Classes that one function made share a name.
        reference = self.use if code.live.get(self.use, thing) is thing else f"{self.use}#{len(code.live)}"
        code.live[reference] = thing
        return reference


class ControllerUse(Use):
    clusters: list[Name] = Field(default=[], description="Clusters or groups; by default all.")
    replaces: Annotated[str, AfterValidator(_check_replaceable)] | None = Field(
        default=None, description="The class of `towtank.builtin` whose place it takes."
    )


class PluginUse(ControllerUse):
    scheduler: Literal["proxy", "candidate", "default"]
    timeout: Duration | None = Field(default=None, description="How long one call may wait before it counts as hung.")


def with_code(scenario: S) -> S:
    """Copy the files that the scenario names into `code`. Nothing is run, and what is missing is left for `plan`.

    A file that is there counts, so that a fix can be tried on an old scenario. Its copy serves where it is not.
    """
    if not any(getattr(scenario, section) for section in SECTIONS):
        return scenario
    copies, warnings, kept = Copies(), list(scenario.warnings), {}
    folders = [*([Path(scenario.origin).parent] if scenario.origin else []), Path()]

    def found(use: Use) -> Use:
        where, _, attribute = use.use.rpartition(":")
        copied = scenario.code.get(where)
        if copied is not None and scenario.origin is None:
            kept.update(scenario.code)
            return use
        if (path := _file_of(where, folders)) is None:
            if not where.endswith(".py"):
                copies.add_module(where)
            elif copied is not None:
                warnings.append(f"{where} is not here, so the copy under `code` is used")
            kept.update(scenario.code)
            return use
        key = copies.add_file(path)
        if key != where and copied not in (None, copies.files[key]):
            warnings.append(_changed(key))
        return use.model_copy(update={"use": f"{key}:{attribute}"})

    changes = {name: [found(use) for use in uses] for name in SECTIONS if (uses := getattr(scenario, name))}
    warnings += [_changed(key) for key, text in copies.files.items() if scenario.code.get(key, text) != text]
    scenario = scenario.model_copy(update={**changes, "code": kept | copies.files})
    scenario._warnings = tuple(dict.fromkeys(warnings))
    return scenario


def detached(scenario: S) -> S:
    """The scenario as another process would see it: with its code's text, and none of this process's objects."""
    return scenario.model_copy(update={name: pickle.loads(pickle.dumps(getattr(scenario, name))) for name in SECTIONS})


def _changed(path: str) -> str:
    return f"{path} has changed since this scenario was written, and is used as it is now"


def _file_of(where: str, folders: list[Path]) -> Path | None:
    """A module that cannot be imported may still lie beside the scenario."""
    if where.endswith(".py"):
        names = [where]
    else:
        stem = where.replace(".", "/")
        names = [] if locations(where.partition(".")[0]) else [f"{stem}/__init__.py", f"{stem}.py"]
    return next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)


def build_extensions(scenario: "Scenario", layout: "Layout") -> tuple[tuple[Extension, ...], UsersCode, list[str]]:
    """The fleet's extensions, the code that must travel with them, and warnings. This runs users' files."""
    code, warnings = UsersCode(scenario.code), []
    built: list[Extension] = []
    if any(getattr(scenario, section) for section in SECTIONS):
        WATCHDOG.start()
    for section, uses in (("plugins", scenario.plugins), ("controllers", scenario.controllers)):
        for index, use in enumerate(uses):
            with within(section, index):
                clusters = tuple(name for each in use.clusters for name in layout.clusters_of(each, ["clusters"]))
                reference = use.reference(code)
                found = load(code, reference)
                if use.replaces:
                    built_in = REPLACEABLE[use.replaces]
                    warnings += vet_replacement(found, built_in, use.args) + _overruled(built_in, scenario.with_)
                elif isinstance(use, PluginUse):
                    warnings += vet_plugin(found, use.args)
                else:
                    vet_controller(found, use.args)
                if isinstance(use, PluginUse):
                    _check_schedulers(use, clusters, layout)
                extension = Extension(
                    reference, _component(use), clusters, use.args, *_limits(use, scenario.until), use.replaces or ""
                )
                _check_replaced_once(extension, built)
                built.append(extension)
    if scenario.checks:
        # Checks are built on scenarios, so they cannot be imported before this module is.
        from towtank.analysis.checks.users import check_classes

        check_classes(scenario, code)
    return tuple(built), code, list(dict.fromkeys(warnings))


def _component(use: ControllerUse) -> str:
    own = f"{use.scheduler}-scheduler" if isinstance(use, PluginUse) else CONTROLLERS
    if use.replaces is None:
        return own
    homes = components_with(REPLACEABLE[use.replaces])
    if own in homes or (own == CONTROLLERS and not is_scheduler(homes[0])):
        return own if own in homes else homes[0]
    role = homes[0].removesuffix("-scheduler")
    fix = (
        f"list it under `plugins` with `scheduler: {role}`" if is_scheduler(homes[0]) else "list it under `controllers`"
    )
    raise FieldError(["replaces"], f"{use.replaces} is part of the {homes[0]}; {fix}")


def _limits(use: ControllerUse, until: float) -> tuple[float, float]:
    if isinstance(use, PluginUse) and use.timeout is not None:
        return use.timeout, math.inf
    return (_REPLACEMENT_TIMEOUT, math.inf) if use.replaces else (_DEFAULT_TIMEOUT, until)


def _overruled(built_in: type, switches: list[str]) -> list[str]:
    return [
        f"the switch {name} would change {built_in.__name__}, but your class takes that place; add --without {name}"
        for name in expand(switches)
        if built_in in SWITCHES[name].picks
    ]


def _check_replaced_once(new: Extension, earlier: list[Extension]) -> None:
    for other in earlier:
        same_place = new.replaces and (other.replaces, other.component) == (new.replaces, new.component)
        if same_place and (not new.clusters or not other.clusters or set(new.clusters) & set(other.clusters)):
            raise FieldError(["replaces"], f"{other.reference} already replaces {new.replaces} there; keep one of them")


def _check_schedulers(use: PluginUse, clusters: tuple[str, ...], layout: "Layout") -> None:
    targeted = {link.target for link in layout.known_links}
    for name in clusters:
        is_source = name in layout.sources
        if not {"proxy": is_source, "candidate": name in targeted or not is_source, "default": True}[use.scheduler]:
            raise FieldError(
                ["clusters"], f"{name} has no {use.scheduler} scheduler; sources have a proxy, and targets a candidate"
            )
