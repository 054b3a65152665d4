"""Finds a scenario, by its path or among the built-in ones, and reads it."""

import re
from pathlib import Path

from towtank.errors import InputError, suggest
from towtank.files.compact_yaml import to_yaml
from towtank.files.documents import parse_documents, typed
from towtank.files.text import read_text
from towtank.scenario.model import Scenario

_BUILT_IN = Path(__file__).parent / "builtin"
# One of these stands beside each scenario in a folder that towtank wrote.
_INDEXES = ("summary.json", "search.json", "sweep.json", "advice.json", "export.json")
# What is left of an import's marks after a user's edits: its assumptions, or the labels that it gives nodes.
_IMPORTED = re.compile(r"(?ms)^assumptions:|\AapiVersion: towtank/v1\nname: .*beta\.kubernetes\.io/os: ")


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN.glob("*.yaml"), key=lambda path: path.stem)}


def load_scenario(source: str | Path, *, trust_code: bool = False) -> Scenario:
    """`source` is a file, a built-in scenario's name, or a result folder. Raises InputError."""
    path = Path(source)
    if not path.is_file() and str(source) in built_in():
        path = built_in()[str(source)]
    elif (path / "scenario.yaml").is_file():
        path /= "scenario.yaml"
    elif not path.exists():
        hint = suggest(str(source), built_in(), otherwise="see `towtank list scenarios`")
        raise InputError(f"{source}: no such file or built-in scenario; {hint}")
    text = read_text(path)
    documents = parse_documents(text, str(path))
    if not documents:
        raise InputError(f"{path}:1: the file is empty; start it with `apiVersion: towtank/v1`")
    if isinstance(first := documents[0].data, dict) and "kind" in first and "targets" not in first:
        raise InputError(f"{path}: this is a Kubernetes manifest, not a scenario; make one with `towtank import`")
    if len(documents) > 1:
        raise InputError(f"{path}:{documents[1].line([])}: a second document; a file holds one scenario")
    data = documents[0].data
    if not isinstance(data, dict):
        return Scenario.parse(data, documents[0])
    data = {"name": path.stem, **data}
    try:
        return Scenario.parse(data, documents[0], trust_code=trust_code)
    except InputError:
        # Earlier releases wrote names and labels that Kubernetes would refuse, and their files must still open.
        lenient = Scenario.parse(data | {"allowInvalidNames": True}, documents[0], trust_code=trust_code)
        if _is_generated(path, text, documents[0].data, lenient):
            return lenient
        raise


def _is_generated(path: Path, text: str, data: object, scenario: Scenario) -> bool:
    """Whether towtank wrote the file. No release left a mark in one, so this goes by its folder and its layout."""
    if any(path.with_name(index).is_file() for index in _INDEXES) or _IMPORTED.search(text):
        return True
    if text.startswith("apiVersion: towtank/v1\nname: ") and text == to_yaml(typed(data)):
        return True
    return text == scenario.to_yaml().replace("allowInvalidNames: true\n", "", 1)
