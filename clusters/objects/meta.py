"""What all API objects share."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct

Labels = Mapping[str, str]
# CPU in thousandths of a core; everything else in whole units, so memory in bytes.
Resources = Mapping[str, int]


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """Immutable, so that servers, caches and the log can share one copy."""


class Object(Value, frozen=True, kw_only=True, tag_field="kind", tag=True):
    namespaced: ClassVar[bool] = True

    name: str
    namespace: str = ""
    uid: str = ""
    # The resourceVersion. It counts the writes to this one object.
    version: int = 0
    created: float = 0.0
    labels: Labels = {}
    annotations: Labels = {}
    finalizers: tuple[str, ...] = ()
    # The UID of the object, in the same cluster, without which this one is garbage.
    owner: str = ""
    deleting: bool = False

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"
