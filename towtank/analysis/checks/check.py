"""What a check is. It judges the log, and never looks at which switches are on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.pods import PodTable
from towtank.analysis.replay.life import LifeObserver
from towtank.analysis.replay.replay import Replay


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    pod: str
    at: float
    # One sentence that names the pod, the place, the seconds lost and the cause.
    detail: str
    cluster: str = ""
    seconds: float = 0.0

    def to_data(self) -> dict[str, Any]:
        return {
            "check": self.check,
            "pod": self.pod,
            "at": round(self.at, 3),
            "detail": self.detail,
            "cluster": self.cluster,
            "seconds": round(self.seconds, 3),
        }


class Check:
    """Give it a method for each type of record that it wants: `on_pod_written(self, record)`, and so on."""

    name: ClassVar[str]
    # What a finding means, in one line.
    meaning: ClassVar[str] = ""
    # The switches that answer it.
    cures: ClassVar[tuple[str, ...]] = ()

    def __init__(self, pods: PodTable) -> None:
        # Each record reaches this table before it reaches the check.
        self.pods = pods
        self.findings: list[Finding] = []

    def report(self, pod: str, at: float, detail: str, cluster: str = "", seconds: float = 0.0) -> None:
        self.findings.append(Finding(self.name, pod, at, detail, cluster, seconds))

    def finish(self, end: float) -> Iterable[Finding]:
        """Called once, when the run is over."""
        return self.findings


class BuiltInCheck(Check, LifeObserver):
    """It may also follow the shared life cycle, and ask the replay about nodes and faults."""

    # What an operator can do about its findings without a patch.
    advice: ClassVar[str] = ""

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self.replay = pods
        pods.events.add(self)

    @classmethod
    def build(cls, attribution: Attribution) -> "BuiltInCheck":
        return cls(attribution.replay)

    def run_ended(self, end: float) -> None:
        """Report what is still going on, or what can be judged only now."""

    def finish(self, end: float) -> Iterable[Finding]:
        self.run_ended(end)
        return self.findings


class CauseCheck(BuiltInCheck):
    """It also asks attribution about work, obstacles and nominations."""

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution.replay)
        self.attribution = attribution

    @classmethod
    def build(cls, attribution: Attribution) -> BuiltInCheck:
        return cls(attribution)
