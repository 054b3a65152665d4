"""Names the causes of a proxy pod's wait, from what the proxy plugin waited for and what its candidates did."""

from collections import Counter
from collections.abc import Sequence

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Cycle, Stretch
from towtank.analysis.causes.diagnosis import Diagnosis, main_rejection
from towtank.analysis.causes.kinds import BIND, FAILURE_WRITE, Blame, Cause, State, ticks
from towtank.analysis.systems.admiralty import kinds
from towtank.analysis.systems.admiralty.account import ProxyAccount
from towtank.analysis.systems.admiralty.critical_path import critical_path, split_wait
from towtank.analysis.systems.admiralty.races import Races, is_stale
from towtank.analysis.systems.admiralty.translator import CANDIDATE, PROXY
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE

_BY_OUTCOME = {"no-answer": kinds.UNRESPONSIVE, "throttled": kinds.THROTTLED, "error": kinds.TARGET_ERROR}
_BY_POINT = {"Filter": kinds.FILTER, "Reserve": kinds.RESERVE, "PreBind": kinds.PREBIND}
_ANSWERS = ("reserved", "refused", "allowed", "bound", "cancelled")
_MISHAPS = {"no-answer": "no answer", "timeout": "timed out", "error": "error"}


class ProxyDiagnosis(Diagnosis):
    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution.causes)
        self._attribution, self._replay, self._accounts = attribution, attribution.replay, attribution.accounts
        self.races = Races(attribution)
        # By source: the latest cycle in which the proxy plugin waited, and those waits.
        self._waits: dict[str, tuple[Cycle, list[log.Waited]]] = {}

    def on_chaperon_written(self, record: log.ChaperonWritten) -> None:
        if (account := self._accounts.get(record.pod)) is not None:
            timeline = account.timeline(record.cluster)
            if (condition := "" if record.gone else record.reason) != timeline.condition:
                timeline.show(record.at, condition)

    def on_waited(self, record: log.Waited) -> None:
        if record.scheduler != PROXY:
            return
        account = self._accounts.get(record.pod)
        if isinstance(account, ProxyAccount):
            self._observe(account, record)
        if record.point != "PreBind":
            cycle = self._attribution.queues[record.cluster, PROXY].cycle
            if cycle is not None and cycle.pod == record.pod and not record.background:
                if (latest := self._waits.get(record.cluster)) is None or latest[0] is not cycle:
                    latest = self._waits[record.cluster] = (cycle, [])
                latest[1].append(record)
        elif isinstance(account, ProxyAccount) and account.ended is None and account.state == "binding":
            self._prebind_ended(account, record)

    def open_account(self, pod: str, at: int) -> Account:
        return ProxyAccount(pod, at, at)

    def split_cycle(self, cycle: Cycle, end: int) -> list[Stretch]:
        return critical_path(cycle, self._waits_in(cycle), end, self._of_wait)

    def of_unfinished_cycle(self, cycle: Cycle) -> Blame:
        """A wait is logged when it ends, so for a cycle that was cut short the open one has to be inferred."""
        if cycle.otherwise == FAILURE_WRITE or (account := self._accounts.get(cycle.pod)) is None:
            return cycle.otherwise, ""
        answered = {wait.target for wait in self._waits_in(cycle)}
        silent = [target for target in account.timelines if target not in answered]
        for target in silent:
            if (timeline := account.timelines[target]).refusal and not timeline.condition:
                return self.causes.get("missing-status", timeline.refusal), target
        if unwell := self._replay.faults.unwell - answered:
            return kinds.UNRESPONSIVE, min(unwell)
        return kinds.FILTER, silent[0] if silent else ""

    def of_failed_cycle(self, account: Account, cycle: Cycle, record: log.CycleEnded) -> Blame:
        waits = self._waits_in(cycle)
        if self._passed_over_last_target(account, record, waits):
            # Whatever went wrong in that target is still to blame.
            return account.failure
        mishaps = [wait for wait in waits if wait.outcome not in _ANSWERS]
        if record.point == "Filter" and record.reason == UNSCHEDULABLE:
            if refusers := [account.timelines[wait.target] for wait in waits if wait.outcome == "refused"]:
                reasons = Counter(each.note for each in refusers if each.stage in ("no fit", "not created"))
                return self.causes.get("no-fit", max(reasons, key=reasons.__getitem__, default="")), ""
            if not mishaps:
                return self.causes.get("no-fit", main_rejection(record)), ""
        if mishaps and mishaps[-1].outcome != "gone" and (record.point == "Filter" or mishaps[-1].point == "Reserve"):
            return self._of_wait(mishaps[-1]), mishaps[-1].target
        return self.of_failed_point(record), ""

    def of_binding(self, record: log.CycleEnded) -> Blame:
        target = self._replay.targets.get((record.cluster, record.node), "")
        return kinds.PREBIND if target else BIND, target

    def of_failed_binding(self, account: Account, record: log.BindingEnded) -> Blame:
        if isinstance(account, ProxyAccount):
            account.unreserved.add(record.node)
        # The proxy's PreBind has already said why, in its wait.
        if (record.point, record.plugin) == ("PreBind", PROXY):
            return account.failure
        return super().of_failed_binding(account, record)

    def of_rest(self, account: Account) -> Blame:
        failed_at_filter = account.failed_at == "Filter" and account.failure[0] != kinds.PREBIND_RACE
        if failed_at_filter and isinstance(account, ProxyAccount) and account.unnoticed:
            return kinds.UNNOTICED_ROOM, next(iter(account.unnoticed))
        return account.failure

    def defers(self, account: Account, state: State, stretch: Stretch) -> bool:
        return (
            stretch.cause == kinds.PREBIND_RACE
            and isinstance(account, ProxyAccount)
            and self.races.defers(account, state, stretch)
        )

    def end_wait(self, account: Account) -> None:
        if isinstance(account, ProxyAccount):
            self.races.give_up(account)

    def candidate_decided(self, account: Account, target: str) -> None:
        if isinstance(account, ProxyAccount) and account.undecided:
            self.races.decide(account, target)

    def candidate_room_changed(self, account: Account, target: str, at: float) -> None:
        if not isinstance(account, ProxyAccount):
            return
        if account.timelines[target].has_room and target not in account.passed:
            account.unnoticed[target] = None
        else:
            account.unnoticed.pop(target, None)
        if account.ended is None and account.state in ("backoff", "asleep"):
            self._attribution.rest(account, ticks(at))

    def candidate_binding_failed(self, account: Account, record: log.BindingEnded) -> str:
        if (record.point, record.plugin) != ("PreBind", CANDIDATE):
            return super().candidate_binding_failed(account, record)
        account.timelines[record.cluster].binding_timed_out = True
        return "its reservation ran out"

    def _waits_in(self, cycle: Cycle) -> Sequence[log.Waited]:
        return next((waits for latest, waits in self._waits.values() if latest is cycle), ())

    def _passed_over_last_target(self, account: Account, record: log.CycleEnded, waits: Sequence[log.Waited]) -> bool:
        """Whether Filter rejected, without asking, a target that had failed the pod. It also updates that memory."""
        if not isinstance(account, ProxyAccount):
            return False
        if record.point != "Filter":
            account.unreserved.add(record.node)
            return False
        unreserved, account.unreserved = account.unreserved, set()
        asked = {wait.target for wait in waits}
        unasked = {node for node in unreserved if self._replay.targets.get((record.cluster, node)) not in asked}
        return any(each.plugin == PROXY and each.nodes and unasked.issuperset(each.nodes) for each in record.rejections)

    def _observe(self, account: ProxyAccount, wait: log.Waited) -> None:
        """Note on the target's timeline what the proxy plugin made of it."""
        timeline, outcome = account.timeline(wait.target), wait.outcome
        if outcome == "reserved":
            # An answer that arrived outside the scheduling cycle has not been seen by Filter yet.
            if not wait.background:
                account.passed.add(wait.target)
                account.unnoticed.pop(wait.target, None)
        elif outcome == "refused":
            account.passed.discard(wait.target)
            if timeline.has_room:
                account.unnoticed[wait.target] = None
                timeline.observe(wait.at, "stale refusal", wait.reason)
        elif is_stale(wait, timeline):
            timeline.misread = True
            timeline.observe(wait.at, "stale read", wait.reason)
        elif outcome in _MISHAPS:
            account.passed.discard(wait.target)
            timeline.observe(wait.at, _MISHAPS[outcome], wait.point)

    def _of_wait(self, wait: log.Waited) -> Cause:
        if wait.outcome != "timeout":
            return _BY_OUTCOME.get(wait.outcome) or _BY_POINT[wait.point]
        if wait.point != "Filter":
            return kinds.PREBIND_TIMEOUT if wait.point == "PreBind" else kinds.UNRESPONSIVE
        account = self._accounts.get(wait.pod)
        timeline = account.timelines.get(wait.target) if account else None
        if timeline and timeline.refusal and not wait.reason:
            return self.causes.get("missing-status", timeline.refusal)
        return kinds.NO_VERDICT

    def _prebind_ended(self, account: ProxyAccount, wait: log.Waited) -> None:
        at, since = max(account.since, ticks(wait.at)), max(account.since, ticks(wait.since))
        # Whatever came before the proxy's PreBind was another plugin's.
        for stretch in (Stretch(account.since, since, BIND), *split_wait(wait, since, at, self._of_wait(wait))):
            self._attribution.charge(account, "binding", stretch)
        account.since, account.cause, account.target = at, BIND, ""
        if wait.outcome not in ("bound", "cancelled"):
            account.failure = self._of_failed_prebind(account, wait)
            if account.failure[0] == kinds.PREBIND_RACE:
                self.races.suspect(account, wait)

    def _of_failed_prebind(self, account: Account, wait: log.Waited) -> Blame:
        timeline = account.timelines[wait.target]
        if is_stale(wait, timeline):
            return kinds.PREBIND_RACE, wait.target
        if wait.outcome == "failed-condition":
            return self.causes.get("no-fit", timeline.note if timeline.stage in ("no fit", "not created") else ""), ""
        if wait.outcome == "gone":
            return self.causes.get("failed-attempt", "PreBind found no chaperon"), wait.target
        return self._of_wait(wait), wait.target
