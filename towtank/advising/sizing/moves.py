"""Moves quota to the queues of the teams that miss the bound, which costs nothing.

Quota only moves within one flavour of one cluster. What no queue has been given goes first, then what a queue never
uses, and then half of what it may not need. A move that does harm is taken back, and the next is smaller.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from towtank.advising.demand import Demand, PodShape
from towtank.advising.levers import Levers, Size, shared_out
from towtank.advising.quotas import Account
from towtank.advising.sizing.trials import Trial

_Moves = dict[tuple[Account, str], int]


class Mover:
    def __init__(self, levers: Levers, demand: Callable[[int], Demand], judge: Callable[[Size], Trial]) -> None:
        self._levers, self._demand, self._judge = levers, demand, judge
        # By account and resource, the most that is known to be too little.
        self._too_little: _Moves = {}

    def rebalanced(self, size: Size, tries: int) -> Size:
        """The nearest that it gets to the bound with these nodes. No team that met the bound misses it there."""
        # What a queue needs of its own depends on what there is to borrow, which the number of nodes changes.
        self._too_little = {key: amount for key, amount in self._too_little.items() if not key[0].can_borrow}
        best, share = size, 1.0
        for _ in range(tries):
            if (before := self._judge(size)).meets or not (step := self._step(size, before, share)):
                break
            moves = Counter(size.moves)
            moves.update(step)
            moved = replace(size, moves={key: amount for key, amount in moves.items() if amount})
            after = self._judge(moved)
            harmed, givers = set(after.missing) - set(before.missing), [key for key in step if step[key] < 0]
            if harmed and givers:
                users = self._users(after)
                own = [key for key in givers if any(shape.team in harmed for shape in users[key[0]])]
                self._note_too_little(moved, own or givers)
            elif harmed or after.shortfall[0] > before.shortfall[0]:
                # More quota can do harm too, as when a queue admits more than the nodes can place.
                share /= 2
            else:
                size = moved
                best = min(best, size, key=lambda each: self._judge(each).shortfall)
        return best

    def _note_too_little(self, size: Size, keys: Sequence[tuple[Account, str]]) -> None:
        quotas = self._levers.quotas(size)
        for account, resource in keys:
            self._too_little[account, resource] = quotas[account].get(resource, account.quota[resource])

    def _users(self, trial: Trial) -> defaultdict[Account, list[PodShape]]:
        users = defaultdict(list)
        for shape in self._demand(trial.seed).shapes:
            for account in self._levers.accounts_for(shape):
                users[account].append(shape)
        return users

    def _step(self, size: Size, trial: Trial, share: float) -> _Moves:
        demand, users, quotas = self._demand(trial.seed), self._users(trial), self._levers.quotas(size)
        late = {shape for team in trial.missing for name in trial.teams[team].late for shape in demand.shapes_of[name]}
        markets: defaultdict[tuple[str, str, str], dict[Account, int]] = defaultdict(dict)
        for account in self._levers.accounts:
            for resource, amount in {**account.quota, **quotas[account]}.items():
                markets[account.cluster.name, account.flavor, resource][account] = amount
        step: _Moves = {}
        for (_, _, resource), held in markets.items():
            short = [account for account in held if not late.isdisjoint(users[account])]
            # An amount that no pod can use is not worth moving.
            unit = math.gcd(*(shape.requests.get(resource, 0) for account in held for shape in users[account]))
            if not short or not unit:
                continue
            peaks = {
                account: int(demand.peak({shape: shape.requests.get(resource, 0) for shape in users[account]}))
                for account in held
            }
            wants = {each: math.ceil((peaks[each] - held[each]) / unit) for each in short if peaks[each] > held[each]}
            if not wants:
                continue
            unused, halves = {}, {}
            for account in (each for each in held if each not in short):
                # It keeps the quota of new nodes, since the search may yet do without those.
                least = held[account] - account.quota[resource] - size.moves.get((account, resource), 0)
                least = max(least, self._too_little.get((account, resource), -unit) + unit)
                if account.is_queue and (account, resource) not in self._too_little:
                    unused[account] = max(0, held[account] - max(least, peaks[account])) // unit
                if not account.can_borrow:
                    least = max(least, demand.largest(users[account], resource))
                halves[account] = (max(0, held[account] - least) // unit + 1) // 2
            taken = sum(size.moves.get((account, resource), 0) for account in held)
            free = (self._levers.unassigned(short[0], resource) - taken) // unit
            offers = {} if free > 0 else unused if any(unused.values()) else halves
            units = math.ceil(share * min(sum(wants.values()), max(free, sum(offers.values()))))
            step |= {(account, resource): unit * part for account, part in shared_out(units, wants).items()}
            step |= {(account, resource): -unit * part for account, part in shared_out(units, offers).items()}
        return step
