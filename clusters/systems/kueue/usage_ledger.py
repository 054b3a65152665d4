"""Admission fair sharing: how much each LocalQueue has used lately.

At each sample, the usage on record moves towards what the LocalQueue's admitted Workloads hold, by as much as the
half-life says. A reservation adds a penalty at once, so that one LocalQueue cannot take everything between two samples.
Upstream samples on a timer. Here the samples that are due are taken when somebody looks, so an idle cluster has none.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from towtank.clusters.kube.objects import Resources
from towtank.clusters.systems.kueue.objects.configuration import AdmissionFairSharing
from towtank.clusters.systems.kueue.objects.queues import LocalQueue
from towtank.clusters.systems.kueue.pending import unit_of
from towtank.clusters.systems.kueue.quota import Usage
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD

# Upstream keeps nine decimal places, so old usage does reach zero.
_PRECISION = 1e-9
# A queue that becomes active is sampled only after two writes of its status, and the scheduler is quicker than that.
_TWO_WRITES = 0.02


@dataclass(slots=True)
class _Account:
    sampled_at: float
    # No sample is taken before this time, which is infinite while the LocalQueue or its ClusterQueue is inactive.
    samples_from: float = -math.inf
    has_been_active: bool = False
    weight: float = 1.0
    # This is a weighted sum of resources, as each penalty is.
    consumed: float = 0.0
    admitted: Counter[str] = field(default_factory=Counter)
    # These are of Workloads that have reserved quota and are not admitted yet, by key.
    penalties: dict[str, float] = field(default_factory=dict)


class UsageLedger:
    """A LocalQueue is named by its key."""

    def __init__(
        self, settings: AdmissionFairSharing, now: Callable[[], float], before: "UsageLedger | None" = None
    ) -> None:
        """Upstream saves usage in each LocalQueue's status. Here the ledger from `before` a restart stands for that."""
        self._settings, self._now, self._started = settings, now, now()
        saved = {key: before._account(key).consumed for key in before._accounts} if before else {}
        self._accounts: dict[str, _Account] = {key: _Account(now(), consumed=used) for key, used in saved.items()}
        self._restored = set(saved)

    def on_local_queue(self, old: LocalQueue | None, new: LocalQueue | None) -> None:
        queue = new or old
        assert queue is not None
        account = self._account(queue.key)
        account.weight = new.fair_weight if new else 1.0
        if queue.key in self._restored:
            self._restored.remove(queue.key)
        elif old is None or new is None:
            account.sampled_at, account.samples_from, account.has_been_active = self._now(), -math.inf, False
            account.consumed = self._weigh(new.consumed) if new and self._settings.half_life else 0.0

    def set_active(self, local_queue: str, active: bool) -> None:
        """Usage stands still while a queue is inactive. The first sample afterwards covers the whole gap."""
        account = self._account(local_queue)
        if not active:
            account.samples_from = math.inf
        elif account.samples_from == math.inf:
            account.samples_from = self._now() + _TWO_WRITES
            if not account.has_been_active:
                account.sampled_at = self._now()
        account.has_been_active |= active

    def add_admitted(self, local_queue: str, usage: Usage, sign: int = 1) -> None:
        admitted = self._account(local_queue).admitted
        for (_, resource), amount in usage.items():
            admitted[resource] += sign * amount

    def push_penalty(self, local_queue: str, workload: str, requests: Resources) -> None:
        penalty = self._weigh(requests) * self._alpha(self._settings.sampling_interval)
        self._account(local_queue).penalties[workload] = penalty

    def drop_penalty(self, local_queue: str, workload: str) -> None:
        self._account(local_queue).penalties.pop(workload, None)

    def settle(self, local_queue: str, workload: str) -> None:
        """The Workload has been admitted. A sample is taken out of turn, and the penalty becomes usage that decays."""
        account, now = self._account(local_queue), self._now()
        if workload in account.penalties:
            account.consumed = self._decayed(account, now - account.sampled_at) + account.penalties.pop(workload)
            account.sampled_at = now

    def usage(self, local_queue: str) -> float:
        return self._usage_after(self._account(local_queue), 0.0)

    def next_overtaking(self, first: str, others: Sequence[str]) -> float | None:
        """The time of the next sample, unless no sample can ever put one of the others ahead of `first`."""
        interval, leader = self._settings.sampling_interval, self._account(first)
        now, then, at_last = (self._usage_after(leader, elapsed) for elapsed in (0.0, interval, math.inf))
        due = []
        for other in map(self._account, others):
            course = [self._usage_after(other, elapsed) for elapsed in (0.0, interval, math.inf)]
            settled = (now, course[0]) == (at_last, course[2])
            # All usage decays at one rate. Who is behind throughout the next interval and in the end is always behind.
            behind = min(course[:2]) > max(now, then) and course[2] >= at_last
            # The sample that covers a gap is a larger step than that.
            catches_up = any(self._next_sample(each) > each.sampled_at + interval for each in (leader, other))
            if not settled and (catches_up or not behind):
                due += [self._next_sample(leader), self._next_sample(other)]
        # With a tiny interval, a timer for every sample would bring the run to a standstill.
        return max(min(due), self._now() + BATCH_PERIOD) if due else None

    def _account(self, local_queue: str) -> _Account:
        """The account is returned with all samples taken that are due."""
        if (account := self._accounts.get(local_queue)) is None:
            account = self._accounts[local_queue] = _Account(self._started)
        interval, now = self._settings.sampling_interval, self._now()
        if now >= (first := self._next_sample(account)):
            last = first + (now - first) // interval * interval
            account.consumed, account.sampled_at = self._decayed(account, last - account.sampled_at), last
        return account

    def _next_sample(self, account: _Account) -> float:
        return max(account.sampled_at + self._settings.sampling_interval, account.samples_from)

    def _usage_after(self, account: _Account, elapsed: float) -> float:
        if account.weight <= 0:
            return math.inf
        consumed = self._decayed(account, elapsed) if elapsed else account.consumed
        return (consumed + sum(account.penalties.values())) / account.weight

    def _decayed(self, account: _Account, elapsed: float) -> float:
        if not self._settings.half_life:
            return 0.0
        held = self._weigh(account.admitted)
        gap = (account.consumed - held) * 0.5 ** (elapsed / self._settings.half_life)
        # A large amount has fewer decimal places than that, and would stop short of its goal.
        return held if abs(gap) < _PRECISION * max(1.0, held) else held + gap

    def _alpha(self, elapsed: float) -> float:
        return 1 - 0.5 ** (elapsed / self._settings.half_life) if self._settings.half_life else 0.0

    def _weigh(self, resources: Resources) -> float:
        weights = self._settings.resource_weights
        return math.fsum(weights.get(name, 1.0) * amount / unit_of(name) for name, amount in resources.items())
