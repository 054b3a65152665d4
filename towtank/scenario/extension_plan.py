"""Loads the plugins and controllers that a scenario names, and says where in the fleet each one runs."""

import math

from towtank.actors.watchdog import WATCHDOG
from towtank.clusters.fleet.extensions.building import CONTROLLERS, REPLACEABLE, components_with, is_scheduler
from towtank.clusters.fleet.extensions.code import UsersCode
from towtank.clusters.fleet.spec import Extension
from towtank.clusters.fleet.switches import SWITCHES, expand
from towtank.manifests.fields import FieldError, within
from towtank.scenario.extending import SECTIONS, ControllerUse, PluginUse
from towtank.scenario.extensions.vetting import load, vet_controller, vet_plugin, vet_replacement
from towtank.scenario.layout import Layout
from towtank.scenario.model import Scenario

# Longer than any wait of Admiralty's own.
_DEFAULT_TIMEOUT = 90.0
# A replacement may go through several of those waits in one call.
_REPLACEMENT_TIMEOUT = 300.0


def build_extensions(scenario: Scenario, layout: Layout) -> tuple[tuple[Extension, ...], UsersCode, list[str]]:
    """The fleet's extensions, the code that must travel with them, and warnings. This runs users' files."""
    code, warnings = scenario.users_code(), []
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
                limits = _limits(use, scenario.time_limit)
                extension = Extension(reference, _component(use), clusters, use.args, *limits, use.replaces or "")
                _check_replaced_once(extension, built)
                built.append(extension)
    # The analysis vets checks. They are loaded here so that a missing one is reported with the scenario's other errors.
    for index, check in enumerate(scenario.checks):
        with within("checks", index):
            load(code, check.reference(code))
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


def _check_schedulers(use: PluginUse, clusters: tuple[str, ...], layout: Layout) -> None:
    targeted = {link.target for link in layout.known_links}
    for name in clusters:
        is_source = name in layout.sources
        if not {"proxy": is_source, "candidate": name in targeted or not is_source, "default": True}[use.scheduler]:
            raise FieldError(
                ["clusters"], f"{name} has no {use.scheduler} scheduler; sources have a proxy, and targets a candidate"
            )
