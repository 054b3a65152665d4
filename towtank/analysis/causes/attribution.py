"""Follows each submitted pod from state to state, and charges every tick in which it needs a node to one cause.

A `Diagnosis` names the causes. The pods that are queued behind a scheduling cycle inherit the causes of that cycle.
Backoff and sleep are charged to whatever made the last attempt fail. `WholeWait` closes the accounts.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from towtank.analysis.causes import kinds
from towtank.analysis.causes.account import NO_POD, Account, Charge, Piece, SchedulerKey, Span
from towtank.analysis.causes.candidates import Candidates
from towtank.analysis.causes.cycles import Cycle, SchedulerQueue, Stretch
from towtank.analysis.causes.diagnosis import Diagnosis
from towtank.analysis.causes.kinds import Blame, Cause, Causes, Kind, State, ticks
from towtank.analysis.causes.no_node import read_refusal
from towtank.analysis.causes.obstacles import Obstacles
from towtank.analysis.causes.ranking import Ranking
from towtank.analysis.pods import PodResult
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.work import Work, WorkTable
from towtank.clusters.fleet import log


class Standstill(NamedTuple):
    """What a piece of work was waiting for when the run ended."""

    cause: Cause
    target: str
    # It had long stood before an obstacle that waiting does not remove.
    is_hopeless: bool


class WaitListener:
    """Is told of attribution's results as they come."""

    def moved(self, at: int, old: State | None, new: State | None) -> None:
        """A pod changed state. None is before and after its wait."""

    def held(self, scheduler: SchedulerKey, pod: str, stretch: Stretch, queue_cost: int) -> None:
        """A pod held a scheduler's cycle."""

    def charged(self, work: Work, accounts: Sequence[Account], charges: Sequence[Charge]) -> None:
        """Some waits of a piece of work were divided among causes, the latest first. Its accounts close next."""

    def closed(self, account: Account) -> None:
        """Nothing more will be added to this account."""


