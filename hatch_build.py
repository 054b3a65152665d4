"""Puts `actors/` and `clusters/` into the wheel's `towtank/`, which is the one name that we install."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NestFolders(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # The same setting in pyproject.toml would also give an editable install copies, which hide the checkout.
        if version != "editable":
            build_data["force_include"] |= {name: f"towtank/{name}" for name in ("actors", "clusters")}
