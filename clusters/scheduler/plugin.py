"""What a scheduler plugin is: a class with a method for each extension point that it takes part in.

Return None to let a pod pass. A method that makes API calls is `async`; any other is a plain function.
`pre_enqueue` and the scoring methods must be plain.
"""

import enum
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, TypeVar

from clusters.objects import Pod
from clusters.scheduler.cache import NodeInfo

if TYPE_CHECKING:
    from clusters.scheduler.handle import Handle

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]

MAX_SCORE = 100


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


class Plugin:
    name: str = ""
    # Which events wake a pod that this plugin rejected.
    events: ClassVar[Event] = Event.ALL
    weight: int = 1

    def __init__(self, handle: "Handle") -> None:
        self.handle = handle
        self.name = self.name or type(self).__name__

    def takes_part(self, point: str) -> bool:
        return getattr(type(self), point) is not getattr(Plugin, point)

    def pre_enqueue(self, pod: Pod) -> Status | None:
        """Keep a pod out of the active queue until it is updated."""
        return None

    def pre_filter(self, state: CycleState, pod: Pod) -> MaybeAsync[Status | None]:
        return None

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> MaybeAsync[Status | None]:
        return None

    def post_filter(self, state: CycleState, pod: Pod, rejections: Rejections) -> MaybeAsync[Status | None]:
        """Runs when no node fits, until one plugin nominates a node."""
        return None

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        return None

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        return 0

    def normalize_scores(self, state: CycleState, pod: Pod, scores: list[int]) -> list[int]:
        """Bring the scores, which are in the order of `pre_score`'s nodes, into 0 to 100."""
        return scores

    def reserve(self, state: CycleState, pod: Pod, node: str) -> MaybeAsync[Status | None]:
        return None

    def unreserve(self, state: CycleState, pod: Pod, node: str) -> MaybeAsync[None]:
        """Runs, for every plugin, when Reserve or anything after it fails."""
        return None

    def permit(self, state: CycleState, pod: Pod, node: str) -> MaybeAsync[Status | None]:
        """An async permit waits in the binding cycle, so other pods are scheduled meanwhile."""
        return None

    def pre_bind(self, state: CycleState, pod: Pod, node: str) -> MaybeAsync[Status | None]:
        return None

    def bind(self, state: CycleState, pod: Pod, node: str) -> MaybeAsync[Status | None]:
        return SKIP

    def post_bind(self, state: CycleState, pod: Pod, node: str) -> MaybeAsync[None]:
        return None


class ScoresAtOnce(Plugin):
    """A default plugin that scores every pod. It takes all nodes in one call, since that is the cycle's inner loop."""

    def takes_part(self, point: str) -> bool:
        return point == "score" or super().takes_part(point)

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        """From 0 to 100, in the order of `nodes`."""
        raise NotImplementedError


def scale_to_highest(scores: list[int], *, reverse: bool = False) -> list[int]:
    """The usual normalisation: the highest raw score becomes 100, or with `reverse` 0."""
    highest = max(scores)
    scaled = [MAX_SCORE * score // highest for score in scores] if highest else scores
    return [MAX_SCORE - score for score in scaled] if reverse else scaled
