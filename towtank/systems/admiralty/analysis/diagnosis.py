"""Names the causes of a proxy pod's wait, from what the proxy plugin waited for and what its candidates did."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from towtank.analysis.causes.account import Account, Span
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.cycles import Cycle, Stretch
from towtank.analysis.causes.diagnosis import Diagnosis
from towtank.analysis.causes.kinds import BIND, FAILURE_WRITE, Blame, Cause, Distance, Obstacle, ticks
from towtank.analysis.replay.fit import may_use
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE
from towtank.systems.admiralty.analysis import kinds
from towtank.systems.admiralty.analysis.kinds import THROTTLED
from towtank.systems.admiralty.analysis.races import ProxyAccount, Races, is_stale
from towtank.systems.admiralty.analysis.translator import CANDIDATE, PROXY
from towtank.systems.admiralty.analysis.virtual_nodes import VirtualNodeRules

_BY_OUTCOME = {"no-answer": kinds.UNRESPONSIVE, "throttled": kinds.THROTTLED, "error": kinds.TARGET_ERROR}
_BY_POINT = {"Filter": kinds.FILTER, "Reserve": kinds.RESERVE, "PreBind": kinds.PREBIND}
_ANSWERS = ("reserved", "refused", "allowed", "bound", "cancelled")
_TIMEOUTS = {"Filter": kinds.NO_VERDICT, "Reserve": kinds.UNRESPONSIVE, "PreBind": kinds.PREBIND_TIMEOUT}
_BLOCKED = ("no fit", "not created", "gated")
_MISHAPS = {"no-answer": "no answer", "timeout": "timed out", "error": "error"}


class ProxyDiagnosis(Diagnosis):
    choice = "allowed"

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution.causes)
        self._attribution, self._replay, self._accounts = attribution, attribution.replay, attribution.accounts
        self.races, self._virtual_nodes = Races(attribution), VirtualNodeRules(attribution)
        # By pod that has been tried: why no target has been asked about it so far.
        self.unasked: dict[str, str] = {}
        self.causes.reword(kinds.RESERVED_ROOM, kinds.RESERVED_ROOM_KIND)
        attribution.obstacles.reserved_room[CANDIDATE] = kinds.RESERVED_ROOM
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
        refusals = [(cause, target) for target in silent if (cause := self._of_missing_status(account, target))]
        if refusals:
            return refusals[0]
        if unwell := self._replay.faults.unwell - answered:
            self.causes.note(kinds.UNRESPONSIVE, ({"cluster": target} for target in unwell))
            return kinds.UNRESPONSIVE, min(unwell)
        return kinds.FILTER, silent[0] if silent else ""

    def of_failed_cycle(self, account: Account, cycle: Cycle, record: log.CycleEnded) -> Blame:
        if not isinstance(account, ProxyAccount):
            return super().of_failed_cycle(account, cycle, record)
        waits = self._waits_in(cycle)
        system = self._replay.system_of(account.pod)
        pinned_to = system.pinned_to(account.pod) if system else ""
        if self._passed_over_last_target(account, record, waits) and not pinned_to:
            # Whatever went wrong in that target is still to blame.
            return account.failure
        account.following, account.in_source = (), {}
        blame = self.of_failed_point(record), ""
        mishaps = [wait for wait in waits if wait.outcome not in _ANSWERS]
        if mishaps and mishaps[-1].outcome != "gone" and (record.point == "Filter" or mishaps[-1].point == "Reserve"):
            blame = self._of_wait(mishaps[-1]), mishaps[-1].target
        if record.point == "Filter" and record.reason == UNSCHEDULABLE:
            self._follow_targets(account, record, waits, pinned_to)
            blame = self.nearest(account, self.obstacles_of(account)) or blame
            if not account.timelines:
                kind = self.causes.kind_of(blame[0])
                general = blame[0].kind != "constraints"
                self.unasked[account.pod] = kind.describe(blame[0].detail, blame[1]) if general else blame[0].detail
        return blame

    def obstacles_of(self, account: Account) -> Mapping[str, Obstacle]:
        in_targets = super().obstacles_of(account)
        return {**in_targets, **account.in_source} if isinstance(account, ProxyAccount) else in_targets

    def obstacle_changed(self, account: Account, cluster: str) -> None:
        """News from a target that had given no answer takes the place of its silence."""
        known = account.in_source if isinstance(account, ProxyAccount) else {}
        if cluster in known and known[cluster].distance == Distance.UNKNOWN:
            del known[cluster]

    def of_binding(self, record: log.CycleEnded) -> Blame:
        target = self._replay.targets.get((record.cluster, record.node), "")
        return kinds.PREBIND if target else BIND, target

    def of_failed_binding(self, account: Account, record: log.BindingEnded) -> Blame:
        if isinstance(account, ProxyAccount):
            account.unreserved.add(record.node)
        # The proxy's PreBind has already said why, in its wait.
        if (record.point, record.plugin) == ("PreBind", PROXY):
            return account.failure
        if isinstance(account, ProxyAccount):
            account.in_source = {}
        return super().of_failed_binding(account, record)

    def of_rest(self, account: Account) -> Blame:
        waits_for_room = account.failed_at == "Filter" or account.following
        if waits_for_room and account.failure[0] != kinds.PREBIND_RACE and isinstance(account, ProxyAccount):
            for target in account.unnoticed:
                if account.usable is None or target in account.usable:
                    return kinds.UNNOTICED_ROOM, target
        return super().of_rest(account)

    def defers(self, account: Account, span: Span) -> bool:
        return (
            span.cause == kinds.PREBIND_RACE and isinstance(account, ProxyAccount) and self.races.defers(account, span)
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

    def _follow_targets(
        self, account: ProxyAccount, record: log.CycleEnded, waits: Sequence[log.Waited], pinned_to: str
    ) -> None:
        """Filter passed no target. Note which ones the pod waits for, and what the source knows against each."""
        pod = self._replay.as_scheduled(account.pod, in_target=False)
        source, rules = record.cluster, self._virtual_nodes
        serving = self._replay.virtual_nodes(account.pod)
        nodes = {info.node.target: info for info in serving if may_use(pod, info.node)}
        account.usable = set() if pinned_to else set(nodes)
        if pinned_to:
            account.in_source[pinned_to] = rules.of_pin(source, pinned_to)
        elif not nodes:
            account.in_source[""] = rules.of_no_usable_target(pod, source, serving)
        else:
            account.following = list(nodes)
            answers = {wait.target: wait for wait in waits}
            for target, info in nodes.items():
                wait, obstacle = answers.get(target), None
                if wait is None or wait.outcome == "reserved":
                    obstacle = rules.of_rejection(pod, record, info)
                    if obstacle is not None and wait is None:
                        account.usable.discard(target)
                elif wait.outcome not in _ANSWERS and not self._refusal(account, target):
                    obstacle = Obstacle(self._of_wait(wait), Distance.UNKNOWN)
                if obstacle is not None:
                    account.in_source[target] = obstacle

    def _passed_over_last_target(
        self, account: ProxyAccount, record: log.CycleEnded, waits: Sequence[log.Waited]
    ) -> bool:
        """Whether Filter rejected, without asking, a target that had failed the pod. It also updates that memory."""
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
        if self.unasked:
            self.unasked.pop(account.pod, None)
        if outcome not in _ANSWERS:
            # Only the slowest wait of a cycle is charged, but the facts of all are wanted.
            self._of_wait(wait)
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
        if wait.outcome in _ANSWERS:
            return _BY_POINT[wait.point]
        account, target = self._accounts.get(wait.pod), wait.target
        timed_out = wait.outcome == "timeout"
        if account is not None and (timed_out or wait.outcome == "error"):
            silent = timed_out and wait.point == "Filter" and not wait.reason
            if silent and (missing := self._of_missing_status(account, target)):
                return missing
            obstacle = self._refusal(account, target)
            if timed_out and wait.point == "PreBind" and account.timeline(target).stage in _BLOCKED:
                obstacle = account.obstacles.get(target)
            if obstacle and (blame := self.nearest(account, {target: obstacle})):
                return blame[0]
        cause = _TIMEOUTS[wait.point] if timed_out else _BY_OUTCOME.get(wait.outcome)
        if cause is not None:
            self.causes.note(cause, [{"cluster": target}])
        return cause or _BY_POINT[wait.point]

    def _refusal(self, account: Account, target: str) -> Obstacle | None:
        obstacle = account.obstacles.get(target)
        return obstacle if obstacle and obstacle.cause.kind == "target-refused" else None

    def _of_missing_status(self, account: Account, target: str) -> Cause | None:
        """The target has the chaperon, could not create its pod, and does not say so."""
        timeline, refusal = account.timeline(target), self._refusal(account, target)
        if refusal is None or not timeline.refusal or timeline.condition:
            return None
        cause = self.causes.get("missing-status", timeline.refusal, advice=self.causes.kind_of(refusal.cause).advice)
        self.causes.note(cause, refusal.facts)
        return cause

    def _prebind_ended(self, account: ProxyAccount, wait: log.Waited) -> None:
        at, since = max(account.since, ticks(wait.at)), max(account.since, ticks(wait.since))
        # Whatever came before the proxy's PreBind was another plugin's.
        for stretch in (Stretch(account.since, since, BIND), *split_wait(wait, since, at, self._of_wait(wait))):
            self._attribution.charge(account, "binding", *stretch)
        account.since, account.cause, account.target = at, BIND, ""
        if wait.outcome not in ("bound", "cancelled"):
            account.following, account.in_source, account.usable = (), {}, None
            account.failure = self._of_failed_prebind(account, wait)
            if account.failure[0] == kinds.PREBIND_RACE:
                self.races.suspect(account, wait)

    def _of_failed_prebind(self, account: Account, wait: log.Waited) -> Blame:
        timeline = account.timelines[wait.target]
        if is_stale(wait, timeline):
            return kinds.PREBIND_RACE, wait.target
        # With `one-allowed-candidate`, a candidate that cannot be placed is withdrawn, and PreBind finds it gone.
        blocked = wait.target in account.obstacles and (wait.outcome == "gone" or timeline.stage in _BLOCKED)
        if wait.outcome == "failed-condition" or (blocked and wait.outcome in ("timeout", "gone")):
            account.following = (wait.target,)
            return self.nearest(account, self.obstacles_of(account)) or (kinds.STALE_READ, wait.target)
        if wait.outcome == "gone":
            return self.causes.get("failed-attempt", "PreBind found no chaperon"), wait.target
        return self._of_wait(wait), wait.target


def split_wait(wait: log.Waited, start: int, end: int, cause: Cause) -> list[Stretch]:
    """The rate limit's share is put first. It counts only if the answer came: a timeout would have run anyway."""
    held = min(end - start, ticks(wait.throttled)) if wait.outcome in ("reserved", "refused", "allowed", "bound") else 0
    both = (Stretch(start, start + held, THROTTLED, wait.target), Stretch(start + held, end, cause, wait.target))
    return [stretch for stretch in both if stretch.end > stretch.start]


def critical_path(
    cycle: Cycle, waits: Iterable[log.Waited], end: int, cause_of: Callable[[log.Waited], Cause]
) -> list[Stretch]:
    """Split a cycle among its targets. Filter asks them in parallel, so the slowest worker's waits are charged."""
    stretches: list[Stretch] = []
    cursor = end
    for wait in sorted(waits, key=lambda wait: (-wait.at, wait.since)):
        start, finish = max(cycle.start, ticks(wait.since)), ticks(wait.at)
        if start < finish <= cursor:
            if finish < cursor:
                stretches.append(Stretch(finish, cursor, cycle.otherwise))
            stretches += reversed(split_wait(wait, start, finish, cause_of(wait)))
            cursor = start
    if cursor > cycle.start:
        stretches.append(Stretch(cycle.start, cursor, cycle.otherwise))
    return stretches[::-1]
