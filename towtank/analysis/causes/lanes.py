"""What became of a pod in each target, and which targets behaved alike."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Stage = Literal["asked", "not created", "queued", "no fit", "reserved", "retrying", "held", "bound", "gone"]
MarkKind = Literal["allowed", "stale refusal", "stale read", "no answer", "timed out", "error"]

_LONGEST_HISTORY = 400


def thin(history: list[Any]) -> None:
    """A pod may be retried for months. Its timeline keeps the beginning and the end."""
    if len(history) > _LONGEST_HISTORY:
        del history[_LONGEST_HISTORY // 4 : -_LONGEST_HISTORY // 4]


class Lane:
    """One target. Times are in seconds."""

    __slots__ = (
        "bound",
        "changes",
        "condition",
        "conditions",
        "has_room",
        "marks",
        "note",
        "passed",
        "refusal",
        "stage",
        "timed_out",
    )

    def __init__(self) -> None:
        self.stage: Stage = "gone"
        self.note = self.condition = ""
        # Why the target cannot create the pod, until it can.
        self.refusal = ""
        self.changes: list[tuple[float, Stage, str]] = []
        # The reason of the chaperon's PodScheduled=False, which is all that the proxy sees; "" once there is none.
        self.conditions: list[tuple[float, str]] = []
        # What the proxy did, or made of it.
        self.marks: list[tuple[float, MarkKind, str]] = []
        # Whether the candidate's latest attempt found a node, and whether Filter's latest look said so.
        self.has_room = self.passed = False
        # When the present candidate was bound, and whether a reservation of its has run out.
        self.bound: float | None = None
        self.timed_out = False

    def enter(self, at: float, stage: Stage, note: str = "") -> None:
        if stage != self.stage or note != self.note:
            self.stage, self.note = stage, note
            self.changes.append((at, stage, note))
            thin(self.changes)

    def show(self, at: float, condition: str) -> None:
        self.condition = condition
        self.conditions.append((at, condition))
        thin(self.conditions)

    def mark(self, at: float, kind: MarkKind, note: str = "") -> None:
        self.marks.append((at, kind, note))
        thin(self.marks)


class Alike(NamedTuple):
    targets: list[str]
    # The first target's.
    lane: Lane


def fold(lanes: Mapping[str, Lane]) -> list[Alike]:
    """Targets that went through the same stages for the same reasons. The most telling come first."""
    groups: dict[object, Alike] = {}
    # By length first, so that eu-2 comes before eu-10.
    for target in sorted(sorted(lanes), key=len):
        lane = lanes[target]
        stages = {(stage, note) if stage in ("no fit", "not created") else stage for _, stage, note in lane.changes}
        # A target that the proxy chose has a story of its own.
        marks = {target if kind == "allowed" else kind for _, kind, _ in lane.marks}
        key = (frozenset(stages - {"gone", "queued"}), frozenset(marks))
        if key in groups:
            groups[key].targets.append(target)
        else:
            groups[key] = Alike([target], lane)
    return sorted(groups.values(), key=_rank)


def _rank(group: Alike) -> tuple[bool, bool, bool, int]:
    kinds = {kind for _, kind, _ in group.lane.marks}
    bound = any(stage == "bound" for _, stage, _ in group.lane.changes)
    return ("stale read" not in kinds, not bound, not kinds, -len(group.targets))
