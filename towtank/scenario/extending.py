"""The sections that name users' own plugins, controllers and checks, and the copies of their files in `code`."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from towtank.clusters.fleet.extensions.building import REPLACEABLE
from towtank.clusters.fleet.extensions.code import UsersCode
from towtank.errors import suggest
from towtank.files.documents import typed
from towtank.manifests.fields import FieldError, Section
from towtank.manifests.names import Name
from towtank.manifests.values import Duration
from towtank.scenario.extensions.copies import CodeCopies, locations

SECTIONS = ("plugins", "controllers", "checks")


def _check_reference(text: str) -> str:
    if not re.fullmatch(r"(.+\.py|\w[\w.]*):[\w.<>]+", text):
        raise ValueError(f"{text!r} does not name a thing; write it like plugins.py:MyPlugin or my_package.module:name")
    return text


def _check_replaceable(name: str) -> str:
    """A plugin may also be given by the name that it has in a scheduler's configuration, such as "proxy"."""
    names = {getattr(each, "name", "") or key: key for key, each in REPLACEABLE.items()}
    names |= {key: key for key in REPLACEABLE}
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


def copy_code(
    uses: Mapping[str, list[Use]], code: Mapping[str, str], trusted: Mapping[str, str], origin: str | None
) -> tuple[dict[str, Any], list[str]]:
    """Copy the files that a scenario's sections name into its `code`. Returns the fields to change, and warnings.

    Nothing is run, and what is missing is left for `plan`. A file that is there counts, so that a fix can be tried
    on an old scenario. Its copy serves where it is not, if `trusted` has the same text. Any other copy is dropped, so
    that it can shadow nothing. Raises FieldError if such a copy is needed.
    """
    usable = {key: text for key, text in code.items() if trusted.get(key) == text}
    if not uses:
        return ({} if usable == code else {"code": usable}), []
    copies, warnings, kept = CodeCopies(), list[str](), dict[str, str]()
    folders = [*([Path(origin).parent] if origin else []), Path()]

    def found(use: Use) -> Use:
        where, _, attribute = use.use.rpartition(":")
        copied = code.get(where)
        if where in usable and origin is None:
            kept.update(usable)
            return use
        if (path := _file_of(where, folders)) is None:
            if not where.endswith(".py"):
                copies.add_module(where)
            elif copied is not None:
                copies.missing.add(where.removesuffix(".py"))
                warnings.append(f"{where} is not here, so the copy under `code` is used")
            kept.update(usable)
            return use
        key = copies.add_file(path)
        if key != where and copied not in (None, copies.files[key]):
            warnings.append(_changed(key))
        return use.model_copy(update={"use": f"{key}:{attribute}"})

    changes = {section: [found(use) for use in entries] for section, entries in uses.items()}
    carried = [key for key in code if key not in copies.files]
    if needed := [key for key in carried if copies.lacks(key)]:
        if not usable.keys() >= set(needed):
            raise untrusted([key for key in dict.fromkeys([*needed, *carried]) if key not in usable])
        kept.update(usable)
    warnings += [_changed(key) for key, text in copies.files.items() if code.get(key, text) != text]
    return {**changes, "code": kept | copies.files}, warnings


def untrusted(files: Iterable[str]) -> FieldError:
    return FieldError(
        ["code"],
        f"the scenario carries Python that would run with all your rights: {', '.join(files)}; "
        "read it there, and to run it add --trust-code, or trust_code=True in Python",
    )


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
