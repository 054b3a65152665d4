"""Follows each submitted pod from state to state, and charges every tick of its wait to one cause.

A pod's own cycle is split along its critical path, and the pods queued behind it inherit that split. Backoff and
sleep are charged to whatever made the last attempt fail. An account is closed and let go soon after its wait ends.
"""

from collections import defaultdict, deque
from collections.abc import Iterable

from towtank.analysis.causes import kinds
from towtank.analysis.causes.account import Account, SchedulerKey, Span
from towtank.analysis.causes.candidates import Candidates
from towtank.analysis.causes.cycles import Cycle, Ledger, Part, critical_path, split_wait
from towtank.analysis.causes.diagnosis import Diagnosis
from towtank.analysis.causes.kinds import TICKS, Cause, State, gist, ticks
from towtank.analysis.causes.races import Race
from towtank.analysis.causes.ranking import Ranking
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet import log

# Long enough to see losing candidates give up their room.
LINGER = 40 * TICKS


class Listener:
    """Hears of the work as it is done."""

    def moved(self, at: int, old: State | None, new: State | None) -> None:
        """A pod changed state. None is before and after its wait."""

    def held(self, scheduler: SchedulerKey, pod: str, part: Part, queue_cost: int) -> None:
        """A pod held a scheduler's cycle."""

    def closed(self, account: Account) -> None:
        """Nothing more will be added to this account."""