class Attribution(LifeObserver):
    def __init__(self, replay: Replay, work: WorkTable, known: Mapping[str, Kind], follow: Iterable[str] = ()) -> None:
        """The pods in `follow` get an account in full detail, which stays open to the end."""
        self.replay, self.work, self.causes = replay, work, Causes(known)
        self.ranking = Ranking(self.causes)
        self.listener = WaitListener()
        self.accounts: dict[str, Account] = {}
        self.queues: defaultdict[SchedulerKey, SchedulerQueue] = defaultdict(SchedulerQueue)
        # By the role of a scheduler. A system adds its own.
        usual = Diagnosis(self.causes)
        self.diagnoses: defaultdict[str, Diagnosis] = defaultdict(lambda: usual)
        # By a cause that is better known in hindsight: what divides a stretch of it when that ends.
        self.dividers: dict[Cause, Callable[[Account, Stretch], Iterable[Stretch]]] = {}
        # `WholeWait` fills this when the run is over.
        self.standstills: dict[Work, Standstill] = {}
        # Each is given the run's end while the pods still wait, so that a diagnosis can catch up.
        self.before_finish: list[Callable[[float], object]] = []
        # The same, but before any one pod's wait ends.
        self.before_end: list[Callable[[float], object]] = []
        # No submitted pod queues in these schedulers, so their cycles need no accounting.
        self._for_candidates = {each.target_scheduler for each in replay.translators}
        self._follow = set(follow)
        candidates = Candidates(self.accounts, self._diagnosis_of)
        self.obstacles = Obstacles(replay, self.causes, self.accounts, self._obstacle_changed)
        self.observers = (*self.obstacles.observers, candidates, self)
        work.listeners.append(setbacks := self.obstacles.setbacks)
        self.dividers |= dict.fromkeys((kinds.REPLACING, kinds.NOT_REPLACED), setbacks.name_loss)
        replay.events.add(candidates)
        replay.events.add(self)

    def on_submitted(self, record: log.Submitted) -> None:
        at = ticks(record.at)
        account = self._open(record.pod, at)
        self.listener.moved(at, None, account.state)

    def on_refused(self, record: log.Refused) -> None:
        account = self._own(record)
        if account and (record.verb, record.kind, record.cluster) == ("create", "Pod", account.scheduler[0]):
            refusal = read_refusal(record.message, record.cluster, self.replay.rows[account.pod].namespace)
            cause = self.causes.get("not-admitted", refusal.words, advice=refusal.advice)
            self.causes.note(cause, refusal.facts)
            self.enter(account, ticks(record.at), "arriving", cause, record.cluster)

    def wait_ended(self, row: PodResult, at: float) -> None:
        for catch_up in self.before_end:
            catch_up(at)
        if (account := self.waiting(row.name)) is not None:
            self._end(account, ticks(at))

    def wait_resumed(self, row: PodResult, at: float) -> None:
        now = ticks(at)
        account = self.accounts.get(row.name) or self._open(row.name, now)
        account.placing = Piece(now, now, {})
        account.pieces.append(account.placing)
        account.obstacles.clear()
        account.ended, account.since, account.stand_in, account.queue = None, now, NO_POD, "none"
        account.state, account.cause, account.target, account.following = "stopped", kinds.REPLACING, "", ()
        self.listener.moved(now, None, account.state)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if (account := self._own(copy)) is not None and account.state == "arriving":
            self._arrive(account, ticks(at))

    def on_queued(self, record: log.Queued) -> None:
        if (account := self._own(record)) is not None:
            account.queue = record.queue
            if account.state != "queued":
                account.scheduler = (record.cluster, record.scheduler)
            if account.state not in ("cycle", "binding"):
                self.rest(account, ticks(record.at))

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if record.name != record.pod and record.scheduler in self._for_candidates:
            return
        at, key = ticks(record.at), (record.cluster, record.scheduler)
        self._cut_short(key, at)
        if (account := self._own(record)) is not None:
            account.queue = "none"
            self.enter(account, at, "cycle", None)
            account.unsettled += 1
        self.queues[key].cycle = Cycle(record.pod, at, account)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.name != record.pod and record.scheduler in self._for_candidates:
            return
        at, key = ticks(record.at), (record.cluster, record.scheduler)
        if (cycle := self.queues[key].cycle) is None:
            return
        diagnosis = self.diagnoses[record.scheduler]
        self._close_cycle(key, cycle, diagnosis.split_cycle(cycle, at))
        if record.reason:
            self.queues[key].cycle = Cycle(record.pod, at, otherwise=kinds.FAILURE_WRITE)
        if (account := cycle.account) is None or account.ended is not None:
            return
        if record.reason:
            account.failure, account.failed_at = diagnosis.of_failed_cycle(account, cycle, record), record.point
            self.rest(account, at)
        else:
            self.enter(account, at, "binding", *diagnosis.of_binding(record))

    def on_cycle_freed(self, record: log.CycleFreed) -> None:
        if record.name == record.pod or record.scheduler not in self._for_candidates:
            self._cut_short((record.cluster, record.scheduler), ticks(record.at))

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if record.reason and (account := self._own(record)) is not None and account.state == "binding":
            account.failure = self.diagnoses[record.scheduler].of_failed_binding(account, record)
            account.failed_at = record.point
            self.rest(account, ticks(record.at))

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        role = record.component.removesuffix("-scheduler")
        if role == record.component:
            return
        at, key = ticks(record.at), (record.cluster, role)
        self.queues[key].down = record.state == "stopped"
        if record.state == "stopped":
            self._cut_short(key, at)
            for account in self.accounts.values():
                known = account.state != "arriving" and account.stand_in != NO_POD
                if account.ended is None and account.scheduler == key and known:
                    account.queue = "none"
                    self.enter(account, at, "unqueued", kinds.SCHEDULER_DOWN)

    def finish(self, end: float) -> None:
        for catch_up in self.before_finish:
            catch_up(end)
        at = ticks(end)
        for key in list(self.queues):
            self._cut_short(key, at)
        for account in list(self.accounts.values()):
            if account.ended is None:
                self._end(account, at)

    def close(self, pods: Iterable[str], *, followed_too: bool = False) -> None:
        """Nothing more will be added to these pods' accounts."""
        for pod in pods:
            if (account := self.accounts.get(pod)) is not None and (followed_too or account.behind is None):
                del self.accounts[pod]
                self.ranking.add(account)
                self.listener.closed(account)

    def waiting(self, pod: str) -> Account | None:
        account = self.accounts.get(pod)
        return account if account is not None and account.ended is None else None

    def hold(self, account: Account, at: int, state: State, blame: Blame) -> None:
        """The pod is out of every scheduler's reach, so the caller names its causes until it calls `release`."""
        if account.state == "cycle":
            self._cut_short(account.scheduler, at)
        account.stand_in, account.queue, account.following = NO_POD, "none", ()
        cause, target = blame
        self.enter(account, at, state, cause, target)

    def release(self, account: Account, copy: PodCopy, at: int) -> None:
        """From now on the pod's causes are those of this Pod object."""
        account.stand_in, account.scheduler = (copy.cluster, copy.name), (copy.cluster, account.scheduler[1])
        if copy.gates:
            account.queue = "gated"
            self.rest(account, at)
        else:
            self._arrive(account, at)

    def rest(self, account: Account, at: int) -> None:
        """The pod is in no cycle, so its state is the part of the queue that it is in."""
        match account.queue:
            case "active":
                self.enter(account, at, "queued", None)
            case "gated":
                self.enter(account, at, "gated", *self._diagnosis_of(account).of_gates(account))
            case "none":
                self.enter(account, at, "unqueued", kinds.LOST)
            case queue:
                state: State = "backoff" if queue == "backoff" else "asleep"
                cause, target = self._diagnosis_of(account).of_rest(account)
                self.enter(account, at, state, cause, target)

    def enter(self, account: Account, at: int, state: State, cause: Cause | None, target: str = "") -> None:
        if state != account.state or cause != account.cause or target != account.target:
            self._leave(account, at)
            if state != account.state:
                self.listener.moved(at, account.state, state)
            account.state, account.cause, account.target = state, cause, target
            if state == "queued":
                self.queues[account.scheduler].join(account, account.since)

    def charge(self, account: Account, state: State, start: int, end: int, cause: Cause, target: str) -> None:
        """Add a stretch to the pod's timeline, and book it unless its diagnosis defers that."""
        if account.ended is not None and end > account.ended:
            end = account.ended
        if end > start:
            account.add_span(span := Span(start, end, state, cause, target))
            if not self._diagnosis_of(account).defers(account, span):
                self.book(account, state, start, end, cause, target)

    def book(self, account: Account, state: State, start: int, end: int, cause: Cause, target: str) -> None:
        """Add a stretch to the totals of its cause."""
        length = end - start
        account.charge(cause, state, length, length, account.pod, target)
        self._blame(account, cause, target, length)

    def book_apart(self, pod: str, state: State, whole: Stretch) -> None:
        """Add a stretch in which the pod needed no node, and yet did not run."""
        if (account := self.accounts.get(pod)) is None:
            account = self._open(pod, whole.start)
            account.ended = whole.start
        divide = self.dividers.get(whole.cause)
        for start, end, cause, target in divide(account, whole) if divide else (whole,):
            account.pieces.append(piece := Piece(start, end, {}))
            account.add_span(Span(start, end, state, cause, target))
            account.charge(cause, state, end - start, end - start, pod, target, piece)
            self._blame(account, cause, target, end - start)

    def _open(self, pod: str, at: int) -> Account:
        system = self.replay.system_of(pod)
        role = system.source_scheduler if system else "default"
        account = self.accounts[pod] = self.diagnoses[role].open_account(pod, at)
        account.scheduler, account.job = (self.replay.rows[pod].source, role), self.replay.job_or_pod(pod)
        if pod in self._follow:
            account.behind = Counter()
        return account

    def _arrive(self, account: Account, at: int) -> None:
        down = self.queues[account.scheduler].down
        self.enter(account, at, "arriving", kinds.SCHEDULER_DOWN if down else kinds.ARRIVAL)

    def _own(self, about: PodCopy | log.SchedulerRecord | log.Refused) -> Account | None:
        account = self.accounts.get(about.pod)
        waits = account is not None and account.ended is None and account.is_own(about.cluster, about.name)
        return account if waits else None

    def _diagnosis_of(self, account: Account) -> Diagnosis:
        return self.diagnoses[account.scheduler[1]]

    def _obstacle_changed(self, account: Account, cluster: str, at: float, backdate: float) -> None:
        if account.stand_in == NO_POD:
            return
        self._diagnosis_of(account).obstacle_changed(account, cluster)
        if account.state == "gated" or (account.state in ("backoff", "asleep") and cluster in account.following):
            recent = ticks(at) - account.since <= ticks(backdate)
            self.rest(account, account.since if recent else ticks(at))

    def _leave(self, account: Account, at: int) -> None:
        """A cycle is charged when it ends, and a stay in the active queue by that queue."""
        since = account.since
        if at > since:
            account.since = at
        else:
            at = since
        if account.state == "queued":
            self.queues[account.scheduler].leave(account, at)
            if at > since:
                account.add_span(Span(since, at, "queued", None))
        elif (cause := account.cause) is None:
            return
        elif (divide := self.dividers.get(cause)) is not None:
            for stretch in divide(account, Stretch(since, at, cause, account.target)):
                self.charge(account, account.state, *stretch)
        elif at > since:
            self.charge(account, account.state, since, at, cause, account.target)

    def _end(self, account: Account, at: int) -> None:
        self._leave(account, at)
        account.ended = account.placing.end = account.since
        self._diagnosis_of(account).end_wait(account)
        self.listener.moved(at, account.state, None)

    def _blame(self, account: Account | None, cause: Cause, target: str, cost: int) -> None:
        if account is not None:
            account.cost[cause] = account.cost.get(cause, 0) + cost
        if target:
            self.ranking.blame_target(cause, target, cost)

    def _cut_short(self, key: SchedulerKey, at: int) -> None:
        """End the open cycle, if there is one, when no record says how it went."""
        if (cycle := self.queues[key].cycle) is not None:
            blame = self.diagnoses[key[1]].of_unfinished_cycle(cycle)
            self._close_cycle(key, cycle, [Stretch(cycle.start, at, *blame)] if at > cycle.start else [])

    def _close_cycle(self, key: SchedulerKey, cycle: Cycle, stretches: list[Stretch]) -> None:
        holder = self.accounts.get(cycle.pod)
        for stretch, queue_cost in zip(stretches, self.queues[key].close(stretches), strict=True):
            if cycle.account is not None:
                self.charge(cycle.account, "cycle", *stretch)
            if queue_cost:
                self._blame(holder, stretch.cause, stretch.target, queue_cost)
            self.listener.held(key, cycle.pod, stretch, queue_cost)
        if cycle.account is not None:
            cycle.account.unsettled -= 1
