"""Searches for the cheapest size that meets the bound on every seed, and confirms it on seeds that had no say in it.

The search starts with one seed, since a run may be slow. It moves quota, then adds nodes for all the teams that miss
at once, by doubling and bisection, and then takes away what it can. If a new seed misses, that seed joins the search.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from towtank.advising.change import Change
from towtank.advising.demand import Demand, PodShape
from towtank.advising.levers import Levers, Purchase, Size
from towtank.advising.quotas import Account
from towtank.advising.sizing.moves import Mover
from towtank.advising.sizing.trials import Trial, Trials
from towtank.running.batch import Workers
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario
from towtank.scenario.values import MAX_NODES

Verdict = Literal["already", "met", "unconfirmed", "impossible"]

# These limit the runs: for moves before any node is added, for moves that might save one node, for the purchases of
# which one node fewer is tried, for other kinds of node in the place of each, and for seeds that join the search.
_FIRST_MOVES, _LATER_MOVES, _MOST_TRIMMED, _MOST_SWAPS, _MOST_SEEDS = 8, 3, 8, 3, 12


@dataclass(frozen=True)
class Measured:
    size: Size
    trials: Sequence[Trial]


@dataclass(frozen=True)
class Sizing:
    scenario: Scenario
    levers: Levers
    bound: float
    verdict: Verdict
    before: Measured
    # It has the runs on the new seeds. If the verdict is "impossible", this is the largest size that was tried.
    after: Measured
    # Of the sizes with one node fewer, the one that came nearest, on the search's seeds and the new ones.
    fewer: Measured | None
    search_seeds: Sequence[int]
    runs: int
    # By the name of a late job or pod, its pods that no node of the fleet could hold.
    misfits: dict[str, PodShape]
    # The accounts that no work of the scenario draws on.
    idle: Sequence[Account]

    @property
    def is_met(self) -> bool:
        return self.verdict in ("already", "met")


def find_size(
    planned: Plan,
    bound: float,
    seed_count: int,
    workers: Workers,
    progress: Callable[[str, int], object],
    provisional: Callable[[Sequence[Change]], object] = lambda changes: None,
) -> Sizing:
    """`progress` is told what is being done, and how many runs have been made. Raises InputError and RunError."""
    return _Search(planned, bound, workers, progress).run(seed_count, provisional)


class _Search:
    def __init__(self, planned: Plan, bound: float, workers: Workers, progress: Callable[[str, int], object]) -> None:
        self._scenario = scenario = planned.scenario
        self._bound, self._stage = bound, "The scenario as it stands"
        self._demand = cache(lambda seed: Demand(plan(scenario.changed(seed=seed))))
        self._levers = Levers(planned, self._demand(scenario.seed).shapes, bound)
        self._trials = Trials(self._levers, bound, workers, lambda runs: progress(self._stage, runs))
        self._mover = Mover(self._levers, self._demand, self._judge)
        # The seed that joined last is first, as it is the likeliest to miss.
        self._seeds = [scenario.seed]
        self._is_reachable = False

    def run(self, seed_count: int, provisional: Callable[[Sequence[Change]], object]) -> Sizing:
        size = Size()
        while True:
            if not self._judge(size).meets:
                size = self._enough(size)
                if not (trial := self._judge(size)).meets:
                    return self._result("impossible", Measured(size, [trial]))
                size = self._trimmed(size)
                provisional(self._levers.changes(size))
            self._stage, new = "Confirming on new seeds", range(self._seeds[0] + 1, self._seeds[0] + 1 + seed_count)
            trial = self._trials.first_miss(size, new)
            if trial.meets or len(self._seeds) == _MOST_SEEDS:
                verdict: Verdict = "unconfirmed" if not trial.meets else "already" if size == Size() else "met"
                return self._result(verdict, Measured(size, self._trials.on_all(size, new)))
            self._seeds.insert(0, trial.seed)

    def _judge(self, size: Size) -> Trial:
        return self._trials.first_miss(size, self._seeds)

    def _enough(self, size: Size) -> Size:
        """A size that meets the bound, or else the largest that was tried."""
        if not size.nodes:
            self._stage = "Moving quota"
            # The moves that suited the earlier seeds may be what harms a new one.
            for start in dict.fromkeys((size, Size())):
                if self._judge(size := self._mover.rebalanced(start, _FIRST_MOVES)).meets:
                    return size
        if not self._is_reachable:
            self._stage = "Trying room for all the work"
            if not self._judge(ample := self._ample()).meets:
                return ample
            self._is_reachable = True
        self._stage = "Adding nodes"
        size = self._with_more_nodes(size)
        # A team may wait behind the work of another that meets the bound, and which was therefore given nothing.
        return size if self._judge(size).meets else self._ample()

    def _ample(self) -> Size:
        """Twice the room that all the work could use: of the cheapest kind for it, and if that misses, of all kinds."""
        demand = self._demand(self._seeds[0])
        for kinds in (1, None):
            users: dict[Purchase, list[PodShape]] = {}
            for shape in demand.shapes:
                for purchase in list(self._levers.purchases_for(shape))[:kinds]:
                    users.setdefault(purchase, []).append(shape)
            most = MAX_NODES // 2 // max(1, sum(purchase.pool.copies for purchase in users))
            size = Size().with_nodes({each: min(most, self._room_for(users[each], each, demand)) for each in users})
            if self._judge(size).meets:
                break
        return size

    def _room_for(self, shapes: Sequence[PodShape], purchase: Purchase, demand: Demand) -> int:
        fits = ((shape, self._levers.purchases_for(shape)) for shape in shapes)
        pods = {
            shape: max((n for each, n in found.items() if each.pool is purchase.pool), default=0)
            for shape, found in fits
        }
        peak = demand.peak({shape: 1 / count for shape, count in pods.items() if count}, linger=self._bound)
        return 2 * math.ceil(peak / purchase.pool.copies)

    def _late_shapes(self, trial: Trial) -> Iterator[tuple[str, PodShape]]:
        shapes_of = self._demand(trial.seed).shapes_of
        return ((name, shape) for team in trial.missing for name in trial.teams[team].late for shape in shapes_of[name])

    def _with_more_nodes(self, size: Size) -> Size:
        """Each run tells of every team, so all purchases are doubled and bisected in the same runs."""
        too_few: dict[Purchase, int] = {}
        enough: dict[Purchase, int] = {}
        steps: dict[Purchase, int] = {}
        # More of these would be of no use, so the next kind of node is tried for the pods that are still late.
        exhausted: set[Purchase] = set()
        while True:
            trial = self._judge(size)
            blamed = self._blamed(size, trial, exhausted)
            if not trial.meets and not blamed:
                return size
            counts = {}
            for purchase in (each for each in dict.fromkeys([*size.nodes, *blamed]) if each not in exhausted):
                count = size.nodes.get(purchase, 0)
                (too_few if purchase in blamed else enough)[purchase] = count
                if enough.get(purchase, 0) > too_few.get(purchase, math.inf):
                    counts[purchase] = (too_few[purchase] + enough[purchase] + 1) // 2
                elif purchase in blamed:
                    first = 1 if count else max(1, len(purchase.pool.members) // 8)
                    steps[purchase] = 2 * steps[purchase] if purchase in steps else first
                    counts[purchase] = min(count + steps[purchase], blamed[purchase])
            if size == (size := size.with_nodes(counts)):
                return size

    def _blamed(self, size: Size, trial: Trial, exhausted: set[Purchase]) -> dict[Purchase, int]:
        """The cheapest room for each late pod, with the most nodes of it that could be of use."""
        demand, blamed = self._demand(trial.seed), {}
        for shape in dict.fromkeys(shape for _, shape in self._late_shapes(trial)):
            for purchase in (each for each in self._levers.purchases_for(shape) if each not in exhausted):
                if purchase not in blamed:
                    most = min(MAX_NODES // 2, self._room_for(demand.shapes, purchase, demand))
                    if size.nodes.get(purchase, 0) >= most:
                        exhausted.add(purchase)
                        continue
                    blamed[purchase] = most
                break
        return blamed

    def _trimmed(self, size: Size) -> Size:
        """Teams that share nodes or quota were sized while the others had too little, so some nodes may be spare."""
        self._stage = "Trying fewer nodes"
        while cheaper := next((each for each in self._cheaper(size) if self._judge(each).meets), None):
            size = cheaper
        return size

    def _cheaper(self, size: Size) -> Iterator[Size]:
        """Sizes that cost less, or as much with fewer edits. Each is worked out only if those before it miss."""
        fewer = self._one_fewer(size)
        for purchase, smaller in fewer.items():
            if self._judge(smaller).meets:
                low, high = -1, size.nodes[purchase] - 1
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (
                        (low, middle) if self._judge(size.with_nodes({purchase: middle})).meets else (middle, high)
                    )
                yield size.with_nodes({purchase: high})
        if fewer:
            yield self._mover.rebalanced(self._nearest(size), _LATER_MOVES)
            yield from (each for purchase in fewer for each in self._swaps(size, purchase))
            if size.moves:
                yield replace(size, moves={})

    def _one_fewer(self, size: Size) -> dict[Purchase, Size]:
        dearest = sorted(size.nodes, key=lambda each: Size({each: size.nodes[each]}).cost(), reverse=True)
        return {each: size.with_nodes({each: size.nodes[each] - 1}) for each in dearest[:_MOST_TRIMMED]}

    def _nearest(self, size: Size) -> Size:
        return min(self._one_fewer(size).values(), key=lambda each: self._judge(each).shortfall)

    def _swaps(self, size: Size, purchase: Purchase) -> Iterator[Size]:
        """Cheaper nodes in place of one, or of all. The cheapest kind for each pod may be larger than is needed."""
        levers = self._levers
        trial = self._judge(self._one_fewer(size)[purchase])
        others = (each for _, shape in self._late_shapes(trial) for each in levers.purchases_for(shape))
        # Kinds that cost the same and hold the same are not worth a run each.
        kinds = {each.pool.cost(by_price=True): each for each in reversed(dict.fromkeys(others))}
        kinds.pop(purchase.pool.cost(by_price=True), None)
        for other in list(reversed(kinds.values()))[:_MOST_SWAPS]:
            demand = self._demand(trial.seed)
            counts = range(self._room_for(demand.shapes, other, demand), size.nodes.get(other, 0), -1)
            for kept in dict.fromkeys((size.nodes[purchase] - 1, 0)):
                swapped = (size.with_nodes({purchase: kept, other: count}) for count in counts)
                if found := next((each for each in swapped if each.is_cheaper_than(size)), None):
                    yield found

    def _result(self, verdict: Verdict, after: Measured) -> Sizing:
        levers, seeds, fewer = self._levers, sorted(self._seeds), None
        if verdict == "met" and after.size.nodes:
            self._stage, nearest = "Trying one node fewer on the new seeds", self._nearest(after.size)
            fewer = Measured(nearest, self._trials.on_all(nearest, [*seeds, *(each.seed for each in after.trials)]))
        before = Measured(Size(), [self._trials.first_miss(Size(), seeds)])
        late = self._late_shapes(after.trials[0])
        misfits = {name: shape for name, shape in late if not levers.purchases_for(shape)}
        used = {each for shape in self._demand(seeds[0]).shapes for each in levers.accounts_for(shape)}
        idle = [account for account in levers.quotas(after.size) if account.is_queue and account not in used]
        runs = len(self._trials.used)
        return Sizing(self._scenario, levers, self._bound, verdict, before, after, fewer, seeds, runs, misfits, idle)
