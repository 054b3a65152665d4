"""The JSON Schema of scenario files. `python -m towtank.scenario.schema` writes schema.json afresh."""

import json
from pathlib import Path
from typing import Any

from towtank.clusters.fleet.switches import SWITCHES
from towtank.scenario.model import Scenario
from towtank.scenario.systems import system_names
from towtank.scenario.tuning import SETTINGS

SCHEMA_FILE = Path(__file__).with_name("schema.json")


def schema_text() -> str:
    schema = Scenario.model_json_schema(by_alias=True)
    schema["properties"]["system"]["enum"] = system_names()
    for section in (schema, *(schema["$defs"][name] for name in ("Remedy", "Source", "Target"))):
        _name_choices(section["properties"])
    for section in (schema, *schema["$defs"].values()):
        for key, field in section.get("properties", {}).items():
            _loosen(field, optional=key not in section.get("required", ()))
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "towtank scenario"}
    return json.dumps(head | schema | head, indent=1) + "\n"


def _name_choices(properties: dict[str, Any]) -> None:
    """Pydantic checks switches and settings in code, where an editor cannot see their names."""
    for key in ("with", "without"):
        if key in properties:
            properties[key]["items"] = {"enum": list(SWITCHES)}
    properties["settings"]["additionalProperties"] = False
    properties["settings"]["properties"] = {
        name: {"description": field.metadata["help"], "type": ["string", "number", "boolean"]}
        for name, field in SETTINGS.items()
    }


def _loosen(field: dict[str, Any], *, optional: bool) -> None:
    """An empty key counts as absent, and a name may look like a number."""
    field.pop("title", None)
    if "type" in field and "enum" not in field and "const" not in field:
        types = field["type"] if isinstance(field["type"], list) else [field["type"]]
        field["type"] = list(dict.fromkeys([*types, *["number"] * ("string" in types), *["null"] * optional]))


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text(), encoding="utf-8")
