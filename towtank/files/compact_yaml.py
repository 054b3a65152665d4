"""Writes YAML in which whatever fits on one line takes one line.

PyYAML's dumper can only put all mappings on one line or the innermost ones, and takes minutes over a large cluster.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

_WIDTH = 160
# Text that every YAML reader takes for text, or for the same whole number.
_PLAIN = re.compile(r"[A-Za-z][\w./-]*|\d+(\.\d+)?(m|s|h|d|k|[KMGTP]i?)|0|[1-9]\d{0,17}", re.A)
_WORDS = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})


def to_yaml(data: dict[str, Any]) -> str:
    lines = []
    for key, value in data.items():
        if isinstance(value, list):
            lines += [f"{key}:", *_block(value, "  ")]
        else:
            lines += _block({key: value}, "")
    return "\n".join(lines) + "\n"


def _block(data: Any, indent: str) -> Iterator[str]:
    if isinstance(data, list):
        for item in data:
            if (line := _one_line(item, _WIDTH - len(indent) - 2)) is not None:
                yield f"{indent}- {line}"
            else:
                lines = _block(item, indent + "  ")
                yield f"{indent}- {next(lines).lstrip()}"
                yield from lines
        return
    for key, value in data.items():
        head = f"{indent}{_scalar(key)}:"
        if (line := _one_line(value, _WIDTH - len(head) - 1)) is not None:
            yield f"{head} {line}"
        else:
            yield head
            yield from _block(value, indent + "  ")


def _one_line(data: Any, room: int) -> str | None:
    if not isinstance(data, dict | list):
        return _scalar(data)
    parts = []
    for key, value in data.items() if isinstance(data, dict) else ((None, item) for item in data):
        if (text := _one_line(value, room)) is None:
            return None
        parts.append(text if key is None else f"{_scalar(key)}: {text}")
        if (room := room - len(parts[-1]) - 2) < 0:
            return None
    return ("{%s}" if isinstance(data, dict) else "[%s]") % ", ".join(parts)


def _scalar(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value) and value.lower() not in _WORDS:
        return value
    # JSON would write a character beyond U+FFFF as two escapes, which YAML refuses.
    return re.sub(r"[^ -~]", lambda match: f"\\U{ord(match[0]):08x}", json.dumps(value, ensure_ascii=False))
