"""Judges a change by its runs, against those of the scenario as it stands on the same seeds."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, NamedTuple, get_args

from towtank.advising.change import Change
from towtank.analysis.comparison.sides import Side, on_one_span
from towtank.analysis.cost.meter import HOUR, Usage
from towtank.analysis.cost.span import cost_until
from towtank.analysis.figures import OPEN_ENDED, all_work, one_row_each, undone
from towtank.analysis.statistics import Estimate, paired_change
from towtank.running.run import Run
from towtank.terminal import counted, some

Verdict = Literal["helps", "unclear", "no gain", "rejected"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)

# A gain below this share of the wait is not worth a change to a fleet, however certain it is.
_LEAST_GAIN = 0.01
# A shorter mean wait counts as this many seconds, since zero has no logarithm.
_LEAST_WAIT = 0.001
# A team is harmed if its mean wait grows by more than this share, and by more than this many seconds.
_HARM_SHARE, _HARM_SECONDS = 0.1, 1.0
# A team's loss is slight if it is below both this share of the whole gain and this many seconds.
_SLIGHT_SHARE, _SLIGHT_SECONDS = 0.02, 30.0
# A few seeds can prove little, so a team's wait that grows by this share is a risk even if noise could explain it.
_RISK_SHARE = 0.5
_LEAST_LOST_HOURS = 0.01
# A smaller change in the average of a cost is none.
_LEAST_COST = 0.05
# The summary's keys for what is provisioned, and their units as an average over time.
COSTS = {"money": "in money an hour", "gpuHours": "GPUs", "nodeHours": "nodes"}
# The checks that find work done twice.
DOUBLING = ("double-bind", "double-run")
# Any change moves a count or a team's wait by chance. A rise is held against it at this confidence.
_SUSPICION = 0.8


@dataclass(frozen=True)
class Figures:
    """The figures of one run."""

    summary: dict[str, Any]
    # By "job" or "pod" and by group, the work that did not run to its end.
    stranded: Counter[tuple[str, str]]
    findings: Counter[str]

    @classmethod
    def of(cls, run: Run) -> "Figures":
        left = (pod for pod in one_row_each(run.pods.values()) if pod.outcome in OPEN_ENDED)
        stranded = Counter(("job" if pod.work in run.jobs else "pod", pod.group) for pod in left)
        return cls(run.summary, stranded, Counter(each.check for each in run.findings))

    @classmethod
    def paired(cls, before: Sequence[Run], after: Sequence[Run]) -> tuple[list["Figures"], list["Figures"]]:
        """With the teams as a comparison has them, since a change may make work join or leave the queue `default`."""
        sides = on_one_span([Side("before", before, {}), Side("after", after, {})])
        first, second = (
            [
                replace(cls.of(run), summary=run.summary | {"teams": compared.summary["teams"]})
                for run, compared in zip(runs, side.runs, strict=True)
            ]
            for runs, side in zip((before, after), sides, strict=True)
        )
        return first, second

    @property
    def end(self) -> float:
        return float(self.summary["modelSeconds"])

    @property
    def doubled(self) -> int:
        return sum(self.findings[check] for check in DOUBLING)

    def lost_hours(self, measure: str) -> float:
        """The hours of running work that was preempted or lost its node."""
        return float(sum(loss[measure] for loss in self.summary["cost"]["lostWork"].values()))

    def of_team(self, team: str) -> dict[str, Any] | None:
        """The team "" is all of the work. None if the team has no work on this seed."""
        entry: dict[str, Any] | None = self.summary["teams"].get(team) if team else all_work(self.summary)
        return entry

    def mean_wait(self, team: str, until: float) -> float:
        """Work that waits for good counts up to `until`, or else the run that ends sooner would look better."""
        if not (entry := self.of_team(team)) or not entry["submitted"]:
            return 0.0
        for_good = sum(entry[outcome] for outcome in OPEN_ENDED)
        return float(entry["wait"]["mean"] + (until - self.end) * for_good / entry["submitted"])


class Effect(NamedTuple):
    """What a change does to one team, or to all of the work. Each pair is before and after, as means over the seeds."""

    mean_wait: tuple[float, float]
    p95_wait: tuple[float, float]
    undone: tuple[float, float]
    # Whether the mean wait is only a lower bound on some seed.
    is_bound: tuple[bool, bool]
    # Seconds less of the mean wait.
    gain: Estimate
    # The logarithm of the mean wait after over that before. Waits differ between seeds by a factor, and so do gains:
    # in seconds, even a change that ends all waiting is as noisy as the waits were.
    log_ratio: Estimate

    @property
    def ratio_interval(self) -> tuple[float, float]:
        """The least and the most that the wait of a typical seed is multiplied by, at 95% confidence."""
        return math.exp(self.log_ratio.low), math.exp(self.log_ratio.high)

    @property
    def is_slower(self) -> bool:
        return -self.gain.mean > max(_HARM_SECONDS, _HARM_SHARE * self.mean_wait[0])

    @property
    def is_beyond_noise(self) -> bool:
        return self.gain.excludes_zero(_SUSPICION)


@dataclass(frozen=True)
class Outcome:
    changes: tuple[Change, ...]
    before: Sequence[Figures]
    after: Sequence[Figures]
    # What the change adds to the nodes that run whether or not there is work, for each hour.
    standing_cost: Usage
    # How many more nodes it lets the autoscalers add, whether or not they do.
    allowance: int = 0

    @cached_property
    def whole(self) -> Effect:
        return self._effect("")

    @cached_property
    def teams(self) -> dict[str, Effect]:
        names = sorted({team for each in self.before for team in each.summary["teams"]})
        return {team: self._effect(team) for team in names}

    @property
    def gain(self) -> Estimate:
        return self.whole.gain

    @property
    def gain_share(self) -> float:
        return self.gain.mean / (self.whole.mean_wait[0] or 1.0)

    @property
    def rescued(self) -> float:
        """How much less work is left undone, on average."""
        return self.whole.undone[0] - self.whole.undone[1]

    @cached_property
    def cost(self) -> dict[str, Estimate]:
        """Averages over the same span of time: on each seed, up to the later of the two ends."""
        rates: dict[str, tuple[list[float], list[float]]] = {key: ([], []) for key in COSTS}
        for pair in self._pairs:
            span = max(each.end for each in pair)
            costs = [cost_until(each.summary, span) or {} for each in pair]
            for key in (key for key in COSTS if all(key in cost for cost in costs)):
                for samples, cost in zip(rates[key], costs, strict=True):
                    samples.append(cost[key]["provisioned"] * HOUR / (span or HOUR))
        return {key: paired_change(*samples) for key, samples in rates.items() if len(samples[0]) == len(self.after)}

    @property
    def certain_cost(self) -> dict[str, float]:
        """The changes in cost that are beyond the noise."""
        certain = ((key, each.mean) for key, each in self.cost.items() if each.excludes_zero())
        return {key: mean for key, mean in certain if abs(mean) >= _LEAST_COST}

    @cached_property
    def added(self) -> tuple[float, ...]:
        """The money, GPUs, CPUs and nodes that it adds: around the clock, or else on average during the scenario."""
        standing, during = self.standing_cost, self.certain_cost
        pairs = zip(
            ("money", "gpuHours", "cpuHours", "nodeHours"),
            (standing.money, standing.gpu, standing.cpu, standing.node),
            strict=True,
        )
        return tuple(max(0.0, round(always, 2), round(during.get(key, 0.0), 1)) for key, always in pairs)

    @cached_property
    def stranding(self) -> str:
        """Work is counted by group and by team, because in an overloaded fleet it is chance which of it is left."""
        worst = max((after.stranded - before.stranded for before, after in self._pairs), key=Counter.total)
        if worst:
            nouns, groups = (sorted(set(each)) for each in zip(*worst, strict=True))
            return f"it strands {counted(worst.total(), ' or '.join(nouns))} of {some(groups)}"
        losers = [team for team, effect in self.teams.items() if effect.undone[1] > effect.undone[0]]
        return f"it leaves more work of {some(losers)} undone" if losers else ""

    @cached_property
    def losers(self) -> dict[str, Effect]:
        """The teams that pay for the gain, the worst hit first. With one team, a longer wait is simply no gain."""
        slight = min(_SLIGHT_SECONDS, _SLIGHT_SHARE * self.gain.mean)
        losers = [
            (team, effect)
            for team, effect in self.teams.items()
            if effect.is_slower and -effect.gain.mean > slight and effect.undone[1] >= effect.undone[0]
        ]
        return dict(sorted(losers, key=lambda each: each[1].gain.mean)) if len(self.teams) > 1 else {}

    @property
    def harm(self) -> str:
        harmed = self._losses(lambda effect: effect.is_beyond_noise)
        return harmed and f"it is at the cost of {harmed}"

    @property
    def risk(self) -> str:
        """A large harm that these seeds neither prove nor rule out."""
        at_risk = self._losses(
            lambda effect: not effect.is_beyond_noise and -effect.gain.mean > _RISK_SHARE * effect.mean_wait[0]
        )
        return at_risk and f"it may be at the cost of {at_risk}"

    def _losses(self, counts: Callable[[Effect], bool]) -> str:
        losses = [
            f"{team}, whose mean wait goes from {effect.mean_wait[0]:,.1f} s to {effect.mean_wait[1]:,.1f} s"
            for team, effect in self.losers.items()
            if counts(effect)
        ]
        return some(losses) if losses else ""

    @property
    def lost_work(self) -> tuple[str, bool]:
        """How much more running work it throws away, if any, and whether that is large and beyond the noise."""
        for measure, unit in (("gpuHours", "GPU"), ("cpuHours", "CPU")):
            before, after = ([each.lost_hours(measure) for each in side] for side in (self.before, self.after))
            if (rise := paired_change(before, after)).mean >= _LEAST_LOST_HOURS:
                is_harm = rise.mean > _HARM_SHARE * fmean(before) and rise.excludes_zero(_SUSPICION)
                return f"it throws away {rise.mean:,.2f} more {unit} hours of running work", is_harm
        return "", False

    @property
    def doubled(self) -> tuple[int, int]:
        """How often work was bound or run twice on all the seeds, before and after."""
        return sum(each.doubled for each in self.before), sum(each.doubled for each in self.after)

    @property
    def doubling(self) -> str:
        before, after = self.doubled
        rise = paired_change([each.doubled for each in self.before], [each.doubled for each in self.after])
        on_a_clean_seed = any(second.doubled and not first.doubled for first, second in self._pairs)
        if after <= before or not (on_a_clean_seed or rise.excludes_zero(_SUSPICION)):
            return ""
        return f"it adds double binds ({after} against {before}, over {counted(len(self.after), 'seed')})"

    @cached_property
    def objection(self) -> str:
        """Why it is not advised, if there is a reason."""
        loss, is_harm = self.lost_work
        return self.stranding or self.doubling or self.harm or (loss if is_harm and self.rescued <= 0 else "")

    @property
    def is_trade_off(self) -> bool:
        """Whether it helps, at a price that some would pay: a team's wait, preempted work or double binds."""
        return bool(self.objection) and not self.stranding and self.benefit == "helps"

    @property
    def new_findings(self) -> list[str]:
        """The checks that find something only with the change."""
        checks = {check for each in self.after for check in each.findings}
        return sorted(check for check in checks if not any(each.findings[check] for each in self.before))

    @property
    def verdict(self) -> Verdict:
        return "rejected" if self.objection else self.benefit

    @cached_property
    def benefit(self) -> Verdict:
        """The verdict, if there were no objection."""
        # Undone work waits for ever, so to finish more of it is a gain whatever the waits so far say.
        counts = ([undone(each.summary["work"]) for each in side] for side in (self.after, self.before))
        if self.rescued > 0 and paired_change(*counts).excludes_zero():
            return "helps"
        if self.gain_share < _LEAST_GAIN and self.rescued <= 0:
            return "no gain"
        return "helps" if self.gain_share >= _LEAST_GAIN and self.whole.log_ratio.high < 0 else "unclear"

    @property
    def _pairs(self) -> list[tuple[Figures, Figures]]:
        return list(zip(self.before, self.after, strict=True))

    def _effect(self, team: str) -> Effect:
        pairs = [pair for pair in self._pairs if all(each.of_team(team) for each in pair)] or self._pairs
        waits = [[pair[side].mean_wait(team, max(each.end for each in pair)) for pair in pairs] for side in (0, 1)]
        before, after = ([entry for pair in pairs if (entry := pair[side].of_team(team))] for side in (0, 1))

        def both(figure: Callable[[dict[str, Any]], float]) -> tuple[float, float]:
            first, second = (fmean(map(figure, entries)) if entries else 0.0 for entries in (before, after))
            return first, second

        bounds = both(lambda entry: "wait.mean" in entry["lowerBounds"])
        return Effect(
            mean_wait=(fmean(waits[0]), fmean(waits[1])),
            p95_wait=both(lambda entry: entry["wait"]["p95"]),
            undone=both(undone),
            is_bound=(bounds[0] > 0, bounds[1] > 0),
            gain=paired_change(waits[1], waits[0]),
            log_ratio=paired_change(*([math.log(max(wait, _LEAST_WAIT)) for wait in side] for side in waits)),
        )
