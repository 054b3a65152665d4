"""Builds the checks that a scenario names, so that one that raises or hangs is named in the error."""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from towtank.analysis.checks.check import Check, Finding
from towtank.analysis.observer import HANDLER_NAMES
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet.extensions.building import code_of
from towtank.clusters.fleet.extensions.code import UsersCode
from towtank.clusters.fleet.extensions.guard import Guard, UsersCodeError
from towtank.errors import RunError, suggest
from towtank.manifests.fields import FieldError, within
from towtank.scenario.extensions.vetting import load, vet_arguments, vet_subclass
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario

T = TypeVar("T")

_HANDLERS = list(HANDLER_NAMES.values())
# `finish` may go through all that a long run left.
_FINISH_PATIENCE = 6


def check_classes(scenario: Scenario, code: UsersCode, built_in: Iterable[str]) -> list[type[Check]]:
    """`built_in` are the names that are taken. Raises InputError."""
    classes: list[type[Check]] = []
    try:
        for index, use in enumerate(scenario.checks):
            with within("checks", index):
                found = load(code, use.reference(code))
                _vet(found, [*built_in, *(each.name for each in classes if each is not found)])
                vet_arguments(found, ["pods"], use.args)
                classes.append(found)
    except FieldError as error:
        raise scenario.located(error) from None
    return classes


def users_checks(plan: Plan, pods: PodTable, built_in: Iterable[str]) -> list[Check]:
    classes = check_classes(plan.scenario, code_of(plan.fleet), built_in)
    return [_Guarded(each, pods, use.args) for each, use in zip(classes, plan.scenario.checks, strict=True)]


def _vet(found: Any, taken: list[str]) -> None:
    vet_subclass(found, Check)
    name = getattr(found, "name", None)
    # Search names a file after it.
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][-\w]{0,99}", name):
        raise FieldError(["use"], f'{found.__name__} needs a name of letters, digits and "-", as in name = "too-slow"')
    if name in taken:
        raise FieldError(["use"], f"another check is named {name}; give {found.__name__} a name of its own")
    for method in (each for each in dir(found) if each.startswith("on_") or each == "finish"):
        if method not in (*_HANDLERS, "finish"):
            raise FieldError(["use"], f"{found.__name__}.{method} would never be called; {suggest(method, _HANDLERS)}")
        if inspect.iscoroutinefunction(getattr(found, method)):
            raise FieldError(["use"], f"{found.__name__}.{method} cannot wait; remove its `async`")


class _Guarded(Check):
    """Once the check has failed it is left alone, so that the run's results can still be written."""

    def __init__(self, kind: type[Check], pods: PodTable, arguments: dict[str, Any]) -> None:
        super().__init__(pods)
        self._guard, self._failed = Guard(f"the check {kind.__name__}"), False
        self._check = self._call("its start", partial(kind, pods, **arguments))
        vars(self).update(name=kind.name, meaning=kind.meaning, cures=kind.cures)
        for handler in _HANDLERS:
            if hasattr(self._check, handler):
                setattr(self, handler, partial(self._call, handler, getattr(self._check, handler)))

    def finish(self, end: float) -> Iterable[Finding]:
        return self._call("finish", self._findings, end, patience=_FINISH_PATIENCE) or []

    def _findings(self, end: float) -> list[Finding]:
        assert self._check is not None
        # A `finish` that returns nothing means the findings that were reported.
        returned: Iterable[Finding] | None = self._check.finish(end)
        findings = list(self._check.findings if returned is None else returned)
        for each in findings:
            if not isinstance(each, Finding) or not isinstance(each.pod, str) or not isinstance(each.at, int | float):
                raise TypeError(f"{each!r} is no finding; call self.report(pod_name, seconds, detail)")
        return findings

    def _call(self, what: str, function: Callable[..., T], *arguments: Any, patience: int = 1) -> T | None:
        if self._failed:
            return None
        try:
            return self._guard.call(what, function, *arguments, patience=patience)
        except UsersCodeError as error:
            self._failed = True
            raise RunError(str(error)) from error
