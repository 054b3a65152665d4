"""The sections that name users' own plugins, controllers and checks."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from clusters.spec import Extension
from towtank.files.documents import typed
from towtank.scenario.values import Name, Section

if TYPE_CHECKING:
    from towtank.scenario.layout import Layout
    from towtank.scenario.model import Scenario


class Use(Section):
    use: str = Field(description="`module:attribute`.")
    args: Annotated[dict[str, Any], BeforeValidator(typed)] = {}


class ControllerUse(Use):
    clusters: list[Name] = Field(default=[], description="Clusters or groups; by default all.")


class PluginUse(ControllerUse):
    scheduler: Literal["proxy", "candidate", "default"]


def build_extensions(scenario: "Scenario", layout: "Layout") -> tuple[tuple[Extension, ...], dict[str, str]]:
    """The fleet's extensions, and the text of the modules that must travel with them."""
    built = []
    for section, uses in (("plugins", scenario.plugins), ("controllers", scenario.controllers)):
        for index, use in enumerate(uses):
            clusters = [
                name for each in use.clusters for name in layout.clusters_of(each, [section, index, "clusters"])
            ]
            role = use.scheduler if isinstance(use, PluginUse) else "controller"
            built.append(Extension(use.use, role, tuple(clusters), use.args))
    return tuple(built), {}
