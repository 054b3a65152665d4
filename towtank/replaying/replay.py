"""One replay, from the dumps to all that is known of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from towtank.analysis.comparison.tables import ComparisonTable
from towtank.errors import InputError
from towtank.importing.history import History, HistoryRequest, Replayable
from towtank.importing.replayable import read_history
from towtank.replaying.effect import Effect
from towtank.replaying.forecast import Forecast, forecast
from towtank.replaying.plays import play_all
from towtank.replaying.provisional import first_answer
from towtank.replaying.routes import Routes
from towtank.replaying.trust import Trust, judge
from towtank.replaying.waits import Measure, Waits, causes_by_team, waits_of
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.scenario.values import whole_number

# It is told what is being done, and what share of that is done.
Progress = Callable[[str, float], None]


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
        if self.failures:
            return f"The change fails, at a threshold of {self.threshold:g}%."
        doubt = f" Past it, but within the noise: {', '.join(self.undecided)}. More seeds would tell."
        return f"The change passes, at a threshold of {self.threshold:g}%." + doubt * bool(self.undecided)


@dataclass(frozen=True)
class Replay:
    source: Replayable
    options: Options
    seeds: Sequence[int]
    measure: Measure
    # These two are by team, and have all teams together under "".
    observed: Mapping[str, Waits]
    replayed: Mapping[str, Waits]
    causes: Mapping[str, list[tuple[str, str, float]]]
    trust: Trust
    forecast: Forecast
    # These are None without a change, and the last is also without a threshold.
    changed: Scenario | None
    effect: Effect | None
    verdict: Verdict | None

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
    progress: Progress = lambda what, share: None,
    provisional: Callable[[ComparisonTable], object] | None = None,
) -> Replay:
    """`provisional` is shown the waits of the first seed, if more are to come. Raises InputError and RunError."""
    _check(request, options)
    source = read_history(request, lambda file, share: progress(f"Reading {file}", share))
    history, scenario = source.history, source.scenario
    seeds = range(1, 1 + (options.seeds or _default_seeds(len(history.jobs))))
    changed = source.changed
    # What can be refused is refused before the plays, which take time.
    routes = Routes(scenario, changed, source.edits) if changed else None
    if options.load is not None:
        changed = (changed or scenario).changed(load=options.load)
    is_same = changed is None or changed.to_data() == scenario.to_data()
    sides = [scenario] if changed is None or is_same else [scenario, changed]
    # All sides of the first seed come first, since they give the provisional answer.
    scenarios = [side.changed(seed=seed) for seed in seeds for side in sides]
    measure, plays = Measure(history), {}
    replaying = partial(progress, "Replaying")
    with closing(play_all(scenarios, history.length, replaying, options.ray_address, options.workers)) as ready:
        for index, play in ready:
            plays[index] = play
            first = [plays[each] for each in range(len(sides)) if each in plays]
            if provisional is not None and index < len(sides) == len(first) and len(plays) < len(scenarios):
                provisional(first_answer(measure, len(seeds), routes, *first))
    in_order = [plays[index] for index in range(len(scenarios))]
    before, after = in_order[:: len(sides)], in_order[len(sides) - 1 :: len(sides)]
    replayed = measure.as_dumped(before)
    trust = judge(history, measure, replayed)
    effect = Effect(measure, before, after, routes) if changed else None
    verdict = None
    if options.threshold is not None:
        unread = (
            [name for name, uses in changed.ignored.items() if scenario.ignored.get(name) != uses] if changed else []
        )
        verdict = _verdict(options.threshold, None if is_same else effect, trust, unread)
    return Replay(
        source=source,
        options=options,
        seeds=seeds,
        measure=measure,
        observed={team: measure.observed(team) for team in measure.teams},
        replayed={team: waits_of(replayed.runs, team) or Waits(0, 0, ("mean", "p95")) for team in measure.teams},
        causes=causes_by_team(before),
        trust=trust,
        forecast=_forecast(source, lambda share: progress("Forecasting the waiting jobs", share)),
        changed=changed,
        effect=effect,
        verdict=verdict,
    )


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


def _default_seeds(jobs: int) -> int:
    """The means of a long history vary less, and each of its plays takes longer."""
    return 5 if jobs <= 5000 else 3
