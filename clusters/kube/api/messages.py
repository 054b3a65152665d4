"""What travels between a client and an API server. protos/fabric.proto mirrors these, field for field."""

from collections.abc import Callable
from typing import Literal

from towtank.clusters.kube.objects import Object, Patch, Value

Verb = Literal[
    "get", "list", "watch", "create", "update", "update_status", "patch", "bind", "delete", "delete_collection", "close"
]  # fmt: skip
READS = ("get", "list", "watch")
Code = Literal[
    "ok", "not_found", "already_exists", "conflict", "forbidden", "internal", "unavailable", "timeout"
]  # fmt: skip
Change = Literal["written", "deleted", "broken"]


class Selector(Value, frozen=True):
    """Which objects a list or a watch is about."""

    label: str = ""
    value: str = ""
    # The rest is for pods. A scheduler follows those that hold a node or wait for it, until they finish.
    scheduler: str = ""
    bound: bool = False


class Request(Value, frozen=True):
    id: int
    # The sender's address.
    client: str
    verb: Verb
    kind: str
    namespace: str
    name: str
    # How long the answer will travel. The sender draws both ways at once.
    way_back: float
    # The sender stops listening then, and a server that comes to the request later drops it.
    deadline: float | None = None
    object: Object | None = None
    patch: Patch | None = None
    selector: Selector | None = None
    node: str = ""
    # Preconditions, for bind and delete.
    uid: str = ""
    version: int = 0


class OutsideRequest(Request, frozen=True, kw_only=True):
    """A call from a client outside the model, such as kubectl. It is made beside its server, so it has no twin."""

    # Does what the call asks, when the server comes to it. The caller takes the result from there.
    carry_out: Callable[[], None]


class Reply(Value, frozen=True):
    id: int
    objects: tuple[Object, ...] = ()
    code: Code = "ok"
    message: str = ""


class WatchEvent(Value, frozen=True):
    # This is the id of the request that opened the watch.
    id: int
    change: Change
    object: Object | None = None


Message = Request | Reply | WatchEvent
