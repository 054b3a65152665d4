"""Finds a scenario, by its path or among the built-in ones, and reads it."""

from pathlib import Path

from towtank.errors import InputError, suggest
from towtank.files.documents import parse_documents
from towtank.files.text import read_text
from towtank.scenario.model import Scenario

_BUILT_IN = Path(__file__).parent / "builtin"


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
    documents = parse_documents(read_text(path), str(path))
    if not documents:
        raise InputError(f"{path}:1: the file is empty; start it with `apiVersion: towtank/v1`")
    if isinstance(first := documents[0].data, dict) and "kind" in first and "targets" not in first:
        raise InputError(f"{path}: this is a Kubernetes manifest, not a scenario; make one with `towtank import`")
    if len(documents) > 1:
        raise InputError(f"{path}:{documents[1].line([])}: a second document; a file holds one scenario")
    data = documents[0].data
    return Scenario.parse(
        {"name": path.stem, **data} if isinstance(data, dict) else data, documents[0], trust_code=trust_code
    )
