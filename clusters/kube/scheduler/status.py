"""What plugins and the scheduler tell each other."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Event(enum.IntFlag):
    """Changes in a cluster that may make room for a waiting pod."""

    POD_ADDED = enum.auto()
    POD_UPDATED = enum.auto()
    POD_DELETED = enum.auto()
    NODE_ADDED = enum.auto()
    NODE_LABELS = enum.auto()
    NODE_TAINTS = enum.auto()
    NODE_ALLOCATABLE = enum.auto()
    NODE_ANNOTATIONS = enum.auto()
    CLAIM_ADDED = enum.auto()
    NODE_UPDATED = NODE_LABELS | NODE_TAINTS | NODE_ALLOCATABLE | NODE_ANNOTATIONS
    POD_ANY = POD_ADDED | POD_UPDATED | POD_DELETED
    ALL = POD_ANY | NODE_ADDED | NODE_UPDATED | CLAIM_ADDED


@dataclass(frozen=True, slots=True)
class Status:
    """Why a pod does not simply pass."""

    code: Literal["unschedulable", "unresolvable", "error", "skip", "nominate"]
    reasons: tuple[str, ...] = ()
    # From PostFilter: the node to nominate, or "" to take a nomination back.
    node: str | None = None

    @classmethod
    def unschedulable(cls, *reasons: str) -> "Status":
        """No room now; preempting other pods might make some."""
        return cls("unschedulable", reasons)

    @classmethod
    def unresolvable(cls, *reasons: str) -> "Status":
        """No room, and preemption would not help."""
        return cls("unresolvable", reasons)

    @classmethod
    def error(cls, message: str) -> "Status":
        """Something went wrong; the pod backs off and is tried again."""
        return cls("error", (message,))

    @classmethod
    def skip(cls) -> "Status":
        """From PreFilter or PreScore: leave this plugin's Filter or Score out. From Bind: let the next bind."""
        return cls("skip")

    @classmethod
    def nominate(cls, node: str) -> "Status":
        """From PostFilter: room is being made on `node`."""
        return cls("nominate", node=node)

    @property
    def message(self) -> str:
        return ", ".join(self.reasons)


SKIP = Status.skip()

# What plugins remember during one attempt, each under its own name.
CycleState = dict[str, Any]
# By node: the plugin that rejected it, and why.
Rejections = Mapping[str, tuple[str, Status]]
# Where PreFilter may leave, in the cycle's state, the names of the only nodes that are worth filtering.
ONLY_NODES = "framework/only-nodes"


class Refusal(NamedTuple):
    plugin: str
    status: Status
