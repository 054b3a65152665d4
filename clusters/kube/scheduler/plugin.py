"""What a scheduler plugin is: a class with a method for each extension point that it takes part in.

Return None to let a pod pass. A method that makes API calls is `async`; any other is a plain function.
`pre_enqueue` and the scoring methods must be plain.
"""

from collections.abc import Awaitable, Hashable, Sequence
from typing import ClassVar, TypeAlias, TypeVar

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.status import SKIP, CycleState, Event, Rejections, Status

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]

MAX_SCORE = 100


class Plugin:
    name: str = ""
    # Which events wake a pod that this plugin rejected.
    events: ClassVar[Event] = Event.ALL
    weight: int = 1

    def __init_subclass__(cls) -> None:
        # An inherited shortcut would bypass a subclass's own way to score, or to filter.
        if "score_all" not in vars(cls) and {"score", "normalize_scores"} & vars(cls).keys():
            cls.score_all = Plugin.score_all  # type: ignore[method-assign]
        if "filter_key" not in vars(cls):
            cls.filter_key = Plugin.filter_key  # type: ignore[method-assign]

    def __init__(self, handle: Handle) -> None:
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

    def filter_key(self, pod: Pod) -> Hashable | None:
        """If Filter reads only the node and a part of the pod, this gives that part. Its rejections are then kept."""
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

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        """The normalised scores. This is the cycle's inner loop, so a plugin may give a quicker way to the same."""
        return self.normalize_scores(state, pod, [self.score(state, pod, node) for node in nodes])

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


POINTS = (
    "pre_enqueue", "pre_filter", "filter", "post_filter", "pre_score", "score", "normalize_scores",
    "reserve", "unreserve", "permit", "pre_bind", "bind", "post_bind",
)  # fmt: skip


def scale_to_highest(scores: list[int], *, reverse: bool = False) -> list[int]:
    """The usual normalisation: the highest raw score becomes 100, or with `reverse` 0."""
    highest = max(scores)
    scaled = [MAX_SCORE * score // highest for score in scores] if highest else scores
    return [MAX_SCORE - score for score in scaled] if reverse else scaled
