"""One replay, from the dumps to all that is known of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Protocol

from towtank.analysis.comparison.tables import ComparisonTable
from towtank.errors import InputError, RunError
from towtank.importing.history import History, HistoryRequest, Replayable
from towtank.importing.replayable import read_history
from towtank.replaying.effect import Effect
from towtank.replaying.forecast import Forecast, awaits_forecast, forecast
from towtank.replaying.plays import Play, play_all
from towtank.replaying.provisional import first_answer
from towtank.replaying.routes import Routes
from towtank.replaying.trust import Trust, judge
from towtank.replaying.waits import Measure, Waits, causes_by_team, waits_of
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.scenario.values import whole_number

_CUT_SHORT = "The replay was cut short; run it to its end"


class Progress(Protocol):
    def __call__(self, stage: str, share: float | None = None, detail: str = "", *, then: str = "") -> None:
        """`share` is how much of the stage's time has passed, if that can be known. `then` names what follows."""


@dataclass(frozen=True)
class Options:
    """The command line's flags of the same names."""

    load: float | None = None
    seeds: int | None = None
    threshold: float | None = None
    workers: int | None = None
    ray_address: str | None = None


@dataclass(frozen=True)
class Verdict:
    """The gate's answer."""

    threshold: float
    # Why the change fails, and the figures that are past the threshold but within the noise.
    failures: Sequence[str]
    undecided: Sequence[str]

    @property
    def text(self) -> str:
        if _CUT_SHORT in self.failures:
            return "The change does not pass, since a partial replay cannot judge it."
        if self.failures:
            return f"The change fails, at a threshold of {self.threshold:g}%."
        doubt = f" Past it, but within the noise: {', '.join(self.undecided)}. More seeds would tell."
        return f"The change passes, at a threshold of {self.threshold:g}%." + doubt * bool(self.undecided)


@dataclass(frozen=True)
class Replay:
    source: Replayable
    options: Options
    # These are the seeds whose plays are all complete.
    seeds: Sequence[int]
    measure: Measure
    # These two are by team, and have all teams together under "".
    observed: Mapping[str, Waits]
    replayed: Mapping[str, Waits]
    causes: Mapping[str, list[tuple[str, str, float]]]
    trust: Trust
    # It is None if the replay was cut short before it.
    forecast: Forecast | None
    # These are None without a change, and the last is also without a threshold.
    changed: Scenario | None
    effect: Effect | None
    verdict: Verdict | None
    # If the replay is partial, this says what cut it short.
    problem: str | None = None

    @property
    def planned_seeds(self) -> int:
        return _seed_count(self.options, self.history)

    @property
    def history(self) -> History:
        return self.source.history

    @property
    def caveats(self) -> list[str]:
        """What was ignored, what the history cannot show, and what was assumed, the gravest first."""
        scenario, changed = self.source.scenario, self.source.changed
        ignored = [line for each in (scenario, changed) if each for line in each.caveats[: len(each.ignored)]]
        assumed = [line for each in (scenario, changed) if each for line in each.caveats]
        return list(dict.fromkeys([*ignored, *self.history.limits, *self.source.warnings, *assumed]))


def replay(
    request: HistoryRequest,
    options: Options,
    progress: Progress = lambda stage, share=None, detail="", *, then="": None,
    provisional: Callable[[ComparisonTable], object] | None = None,
    salvage: Callable[[Replay], object] | None = None,
) -> Replay:
    """`provisional` is shown the waits of the first seed, if more are to come. Raises InputError and RunError.

    Before a RunError or KeyboardInterrupt is passed on, `salvage` is given the result of the complete seeds, if any.
    """
    _check(request, options)
    source = read_history(request, lambda file, share: progress(f"Reading {file}", share, then="the replay"))
    progress("Preparing the replay")
    plays, result = _Plays(source, options), None
    try:
        plays.make(progress, provisional)
        progress("Measuring the waits", then=plays.followed_by)
        result = plays.result()
        return replace(
            result, forecast=_forecast(source, lambda share: progress("Forecasting the waiting jobs", share))
        )
    except (KeyboardInterrupt, RunError) as error:
        if salvage is not None and plays.complete_seeds:
            progress("Measuring the complete seeds")
            salvage(_cut_short(result or plays.result(), str(error) or "interrupted"))
        raise


