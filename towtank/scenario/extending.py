"""The sections that name users' own plugins, controllers and checks, and the copies of their files in `code`."""

import json
import math
import pickle
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from actors.watchdog import WATCHDOG
from clusters.spec import Extension
from clusters.users.code import UsersCode
from towtank.files.documents import typed
from towtank.scenario.values import Duration, FieldError, Name, Section, within
from towtank.users.copies import Copies, locations
from towtank.users.vetting import load, vet_controller, vet_plugin

if TYPE_CHECKING:
    from towtank.scenario.layout import Layout
    from towtank.scenario.model import Scenario

S = TypeVar("S", bound="Scenario")

SECTIONS = ("plugins", "controllers", "checks")
# Longer than any wait of Admiralty's own.
_DEFAULT_TIMEOUT = 90.0


def _check_reference(text: str) -> str:
    if not re.fullmatch(r"(.+\.py|\w[\w.]*):[\w.<>]+", text):
        raise ValueError(f"{text!r} does not name a thing; write it like plugins.py:MyPlugin or my_package.module:name")
    return text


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


def build_extensions(scenario: "Scenario", layout: "Layout") -> tuple[tuple[Extension, ...], UsersCode]:
    """The fleet's extensions, and the code that must travel with them. This runs users' files."""
    code, built = UsersCode(scenario.code), []
    if any(getattr(scenario, section) for section in SECTIONS):
        WATCHDOG.start()
    for section, uses in (("plugins", scenario.plugins), ("controllers", scenario.controllers)):
        for index, use in enumerate(uses):
            with within(section, index):
                clusters = tuple(name for each in use.clusters for name in layout.clusters_of(each, ["clusters"]))
                reference = use.reference(code)
                if not isinstance(use, PluginUse):
                    vet_controller(load(code, reference), use.args)
                    built.append(Extension(reference, "controller", clusters, use.args))
                    continue
                vet_plugin(load(code, reference), use.args)
                _check_schedulers(use, clusters, layout)
                limits = (_DEFAULT_TIMEOUT, scenario.until) if use.timeout is None else (use.timeout, math.inf)
                built.append(Extension(reference, use.scheduler, clusters, use.args, *limits))
    if scenario.checks:
        # Checks are built on scenarios, so they cannot be imported before this module is.
        from towtank.checks.users import check_classes

        check_classes(scenario, code)
    return tuple(built), code


def _check_schedulers(use: PluginUse, clusters: tuple[str, ...], layout: "Layout") -> None:
    targeted = {link.target for link in layout.known_links}
    for name in clusters:
        is_source = name in layout.sources
        if not {"proxy": is_source, "candidate": name in targeted or not is_source, "default": True}[use.scheduler]:
            raise FieldError(
                ["clusters"], f"{name} has no {use.scheduler} scheduler; sources have a proxy, and targets a candidate"
            )