class Attribution:
    def __init__(self, pods: PodTable, listener: Listener | None = None, follow: Iterable[str] = ()) -> None:
        """Add `observers` after `pods`. The pods in `follow` get an account in full, which is open to the end."""
        self.ranking = Ranking()
        self.races: list[Race] = []
        self._pods, self._listener, self._follow = pods, listener or Listener(), set(follow)
        self._accounts: dict[str, Account] = {}
        self._ended: deque[Account] = deque()
        self._ledgers: defaultdict[SchedulerKey, Ledger] = defaultdict(Ledger)
        self._candidates = Candidates(
            self._accounts, lambda account, at: self._rest(account, ticks(at)), self._decide_races
        )
        self._diagnosis = Diagnosis(self._accounts)
        self.observers = (self._candidates, self._diagnosis, self)

    def report_to(self, listener: Listener) -> None:
        self._listener = listener

    def on_submitted(self, record: log.Submitted) -> None:
        at = ticks(record.at)
        if (namesake := self._waiting(record.pod)) is not None:
            self._end(namesake, at)
        account = self._accounts[record.pod] = Account(record.pod, at, at)
        account.scheduler = (record.cluster, "proxy" if self._pods.through_admiralty(record.pod) else "default")
        if record.pod in self._follow:
            account.follow()
        self._listener.moved(at, None, account.state)

    def on_refused(self, record: log.Refused) -> None:
        account = self._waiting(record.name)
        if account and (record.verb, record.kind, record.cluster) == ("create", "Pod", account.scheduler[0]):
            at = ticks(record.at)
            if self._pods.rows[account.pod].waiting:
                self._enter(account, at, "arriving", self._diagnosis.cause("not-admitted", gist(record.message)))
            else:
                self._end(account, at)

    def on_pod_written(self, record: log.PodWritten) -> None:
        if (account := self._accounts.get(record.pod)) is None:
            return
        if record.role == "delegate":
            self._candidates.delegate_written(account, record)
        elif account.ended is None:
            at, regated, account.gates = ticks(record.at), record.gates != account.gates, record.gates
            if not self._pods.rows[record.pod].waiting:
                self._end(account, at)
            elif record.verb == "create" and account.state == "arriving":
                down = self._ledgers[account.scheduler].down
                self._enter(account, at, "arriving", kinds.SCHEDULER_DOWN if down else kinds.ARRIVAL)
            elif regated and record.gates and account.state == "gated":
                self._rest(account, at)

    def on_queued(self, record: log.Queued) -> None:
        if record.name == record.pod and (account := self._waiting(record.pod)) is not None:
            account.part = record.queue
            if account.state != "queued":
                account.scheduler = (record.cluster, record.scheduler)
            if account.state not in ("cycle", "binding"):
                self._rest(account, ticks(record.at))

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if record.scheduler == "candidate" and record.name != record.pod:
            return
        at, key = ticks(record.at), (record.cluster, record.scheduler)
        self._cut_short(key, at)
        if (account := self._waiting(record.pod) if record.name == record.pod else None) is not None:
            account.part = "none"
            self._enter(account, at, "cycle", None)
            account.unsettled += 1
        self._ledgers[key].cycle = Cycle(record.pod, at, account)

    def on_waited(self, record: log.Waited) -> None:
        if record.scheduler != "proxy":
            return
        if (account := self._accounts.get(record.pod)) is not None:
            self._candidates.looked(account, record)
        if record.point != "PreBind":
            cycle = self._ledgers[record.cluster, "proxy"].cycle
            if cycle is not None and cycle.pod == record.pod and not record.background:
                cycle.waits.append(record)
        elif account and account.ended is None and account.state == "binding" and record.name == record.pod:
            self._prebind_ended(account, record)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.name != record.pod:
            if (owner := self._accounts.get(record.pod)) is not None:
                self._candidates.cycle_ended(owner, record)
            if record.scheduler == "candidate":
                return
        at, key = ticks(record.at), (record.cluster, record.scheduler)
        if (cycle := self._ledgers[key].cycle) is None:
            return
        self._close_cycle(key, cycle, critical_path(cycle, at, self._diagnosis.of_wait))
        if record.reason:
            self._ledgers[key].cycle = Cycle(record.pod, at, otherwise=kinds.FAILURE_WRITE)
        if (account := cycle.account) is None or account.ended is not None:
            return
        if record.reason:
            account.failure = self._diagnosis.of_failed_cycle(account, record, cycle.waits)
            account.failed_at = record.point
            self._rest(account, at)
        else:
            target = self._pods.targets.get((record.cluster, record.node), "")
            self._enter(account, at, "binding", kinds.PREBIND if target else kinds.BIND, target)

    def on_cycle_freed(self, record: log.CycleFreed) -> None:
        if record.scheduler != "candidate" or record.name == record.pod:
            self._cut_short((record.cluster, record.scheduler), ticks(record.at))

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if not record.reason or (account := self._accounts.get(record.pod)) is None:
            return
        if record.name != record.pod:
            self._candidates.binding_ended(account, record)
        elif account.ended is None and account.state == "binding":
            # The proxy's PreBind has already said why, in its wait.
            if (record.point, record.plugin) != ("PreBind", "proxy"):
                account.failure = (self._diagnosis.of_failed_point(record), "")
            account.failed_at = record.point
            self._rest(account, ticks(record.at))

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        role = record.component.removesuffix("-scheduler")
        if role == record.component:
            return
        at, key = ticks(record.at), (record.cluster, role)
        self._ledgers[key].down = record.state == "stopped"
        if record.state == "stopped":
            self._cut_short(key, at)
            for account in self._accounts.values():
                if account.ended is None and account.scheduler == key and account.state != "arriving":
                    account.part = "none"
                    self._enter(account, at, "unqueued", kinds.SCHEDULER_DOWN)

    def finish(self, end: float) -> None:
        at = ticks(end)
        for key in list(self._ledgers):
            self._cut_short(key, at)
        for account in list(self._accounts.values()):
            if account.ended is None:
                self._end(account, at)
        self._ended += (account for account in self._accounts.values() if account.behind is not None)
        self._close_ended(float("inf"))

    def _waiting(self, pod: str) -> Account | None:
        account = self._accounts.get(pod)
        return account if account is not None and account.ended is None else None

    def _rest(self, account: Account, at: int) -> None:
        """The pod is in no cycle, so it is wherever the queue has it."""
        match account.part:
            case "active":
                self._enter(account, at, "queued", None)
            case "gated":
                self._enter(account, at, "gated", self._diagnosis.cause("gated", ", ".join(account.gates)))
            case "none":
                self._enter(account, at, "unqueued", kinds.LOST)
            case part:
                cause, target = account.failure
                if account.unnoticed and account.failed_at == "Filter" and cause != kinds.PREBIND_RACE:
                    cause, target = kinds.UNNOTICED_ROOM, next(iter(account.unnoticed))
                self._enter(account, at, "backoff" if part == "backoff" else "asleep", cause, target)

    def _enter(self, account: Account, at: int, state: State, cause: Cause | None, target: str = "") -> None:
        if (state, cause, target) != (account.state, account.cause, account.target):
            self._leave(account, at)
            self._listener.moved(at, account.state, state)
            account.state, account.cause, account.target = state, cause, target
            if state == "queued":
                self._ledgers[account.scheduler].join(account, account.since)

    def _leave(self, account: Account, at: int) -> None:
        """A cycle is charged when it ends, and a stay in the queue by the scheduler's ledger."""
        since = account.since
        account.since = at = max(at, since)
        if account.state == "queued":
            self._ledgers[account.scheduler].leave(account, at)
            if at > since:
                account.add_span(Span(since, at, "queued", None))
        elif account.cause is not None:
            self._charge(account, account.state, Part(since, at, account.cause, account.target))

    def _end(self, account: Account, at: int) -> None:
        self._leave(account, at)
        account.ended = account.since
        for race in account.undecided:
            self._settle_race(account, race, kinds.STALE_READ, race.read.target)
        self._listener.moved(at, account.state, None)
        if account.behind is None:
            self._ended.append(account)
            self._close_ended(at - LINGER)

    def _charge(self, account: Account, state: State, part: Part) -> None:
        start, end, cause, target = part
        if account.ended is not None:
            end = min(end, account.ended)
        if end > start:
            account.add_span(Span(start, end, state, cause, target))
            if cause == kinds.PREBIND_RACE and account.race is not None:
                account.race.stretches.append((state, start, end))
                if account.race in account.undecided:
                    return
            self._book(account, state, Part(start, end, cause, target))

    def _book(self, account: Account, state: State, part: Part) -> None:
        length = part.end - part.start
        account.charge(part.cause, state, length, length, account.pod, part.target)
        self._blame(account, part, length)

    def _blame(self, account: Account | None, part: Part, cost: int) -> None:
        if account is not None:
            account.cost[part.cause] = account.cost.get(part.cause, 0) + cost
        if part.target:
            self.ranking.blame_target(part.cause, part.target, cost)

    def _prebind_ended(self, account: Account, wait: log.Waited) -> None:
        at, since = max(account.since, ticks(wait.at)), max(account.since, ticks(wait.since))
        # Whatever came before the proxy's PreBind was another plugin's.
        self._charge(account, "binding", Part(account.since, since, kinds.BIND))
        for part in split_wait(wait, since, at, self._diagnosis.of_wait(wait)):
            self._charge(account, "binding", part)
        account.since, account.cause, account.target = at, kinds.BIND, ""
        if wait.outcome not in ("bound", "cancelled"):
            account.failure = self._diagnosis.of_failed_prebind(account, wait)
            if account.failure[0] == kinds.PREBIND_RACE:
                lane = account.lanes[wait.target]
                account.race = Race(wait, lane.timed_out, lane.bound)
                account.undecided += (account.race,)
                if lane.bound is not None or lane.stage in ("no fit", "held", "gone"):
                    self._decide_races(account, wait.target)

    def _decide_races(self, account: Account, target: str) -> None:
        """The candidate in the target was bound, refused or withdrawn, which tells what its stale reads were."""
        lane = account.lanes[target]
        for race in account.undecided:
            if race.read.target != target:
                continue
            if lane.bound is not None:
                race.bound = lane.bound
                self.races.append(race)
                self._settle_race(account, race, kinds.PREBIND_RACE, target)
            elif lane.stage == "no fit":
                self._settle_race(account, race, self._diagnosis.cause("no-fit", lane.note), "")
            else:
                self._settle_race(account, race, kinds.STALE_READ, target)

    def _settle_race(self, account: Account, race: Race, cause: Cause, target: str) -> None:
        """Charge all that followed a stale read to the cause that it turned out to have."""
        account.undecided = tuple(other for other in account.undecided if other is not race)
        for state, start, end in race.stretches:
            self._book(account, state, Part(start, end, cause, target))
        starts = {start for _, start, _ in race.stretches}
        account.spans = [
            span._replace(cause=cause, target=target) if span.start in starts else span for span in account.spans
        ]
        if race is account.race:
            if account.failure[0] == kinds.PREBIND_RACE:
                account.failure = (cause, target)
            if account.cause == kinds.PREBIND_RACE:
                account.cause, account.target = cause, target

    def _cut_short(self, key: SchedulerKey, at: int) -> None:
        """End the open cycle, if there is one, without a word from the scheduler on how it went."""
        if (cycle := self._ledgers[key].cycle) is None:
            return
        asking = key[1] == "proxy" and cycle.otherwise != kinds.FAILURE_WRITE
        blame = self._diagnosis.of_unfinished(cycle, self._accounts.get(cycle.pod), proxy=asking)
        self._close_cycle(key, cycle, [Part(cycle.start, at, *blame)] if at > cycle.start else [])

    def _close_cycle(self, key: SchedulerKey, cycle: Cycle, parts: list[Part]) -> None:
        holder = self._accounts.get(cycle.pod)
        for part, queue_cost in zip(parts, self._ledgers[key].close(parts), strict=True):
            if cycle.account is not None:
                self._charge(cycle.account, "cycle", part)
            if queue_cost:
                self._blame(holder, part, queue_cost)
            self._listener.held(key, cycle.pod, part, queue_cost)
        if cycle.account is not None:
            cycle.account.unsettled -= 1

    def _close_ended(self, before: float) -> None:
        ended = self._ended
        while ended and ended[0].since < before and not ended[0].unsettled:
            account = ended.popleft()
            if self._accounts.get(account.pod) is account:
                del self._accounts[account.pod]
            self.ranking.add(account)
            self._listener.closed(account)
