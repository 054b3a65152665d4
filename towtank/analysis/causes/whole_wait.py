"""Completes attribution: the time in which a pod needs no node and yet does not run, and a job's wait from its pods'.

A job waits once, however many of its pods wait. So each stretch of its wait is charged to the pod that it waited for
longest, going backwards from the moment at which it ran whole. A run's causes therefore add up to its waits.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence

from towtank.analysis.causes import kinds
from towtank.analysis.causes.account import Account, Charge, Piece
from towtank.analysis.causes.attribution import Attribution, Standstill
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import TICKS, Blame, Cause, Distance, State, ticks
from towtank.analysis.causes.no_node import read_refusal
from towtank.analysis.work import Member, Work, WorkObserver

# How long accounts stay open after a wait, which is long enough to see losing candidates give up their room.
LINGER = 40 * TICKS
# By this time an autoscaler or a controller would have acted on the obstacle.
_HOPELESS = 300 * TICKS


class WholeWait(WorkObserver):
    def __init__(self, attribution: Attribution) -> None:
        self._attribution = attribution
        attribution.work.listeners.append(self)
        # For a member that neither runs nor needs a node: its pod, its state, since when, and why.
        self._idle: dict[Member, tuple[str, State, int, Blame]] = {}
        # Work whose accounts may be closed from that time on, and how many of each one's waits are charged already.
        self._due: deque[tuple[int, Work]] = deque()
        self._charged: dict[Work, int] = {}
        self._end = math.inf

    @property
    def last_causes(self) -> Counter[Cause]:
        """When the run is over: what the work that could not finish was waiting for. One detail stands for all."""
        attribution = self._attribution
        causes = Counter(each.cause for work, each in attribution.standstills.items() if work.outcome != "lost")
        groups = attribution.causes.by_paragraph(cause for cause, _ in causes.most_common())
        return Counter({alike[0]: sum(causes[each] for each in alike) for alike in groups})

    def phase_changed(self, member: Member, at: float) -> None:
        work, now = member.work, ticks(at)
        self._charged.setdefault(work, len(work.waits))
        # A job's last pod waits for the job to show as finished, until one of its pods is run again.
        for each in work.members if work.succeeded == len(work.members) - 1 else ():
            if each.phase == "succeeded":
                self._leave(each, now)
        self._leave(member, now)
        if (idle := self._why_idle(member)) is not None:
            self._idle[member] = (member.row.name, idle[0], now, idle[1])
            self._attribution.listener.moved(now, None, idle[0])
        if not work.finite and work.runs_whole:
            self._close_later(work, now)

    def work_decided(self, work: Work, at: float) -> None:
        for member in work.members if work.outcome == "lost" else ():
            if member.phase == "stopped":
                self.phase_changed(member, at)
        if work.ended is not None:
            for member in work.members:
                self._leave(member, ticks(at))
            self._close_later(work, ticks(at))

    def finish(self, end: float) -> None:
        """Call it when attribution and the table of work have finished."""
        self._end = end
        for member in list(self._idle):
            self._leave(member, ticks(end))
        for work in list(self._charged):
            self._close(work)
        self._attribution.close(list(self._attribution.accounts), followed_too=True)

    def _why_idle(self, member: Member) -> tuple[State, Blame] | None:
        work, row, causes = member.work, member.row, self._attribution.causes
        match member.phase:
            case "starting":
                return "starting", (kinds.STARTING, "")
            case "succeeded" if work.succeeded == len(work.members):
                return "finishing", (kinds.FINISHING, "")
            case "stopped" if row.refused is not None:
                refusal = read_refusal(row.message, row.source, row.namespace)
                causes.note(cause := causes.get("not-admitted", refusal.words, advice=refusal.advice), refusal.facts)
                return "stopped", (cause, row.source)
            case "stopped" if work.failure:
                return "stopped", (causes.get("failed", work.failure), "")
            case "stopped":
                return "stopped", (kinds.NOT_REPLACED if work.outcome == "lost" else kinds.REPLACING, "")
        return None

    def _leave(self, member: Member, at: int) -> None:
        if (idle := self._idle.pop(member, None)) is not None:
            pod, state, since, blame = idle
            self._attribution.listener.moved(at, state, None)
            if at > since:
                self._attribution.book_apart(pod, state, Stretch(since, at, *blame))

    def _close_later(self, work: Work, now: int) -> None:
        due, accounts = self._due, self._attribution.accounts
        due.append((now + LINGER, work))
        while due[0][0] < now:
            first = due[0][1]
            held = [account for pod in first.pods if (account := accounts.get(pod)) is not None]
            if any(account.unsettled and account.ended is not None for account in held):
                return
            due.popleft()
            # It may have been interrupted meanwhile, and is then due again when it runs whole.
            if first in self._charged and first.since is None and all(each.ended is not None for each in held):
                self._close(first)

    def _close(self, work: Work) -> None:
        attribution, charged = self._attribution, self._charged.pop(work)
        accounts = [account for pod in work.pods if (account := attribution.accounts.get(pod)) is not None]
        waits = [(ticks(start), ticks(end)) for start, end in work.waits[charged:]]
        pieces = [piece for account in accounts for piece in account.pieces]
        charges = list(_critical_path(waits, pieces))
        attribution.ranking.charge(work, charges)
        if charges and work.outcome in ("stuck", "cut", "lost") and work.waits[-1][1] == self._end:
            attribution.standstills[work] = self._standstill(accounts, charges[0])
        attribution.listener.charged(work, accounts, charges)
        attribution.close(work.pods)

    def _standstill(self, accounts: Sequence[Account], last: Charge) -> Standstill:
        waiting = [account for account in accounts if self._attribution.replay.rows[account.pod].waiting]
        for account in waiting:
            nearest = account.nearest
            if nearest and nearest.cause == account.cause and nearest.distance >= Distance.TOO_SMALL:
                total = account.totals.get(nearest.cause)
                return Standstill(nearest.cause, account.target, total is not None and total.length >= _HOPELESS)
        # The cause that holds it now tells more than one that took longer, unless it is only a step on the way.
        cause = next((each.cause for each in waiting if each.cause), None)
        if cause is None or self._attribution.causes.kind_of(cause).routine:
            cause = max(last.parts, key=last.parts.__getitem__)[0]
        target = next((each.totals[cause].target for each in accounts if cause in each.totals), "")
        return Standstill(cause, target, is_hopeless=False)


def _critical_path(waits: Sequence[tuple[int, int]], pieces: Iterable[Piece]) -> Iterator[Charge]:
    """Covers the waits from the last tick to the first, each time with the piece that reaches furthest back."""
    unseen = sorted((piece for piece in pieces if piece.parts), key=lambda piece: piece.end)
    best: Piece | None = None
    for start, at in reversed(waits):
        while at > start:
            while unseen and unseen[-1].end >= at:
                piece = unseen.pop()
                best = piece if best is None or piece.start <= best.start else best
            if best is None or best.start >= at:
                # No pod has a record of this time, as when the log was cut short by a kill.
                best = Piece(unseen[-1].end if unseen else start, at, {(kinds.LOST, "unqueued"): 1})
            since = max(start, best.start)
            yield Charge(since, at, best, best.scaled(at - since))
            at = since
