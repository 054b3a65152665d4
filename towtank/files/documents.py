"""YAML and JSON as plain data in which every scalar is text, with the line of each key.

The schema decides what is a number, so a label written `yes` or `1.30` stays as it was written.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from towtank.errors import InputError

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"

FieldPath = Sequence[str | int]


class Bare(str):
    """A scalar that was written without quotes."""

    __slots__ = ()


def typed(data: Any) -> Any:
    """`data` with YAML's own types, for the places that have no schema."""
    if isinstance(data, dict):
        return {key: typed(value) for key, value in data.items()}
    if isinstance(data, list):
        return [typed(item) for item in data]
    if isinstance(data, Bare):
        value = yaml.safe_load(str(data))
        return value if isinstance(value, bool | int | float) else str(data)
    return data


@dataclass(frozen=True)
class Document:
    name: str
    data: Any
    _root: yaml.Node

    def line(self, path: FieldPath) -> int:
        """The line of the field at `path`, or of the nearest one above it that exists."""
        node, line = self._root, self._root.start_mark.line
        for step in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == step:
                        node, line = value, key.start_mark.line
        return int(line) + 1


def parse_documents(text: str, name: str) -> list[Document]:
    """Every document that is not empty."""
    try:
        roots = [root for root in yaml.compose_all(text, _Loader) if root.tag != _NULL]
        return [Document(name, _plain(root, name), root) for root in roots]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{name}:{line}: not valid YAML: {error.problem}; check the indentation, brackets and quotes here"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: not valid YAML: {error}") from None
    except RecursionError:
        raise InputError(f"{name}: nested too deeply, or an alias refers to itself") from None


def _plain(node: yaml.Node, name: str) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag == _NULL else node.value if node.style else Bare(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, name) for item in node.value]
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in node.value:
        where = f"{name}:{key.start_mark.line + 1}"
        if key.tag == _MERGE:
            for part in reversed(value.value if isinstance(value, yaml.SequenceNode) else [value]):
                if not isinstance(part, yaml.MappingNode):
                    raise InputError(f"{where}: only a mapping can be merged with <<")
                merged |= _plain(part, name)
        elif not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{where}: a key must be plain text; quote it")
        elif key.value in own:
            raise InputError(f"{where}: {key.value}: this key is repeated; keep one")
        else:
            own[key.value] = _plain(value, name)
    return merged | own