class _Plays:
    """The history, and the change if it differs, on each seed."""

    def __init__(self, source: Replayable, options: Options) -> None:
        self._source, self._options, self._measure = source, options, Measure(source.history)
        self._seeds = range(1, 1 + _seed_count(options, source.history))
        scenario, changed = source.scenario, source.changed
        # What can be refused is refused before the plays, which take time.
        self._routes = Routes(scenario, changed, source.edits) if changed else None
        if options.load is not None:
            changed = (changed or scenario).changed(load=options.load)
        self._changed = changed
        is_same = changed is None or changed.to_data() == scenario.to_data()
        self._sides = [scenario] if changed is None or is_same else [scenario, changed]
        # The key is a seed and the index of a side.
        self._done: dict[tuple[int, int], Play] = {}
        self.followed_by = "the forecast" if awaits_forecast(source) else ""

    @property
    def complete_seeds(self) -> list[int]:
        return [seed for seed in self._seeds if self._plays_on(seed)]

    def make(self, progress: Progress, provisional: Callable[[ComparisonTable], object] | None) -> None:
        def report(share: float | None, detail: str) -> None:
            progress("Replaying", share, detail, then=self.followed_by)

        # All sides of the first seed come first, since they give the provisional answer.
        keys = [(seed, side) for seed in self._seeds for side in range(len(self._sides))]
        scenarios = [self._sides[side].changed(seed=seed) for seed, side in keys]
        address, workers = self._options.ray_address, self._options.workers
        with closing(play_all(scenarios, len(self._sides), report, address, workers)) as ready:
            for index, play in ready:
                self._done[keys[index]] = play
                first = self._plays_on(self._seeds[0]) if index < len(self._sides) else []
                if provisional is not None and first and len(self._done) < len(keys):
                    provisional(first_answer(self._measure, len(self._seeds), self._routes, *first))

    def result(self) -> Replay:
        """It is made from the complete seeds, and has no forecast."""
        source, measure, changed, seeds = self._source, self._measure, self._changed, self.complete_seeds
        before, after = ([self._plays_on(seed)[side] for seed in seeds] for side in (0, -1))
        replayed = measure.as_dumped(before)
        trust = judge(source.history, measure, replayed)
        effect = Effect(measure, before, after, self._routes) if changed else None
        verdict = None
        if (threshold := self._options.threshold) is not None and len(seeds) == len(self._seeds):
            ignored = changed.ignored if changed else {}
            unread = [name for name, uses in ignored.items() if source.scenario.ignored.get(name) != uses]
            verdict = _verdict(threshold, effect if len(self._sides) > 1 else None, trust, unread)
        return Replay(
            source=source,
            options=self._options,
            seeds=seeds,
            measure=measure,
            observed={team: measure.observed(team) for team in measure.teams},
            replayed={team: waits_of(replayed.runs, team) or Waits(0, 0, ("mean", "p95")) for team in measure.teams},
            causes=causes_by_team(before),
            trust=trust,
            forecast=None,
            changed=changed,
            effect=effect,
            verdict=verdict,
        )

    def _plays_on(self, seed: int) -> list[Play]:
        """One for each side, or none if any is missing."""
        keys = [(seed, side) for side in range(len(self._sides))]
        return [self._done[key] for key in keys] if all(key in self._done for key in keys) else []


def _cut_short(result: Replay, problem: str) -> Replay:
    """A partial replay never passes the gate. The harm that all its seeds have shown is still told."""
    if (threshold := result.options.threshold) is None:
        return replace(result, problem=problem)
    failures = [_CUT_SHORT, *(result.verdict.failures if result.verdict else ())]
    return replace(result, problem=problem, verdict=Verdict(threshold, failures, ()))


def _forecast(source: Replayable, progress: Callable[[float], None]) -> Forecast:
    """A change may contradict how the running jobs were admitted. That must not cost its verdict."""
    try:
        if source.changed is not None and source.present_changed is not None:
            plan(source.present_changed)
    except InputError as error:
        plain = forecast(replace(source, edits=(), submitted=()), progress)
        note = f"These leave out the change, since the jobs that run now could not go on under it: {error}."
        return replace(plain, notes=[note, *plain.notes])
    return forecast(source, progress)


def _verdict(threshold: float, effect: Effect | None, trust: Trust, ignored: Sequence[str]) -> Verdict:
    """What changes nothing that the model reads can do no harm that it could find, however well it fits."""
    if effect is None:
        return Verdict(threshold, (), ())
    failures, undecided = effect.harm(threshold)
    failures += [f"The change uses {name}, which is ignored, so what it would do is unknown" for name in ignored]
    if not trust.trusted:
        failures.append("The replay is not trusted, so what the change would do is unknown")
    return Verdict(threshold, failures, undecided)


def _check(request: HistoryRequest, options: Options) -> None:
    if options.seeds is not None:
        whole_number(options.seeds, "--seeds", 1, 100_000)
    if options.workers is not None:
        whole_number(options.workers, "--workers", 0, 10**6)
    if options.threshold is None:
        return
    if not isinstance(options.threshold, int | float) or not 0 <= options.threshold < math.inf:
        raise InputError(f"--threshold: should be a percentage such as 10%, not {options.threshold!r}")
    if not (request.apply or request.delete or options.load is not None):
        raise InputError("--threshold judges a change; give one with --apply, --delete or --load")
    if options.seeds == 1:
        raise InputError("--seeds: one seed shows nothing of the noise, and --threshold needs that; give 2 or more")


def _seed_count(options: Options, history: History) -> int:
    """The means of a long history vary less, and each of its plays takes longer."""
    return options.seeds or (5 if len(history.jobs) <= 5000 else 3)
