"""The columns of the tables that `kubectl get` prints."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from towtank.kubeapi.resource import Column
from towtank.manifests.fields import Json, dig

NONE = "<none>"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
# An age below each of these limits is written in these units.
_UNITS = ((120, "s"), (600, "ms"), (3 * 3600, "m"), (8 * 3600, "hm"), (48 * 3600, "h"), (8 * 86400, "dh"))


def at(*path: str) -> Callable[[Json], Any]:
    return lambda manifest: NONE if (found := dig(manifest, *path)) in (None, "") else found


def each_of(manifest: Json, *path: str) -> list[Json]:
    found = dig(manifest, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def pairs(mapping: object) -> str:
    return ", ".join(f"{key}={value}" for key, value in mapping.items()) if isinstance(mapping, dict) else NONE


def since(stamp: object) -> str:
    try:
        seconds = max(0, int(time.time() - datetime.fromisoformat(str(stamp)).timestamp()))
    except ValueError:
        return "<unknown>"
    text = ""
    for unit in next((units for limit, units in _UNITS if seconds < limit), "d"):
        count, seconds = divmod(seconds, _SECONDS[unit])
        text += f"{count}{unit}" if count or not text else ""
    return text


NAME = Column("Name", at("metadata", "name"))
AGE = Column("Age", lambda manifest: since(manifest["metadata"].get("creationTimestamp")))
