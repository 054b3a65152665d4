"""Reads what the command line, or Python, asks to replay."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from towtank.errors import InputError
from towtank.importing.history import HistoryRequest
from towtank.importing.replayable import how_to_dump
from towtank.manifests.names import object_name
from towtank.scenario.cluster import DEFAULT_SOURCE


def request_of(
    dumps: Sequence[str], *, apply: Sequence[str], delete: Sequence[str], since: str | None, ignore: Sequence[str]
) -> HistoryRequest:
    """Raises InputError."""
    source: list[str] = []
    targets: dict[str, list[str]] = {}
    for word in dumps:
        name, file = _named(word)
        (targets.setdefault(name, []) if name else source).append(file)
    source += targets.pop(DEFAULT_SOURCE, [])
    if not source and targets:
        # The first name is then that of the lone cluster, the manager or the source.
        source = targets.pop(first := next(iter(targets)))
        apply, delete = ([word.removeprefix(f"{first}=") for word in words] for words in (apply, delete))
    if not source:
        raise InputError(f"there is nothing to replay; name a dump\n{how_to_dump()}")
    name = re.sub(r"[^\w-]+", "-", Path(source[0]).name.partition(".")[0]).strip("-")[:60] or "history"
    return HistoryRequest(name, source, targets, None if since is None else _time(since), apply, delete, ignore)


def _named(word: str) -> tuple[str, str]:
    if "=" not in word or Path(word).exists():
        return "", word
    name, _, file = word.partition("=")
    try:
        object_name(name)
    except ValueError as error:
        raise InputError(f"{word}: there is no such file, and as NAME=FILE, {error}") from None
    if not file:
        raise InputError(f"{word}: write it as NAME=FILE")
    # Shells leave a ~ alone after the equals sign.
    return name, str(Path.home() / file[2:]) if file.startswith("~/") else file


def _time(text: str) -> float:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--since: {text!r} is not a time; write it like 2025-03-01T12:00:00Z") from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
