"""What became of a pod in each target, and which targets behaved alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

CandidateState = Literal[
    "asked",
    "no quota",
    "admitted",
    "not created",
    "gated",
    "queued",
    "no fit",
    "reserved",
    "retrying",
    "held",
    "bound",
    "gone",
]

_LONGEST_HISTORY = 400


def shorten(history: list[Any]) -> None:
    """A pod may be retried for months, so a long history keeps only its beginning and its end."""
    if len(history) > _LONGEST_HISTORY:
        del history[_LONGEST_HISTORY // 4 : -_LONGEST_HISTORY // 4]


@dataclass(slots=True, eq=False)
class TargetTimeline:
    """One pod in one target. Times are in seconds."""

    stage: CandidateState = "gone"
    note: str = ""
    changes: list[tuple[float, CandidateState, str]] = field(default_factory=list)
    # The reason of the failure that the target shows to the source, which may be out of date. "" if it shows none.
    condition: str = ""
    conditions: list[tuple[float, str]] = field(default_factory=list)
    # What the source did, or made of what it read, in its system's words.
    observations: list[tuple[float, str, str]] = field(default_factory=list)
    # Whether the source ever chose this target, and whether it ever gave up on it by mistake.
    chosen: bool = False
    misread: bool = False
    # Why the target cannot create the pod, until it can.
    refusal: str = ""
    # Whether the candidate's latest attempt found a node.
    has_room: bool = False
    # When the present candidate was bound, and whether a binding cycle of its has timed out.
    bound: float | None = None
    binding_timed_out: bool = False

    def enter(self, at: float, stage: CandidateState, note: str = "") -> None:
        if stage != self.stage or note != self.note:
            self.stage, self.note = stage, note
            self.changes.append((at, stage, note))
            shorten(self.changes)

    def show(self, at: float, condition: str) -> None:
        self.condition = condition
        self.conditions.append((at, condition))
        shorten(self.conditions)

    def observe(self, at: float, what: str, note: str = "") -> None:
        self.observations.append((at, what, note))
        shorten(self.observations)


class SimilarTargets(NamedTuple):
    targets: list[str]
    # The first target's.
    timeline: TargetTimeline


def group_similar(timelines: Mapping[str, TargetTimeline]) -> list[SimilarTargets]:
    """Groups targets that went through the same stages for the same reasons. The most informative come first."""
    groups: dict[object, SimilarTargets] = {}
    # By length first, so that eu-2 comes before eu-10.
    for target in sorted(sorted(timelines), key=len):
        timeline = timelines[target]
        stages = {(stage, note) if stage in ("no fit", "not created") else stage for _, stage, note in timeline.changes}
        observed = {what for _, what, _ in timeline.observations}
        # A target that was chosen is never grouped with another.
        key = (frozenset(stages - {"gone", "queued"}), frozenset(observed), timeline.chosen and target)
        if key in groups:
            groups[key].targets.append(target)
        else:
            groups[key] = SimilarTargets([target], timeline)
    return sorted(groups.values(), key=_rank)


def _rank(group: SimilarTargets) -> tuple[bool, bool, bool, int]:
    timeline = group.timeline
    bound = any(stage == "bound" for _, stage, _ in timeline.changes)
    return (not timeline.misread, not bound, not timeline.observations, -len(group.targets))
