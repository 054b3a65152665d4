"""Keeps each waiting pod's timeline in each target. A candidate is the pod's copy there."""

from collections.abc import Callable, Mapping

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.diagnosis import Diagnosis
from towtank.analysis.causes.no_node import main_rejection, read_refusal
from towtank.analysis.causes.timelines import TargetTimeline
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE


class Candidates(LifeObserver):
    def __init__(self, accounts: Mapping[str, Account], diagnosis_of: Callable[[Account], Diagnosis]) -> None:
        self._accounts, self._diagnosis_of = accounts, diagnosis_of

    def offered(self, pod: str, cluster: str, name: str, at: float) -> None:
        if (account := self._accounts.get(pod)) is not None and account.timeline(cluster).stage != "bound":
            account.timeline(cluster).enter(at, "asked")

    def chosen(self, pod: str, cluster: str, at: float) -> None:
        if (account := self._accounts.get(pod)) is not None:
            timeline = account.timeline(cluster)
            timeline.chosen = True
            timeline.observe(at, self._diagnosis_of(account).choice)

    def withdrawn(self, pod: str, cluster: str, name: str, at: float) -> None:
        if (account := self._accounts.get(pod)) is not None:
            self._withdraw(account, account.timeline(cluster), cluster, at)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if found := self._find(copy):
            _, timeline = found
            timeline.refusal, timeline.bound, timeline.binding_timed_out = "", None, False
            timeline.enter(at, "gated" if copy.gates else "queued", ", ".join(copy.gates))

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        if (found := self._find(copy)) and found[1].stage == "gated":
            found[1].enter(at, "gated" if copy.gates else "queued", ", ".join(copy.gates))

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if found := self._find(copy):
            account, timeline = found
            timeline.enter(at, "bound", copy.node)
            timeline.bound = at
            self._diagnosis_of(account).candidate_decided(account, copy.cluster)

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        if not copy.written.gone and (found := self._find(copy)):
            found[1].enter(at, "gone", copy.node)

    def copy_gone(self, copy: PodCopy, at: float) -> None:
        if found := self._find(copy):
            self._withdraw(*found, copy.cluster, at, pod_gone=True)

    def on_refused(self, record: log.Refused) -> None:
        if (record.verb, record.kind) == ("create", "Pod") and (found := self._find(record)):
            _, timeline = found
            if timeline.stage != "gone":
                timeline.refusal = read_refusal(record.message, record.cluster, "").words
                timeline.enter(record.at, "not created", timeline.refusal)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if not (found := self._find(record)) or found[1].stage in ("gone", "held", "bound"):
            return
        account, timeline = found
        if not record.reason:
            timeline.enter(record.at, "reserved", record.node)
            self._set_room(account, timeline, record.cluster, record.at, has_room=True)
        elif record.reason == UNSCHEDULABLE:
            timeline.enter(record.at, "no fit", main_rejection(record.rejections) or record.message)
            self._diagnosis_of(account).candidate_decided(account, record.cluster)
            self._set_room(account, timeline, record.cluster, record.at, has_room=False)
        else:
            timeline.enter(record.at, "retrying", f"{record.point} failed")

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if not record.reason or not (found := self._find(record)):
            return
        account, timeline = found
        if timeline.stage == "held":
            timeline.enter(record.at, "gone")
        elif timeline.stage == "reserved":
            timeline.enter(record.at, "retrying", self._diagnosis_of(account).candidate_binding_failed(account, record))

    def _find(self, about: PodCopy | log.SchedulerRecord | log.Refused) -> tuple[Account, TargetTimeline] | None:
        account = self._accounts.get(about.pod)
        if account is None or (account.stand_in is None and about.name == about.pod):
            return None
        timeline = account.timelines.get(about.cluster)
        return None if timeline is None else (account, timeline)

    def _withdraw(
        self, account: Account, timeline: TargetTimeline, target: str, at: float, *, pod_gone: bool = False
    ) -> None:
        if timeline.stage == "reserved":
            # A deleted candidate keeps its room until its own binding cycle ends.
            timeline.enter(at, "held", timeline.note)
        elif timeline.stage not in ("held", "gone") and (pod_gone or timeline.stage != "bound"):
            timeline.enter(at, "gone")
        if pod_gone:
            timeline.bound = None
        self._diagnosis_of(account).candidate_decided(account, target)
        if timeline.has_room:
            self._set_room(account, timeline, target, at, has_room=False)

    def _set_room(self, account: Account, timeline: TargetTimeline, target: str, at: float, *, has_room: bool) -> None:
        timeline.has_room = has_room
        self._diagnosis_of(account).candidate_room_changed(account, target, at)
