"""Judges a change by its runs, against those of the scenario as it stands on the same seeds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from towtank.advising.change import Change
from towtank.analysis.latency import percentile
from towtank.analysis.statistics import Estimate, paired_change
from towtank.running.run import Run
from towtank.terminal import counted, some

Verdict = Literal["helps", "unclear", "no gain", "rejected"]
# A gain below this share of the wait is not worth a change to a fleet, however certain it is.
_LEAST_GAIN = 0.01
# Runs end at different times, so cost is taken for each hour of a run: these are the summary's keys, and their units.
COSTS = {"money": "in money an hour", "gpuHours": "GPUs", "nodeHours": "nodes"}
# The checks that find work done twice.
_DOUBLING = ("double-bind", "double-run")
# Where work is doubled already, any change moves the count by chance. A rise is held against it at this confidence.
_SUSPICION = 0.8


@dataclass(frozen=True)
class Figures:
    """Of one run."""

    mean_wait: float
    p99_wait: float
    # By group, the pods that were never scheduled.
    stranded: Counter[str]
    findings: Counter[str]
    cost: dict[str, float]

    @classmethod
    def of(cls, run: Run) -> "Figures":
        stranded = [pod for pod in run.pods.values() if pod.scheduled is None and pod.deleted is None]
        # A refused pod waits for good, though the run does not wait for it.
        waits = sorted(
            run.scenario.until - pod.created
            if pod.refused is not None
            else pod.scheduling_latency(run.summary["modelSeconds"])
            for pod in run.pods.values()
        )
        groups, checks = Counter(pod.group for pod in stranded), Counter(each.check for each in run.findings)
        hours, spent = run.summary["modelSeconds"] / 3600 or 1.0, run.summary["cost"]
        cost = {key: spent[key]["provisioned"] / hours for key in COSTS if key in spent}
        return cls(fmean(waits or [0.0]), percentile(waits, 0.99), groups, checks, cost)

    @property
    def doubled(self) -> int:
        return sum(self.findings[check] for check in _DOUBLING)


@dataclass(frozen=True)
class Outcome:
    changes: tuple[Change, ...]
    before: Sequence[Figures]
    after: Sequence[Figures]

    @property
    def mean_wait(self) -> float:
        return fmean(each.mean_wait for each in self.after)

    @property
    def gain(self) -> Estimate:
        """Seconds less that a pod waits on average."""
        return paired_change([each.mean_wait for each in self.after], [each.mean_wait for each in self.before])

    @property
    def gain_share(self) -> float:
        return self.gain.mean / (fmean(each.mean_wait for each in self.before) or 1.0)

    @property
    def cost(self) -> dict[str, Estimate]:
        return {
            key: paired_change([each.cost[key] for each in self.before], [each.cost[key] for each in self.after])
            for key in COSTS
            if all(key in each.cost for each in (*self.before, *self.after))
        }

    @property
    def stranding(self) -> str:
        """Pods are counted by group, because in an overloaded fleet it is chance which of them are left."""
        worst = max((after.stranded - before.stranded for before, after in self._pairs), key=Counter.total)
        return f"it strands {counted(worst.total(), 'pod')} of {some(sorted(worst))}" if worst else ""

    @property
    def doubled(self) -> tuple[int, int]:
        """How often work was bound or run twice on all the seeds, before and after."""
        return sum(each.doubled for each in self.before), sum(each.doubled for each in self.after)

    @property
    def objection(self) -> str:
        """Why it must not be made, if there is a reason."""
        before, after = self.doubled
        rise = paired_change([each.doubled for each in self.before], [each.doubled for each in self.after])
        on_a_clean_seed = any(second.doubled and not first.doubled for first, second in self._pairs)
        if self.stranding or after <= before or not (on_a_clean_seed or rise.excludes_zero(_SUSPICION)):
            return self.stranding
        return f"it adds double binds ({after} against {before}, over {counted(len(self.after), 'seed')})"

    @property
    def new_findings(self) -> list[str]:
        """The checks that find something only with the change."""
        checks = {check for each in self.after for check in each.findings}
        return sorted(check for check in checks if not self._findings(check)[0])

    @property
    def verdict(self) -> Verdict:
        if self.objection:
            return "rejected"
        if self.gain_share < _LEAST_GAIN:
            return "no gain"
        return "helps" if self.gain.excludes_zero() else "unclear"

    @property
    def _pairs(self) -> list[tuple[Figures, Figures]]:
        return list(zip(self.before, self.after, strict=True))

    def _findings(self, check: str) -> tuple[int, int]:
        return sum(each.findings[check] for each in self.before), sum(each.findings[check] for each in self.after)
