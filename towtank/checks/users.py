"""Builds the checks that a scenario names."""

import importlib

from towtank.checks.check import Check
from towtank.results.pods import PodTable
from towtank.scenario.fleet import Plan


def users_checks(plan: Plan, pods: PodTable) -> list[Check]:
    checks = []
    for use in plan.scenario.checks:
        module, _, attribute = use.use.partition(":")
        checks.append(getattr(importlib.import_module(module), attribute)(pods, **use.args))
    return checks
