"""Names the cause behind a wait on a target, and behind a failed attempt."""

from collections import Counter
from collections.abc import Mapping, Sequence

from towtank.analysis.causes import kinds
from towtank.analysis.causes.account import Account
from towtank.analysis.causes.candidates import main_rejection
from towtank.analysis.causes.cycles import Cycle
from towtank.analysis.causes.kinds import Cause
from towtank.analysis.causes.races import is_stale
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE

Blame = tuple[Cause, str]

_UNRESERVED = "unreserved in a previous cycle"
_BY_OUTCOME = {"no-answer": kinds.UNRESPONSIVE, "throttled": kinds.THROTTLED, "error": kinds.TARGET_ERROR}
_BY_POINT = {"Filter": kinds.FILTER, "Reserve": kinds.RESERVE, "PreBind": kinds.PREBIND}
_ANSWERS = ("reserved", "refused", "allowed", "bound", "cancelled")
# Details come from messages, which a plugin may word differently for each pod.
_MOST_DETAILS = 24


class Diagnosis:
    def __init__(self, accounts: Mapping[str, Account]) -> None:
        self._accounts = accounts
        self._details: dict[str, dict[str, Cause]] = {}
        self._troubled: set[str] = set()

    def on_troubled(self, record: log.Troubled) -> None:
        (self._troubled.add if record.faults else self._troubled.discard)(record.cluster)

    def cause(self, kind: str, detail: str) -> Cause:
        known = self._details.setdefault(kind, {})
        if detail not in known and len(known) < _MOST_DETAILS:
            known[detail] = Cause(kind, detail)
        return known.get(detail) or Cause(kind, "various")

    def of_wait(self, wait: log.Waited) -> Cause:
        if wait.outcome != "timeout":
            return _BY_OUTCOME.get(wait.outcome) or _BY_POINT[wait.point]
        if wait.point != "Filter":
            return kinds.PREBIND_TIMEOUT if wait.point == "PreBind" else kinds.UNRESPONSIVE
        account = self._accounts.get(wait.pod)
        lane = account.lanes.get(wait.target) if account else None
        if lane and lane.refusal and not wait.reason:
            return self.cause("missing-status", lane.refusal)
        return kinds.NO_VERDICT

    def of_failed_cycle(self, account: Account, record: log.CycleEnded, waits: Sequence[log.Waited]) -> Blame:
        if any(rejection.reason == _UNRESERVED for rejection in record.rejections):
            # The target of the last attempt was passed over, so whatever went wrong there is still to blame.
            return account.failure
        mishaps = [wait for wait in waits if wait.outcome not in _ANSWERS]
        if record.point == "Filter" and record.reason == UNSCHEDULABLE:
            if refusers := [account.lanes[wait.target] for wait in waits if wait.outcome == "refused"]:
                reasons = Counter(lane.note for lane in refusers if lane.stage in ("no fit", "not created"))
                return self.cause("no-fit", max(reasons, key=reasons.__getitem__, default="")), ""
            if not mishaps:
                return self.cause("no-fit", main_rejection(record)), ""
        if mishaps and mishaps[-1].outcome != "gone" and (record.point == "Filter" or mishaps[-1].point == "Reserve"):
            return self.of_wait(mishaps[-1]), mishaps[-1].target
        return self.of_failed_point(record), ""

    def of_failed_prebind(self, account: Account, wait: log.Waited) -> Blame:
        lane = account.lanes[wait.target]
        if is_stale(wait, lane):
            return kinds.PREBIND_RACE, wait.target
        if wait.outcome == "failed-condition":
            return self.cause("no-fit", lane.note if lane.stage in ("no fit", "not created") else ""), ""
        if wait.outcome == "gone":
            return self.cause("failed-attempt", "PreBind found no chaperon"), wait.target
        return self.of_wait(wait), wait.target

    def of_failed_point(self, record: log.CycleEnded | log.BindingEnded) -> Cause:
        return self.cause("failed-attempt", record.point + (f" of {record.plugin}" if record.plugin else ""))

    def of_unfinished(self, cycle: Cycle, account: Account | None, *, proxy: bool) -> Blame:
        """A wait is logged when it ends, so for a cycle that was cut short the open one has to be inferred."""
        if account is None or not proxy:
            return cycle.otherwise, ""
        answered = {wait.target for wait in cycle.waits}
        silent = [target for target in account.lanes if target not in answered]
        for target in silent:
            if (lane := account.lanes[target]).refusal and not lane.condition:
                return self.cause("missing-status", lane.refusal), target
        if unwell := self._troubled - answered:
            return kinds.UNRESPONSIVE, min(unwell)
        return kinds.FILTER, silent[0] if silent else ""
