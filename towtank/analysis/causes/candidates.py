"""Follows each pod's chaperons and candidates in the targets, and the proxy's looks at them."""

from collections.abc import Callable, Mapping

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.kinds import gist
from towtank.analysis.causes.lanes import Lane, MarkKind
from towtank.analysis.causes.races import is_stale
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE

_MISHAPS: dict[str, MarkKind] = {"no-answer": "no answer", "timeout": "timed out", "error": "error"}


def main_rejection(record: log.CycleEnded) -> str:
    """The two reasons that most nodes gave."""
    if len(record.rejections) == 1:
        return record.rejections[0].reason
    stated = sorted((-rejection.count, rejection.reason) for rejection in record.rejections if rejection.reason)
    return "; ".join(sorted(reason for _, reason in stated[:2]))


class Candidates:
    def __init__(
        self,
        accounts: Mapping[str, Account],
        room_changed: Callable[[Account, float], None],
        decided: Callable[[Account, str], None],
    ) -> None:
        """`decided` hears of the target in which a candidate was bound, refused or withdrawn."""
        self._accounts, self._room_changed, self._decided = accounts, room_changed, decided

    def on_chaperon_written(self, record: log.ChaperonWritten) -> None:
        if (account := self._accounts.get(record.pod)) is None:
            return
        lane = account.lanes.get(record.cluster) or _new_lane(account, record.cluster)
        if record.gone:
            self._withdraw(account, lane, record.cluster, record.at)
        elif record.verb == "create" and lane.stage != "bound":
            lane.enter(record.at, "asked")
        if (condition := "" if record.gone else record.reason) != lane.condition:
            lane.show(record.at, condition)

    def on_refused(self, record: log.Refused) -> None:
        if record.name != record.pod and (record.verb, record.kind) == ("create", "Pod"):
            account = self._accounts.get(record.pod)
            if account and (lane := account.lanes.get(record.cluster)) and lane.stage != "gone":
                lane.refusal = gist(record.message)
                lane.enter(record.at, "not created", lane.refusal)

    def delegate_written(self, account: Account, record: log.PodWritten) -> None:
        if (lane := account.lanes.get(record.cluster)) is None:
            return
        if record.gone:
            self._withdraw(account, lane, record.cluster, record.at, pod_gone=True)
        elif record.node:
            lane.enter(record.at, "gone" if record.phase == "Succeeded" else "bound", record.node)
            if lane.bound is None:
                lane.bound = record.at
                self._decided(account, record.cluster)
        elif record.verb == "create":
            lane.refusal, lane.bound, lane.timed_out = "", None, False
            lane.enter(record.at, "queued")

    def cycle_ended(self, account: Account, record: log.CycleEnded) -> None:
        if (lane := account.lanes.get(record.cluster)) is None or lane.stage in ("gone", "held", "bound"):
            return
        if not record.reason:
            lane.enter(record.at, "reserved", record.node)
            self._set_room(account, lane, record.cluster, record.at, has_room=True)
        elif record.reason == UNSCHEDULABLE:
            lane.enter(record.at, "no fit", main_rejection(record) or record.message)
            self._decided(account, record.cluster)
            self._set_room(account, lane, record.cluster, record.at, has_room=False)
        else:
            lane.enter(record.at, "retrying", f"{record.point} failed")

    def binding_ended(self, account: Account, record: log.BindingEnded) -> None:
        if not record.reason or (lane := account.lanes.get(record.cluster)) is None:
            return
        if lane.stage == "held":
            lane.enter(record.at, "gone")
        elif lane.stage == "reserved":
            ran_out = (record.point, record.plugin) == ("PreBind", "candidate")
            lane.timed_out |= ran_out
            lane.enter(record.at, "retrying", "its reservation ran out" if ran_out else f"{record.point} failed")

    def looked(self, account: Account, wait: log.Waited) -> None:
        """The proxy plugin finished a wait."""
        lane = account.lanes.get(wait.target) or _new_lane(account, wait.target)
        outcome = wait.outcome
        if outcome == "reserved":
            # Of an answer that came in the background, the pod still has to hear.
            if not wait.background:
                lane.passed = True
                account.unnoticed.pop(wait.target, None)
        elif outcome == "refused":
            lane.passed = False
            if lane.has_room:
                account.unnoticed[wait.target] = None
                lane.mark(wait.at, "stale refusal", wait.reason)
        elif outcome == "allowed":
            lane.mark(wait.at, "allowed")
        elif is_stale(wait, lane):
            lane.mark(wait.at, "stale read", wait.reason)
        elif outcome in _MISHAPS:
            lane.passed = False
            lane.mark(wait.at, _MISHAPS[outcome], wait.point)

    def _withdraw(self, account: Account, lane: Lane, target: str, at: float, *, pod_gone: bool = False) -> None:
        if lane.stage == "reserved":
            # A deleted candidate keeps its room until its own PreBind ends.
            lane.enter(at, "held", lane.note)
        elif lane.stage not in ("held", "gone") and (pod_gone or lane.stage != "bound"):
            lane.enter(at, "gone")
        if pod_gone:
            lane.bound = None
        self._decided(account, target)
        if lane.has_room:
            self._set_room(account, lane, target, at, has_room=False)

    def _set_room(self, account: Account, lane: Lane, target: str, at: float, *, has_room: bool) -> None:
        lane.has_room = has_room
        if has_room and not lane.passed:
            account.unnoticed[target] = None
        else:
            account.unnoticed.pop(target, None)
        if account.ended is None and account.state in ("backoff", "asleep"):
            self._room_changed(account, at)


def _new_lane(account: Account, target: str) -> Lane:
    lane = account.lanes[target] = Lane()
    return lane
