"""What all API objects share."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct

Labels = Mapping[str, str]
# CPU in thousandths of a core; everything else in whole units, so memory in bytes.
Resources = Mapping[str, int]

# An annotation on whatever a system makes for a submitted pod, with that pod's name. The log goes by it.
STANDS_FOR = "towtank/stands-for"
# A second annotation, on a pod that needs no further consent to run: when it gets a node, the submitted pod has one.
INSTANCE = "towtank/instance"
# An annotation on a submitted pod that only stands in for one that runs in another cluster. Its value is the system's.
PROXY = "towtank/proxy"


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """Immutable, so that servers, caches and the log can share one copy."""


class Object(Value, frozen=True, kw_only=True, tag_field="kind", tag=True):
    namespaced: ClassVar[bool] = True
    # For a kind with a status subresource other than Pod, the status that a new object gets.
    first_status: ClassVar[object] = None
    # The field that a patch's `quota` changes.
    quota_field: ClassVar[str] = ""
    # Whether pods may name an object of this kind as their owner.
    owns_pods: ClassVar[bool] = False
    # Whether its writes count against the setting `job-write-rate`.
    costly_to_write: ClassVar[bool] = False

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


def submitted_name(thing: Object) -> str:
    """The name of the user's pod that an object stands for."""
    return thing.annotations.get(STANDS_FOR, thing.name)


def plural(kind: str) -> str:
    """The name of a kind's resource: `pods`, `priorityclasses`."""
    name = kind.lower()
    return f"{name[:-1]}ies" if name.endswith("y") else f"{name}es" if name.endswith("s") else f"{name}s"
