"""A pod slept on in the unschedulable part of the queue, though its next attempt would have passed Filter.

A pod falls asleep because it fits nowhere, so a node is looked at only when something about it changes.
Where `fit` cannot tell, hindsight does: the pod passed after the queue's timeout, in a cluster long unchanged.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from towtank.analysis.checks.calm import CalmCheck
from towtank.analysis.checks.check import Finding
from towtank.analysis.checks.fit import as_scheduled, can_judge, is_offer, passes_filters
from towtank.analysis.checks.occupancy import Occupancy, frees_its_room
from towtank.analysis.checks.wording import span, subject
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet import actions, log
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo

_PATIENCE = 30.0
_TIMEOUT = "the queue's timeout"


@dataclass(slots=True)
class _Sleeper:
    fell_asleep: log.Queued
    pod: Pod
    rejecters: tuple[str, ...]
    judged: bool
    # The nodes that would take it, and since when.
    fits: dict[str, float] = field(default_factory=dict)
    # The longest miss of this sleep: its seconds, its start and its node.
    missed: tuple[float, float, str] | None = None


class MissedWakeup(CalmCheck):
    name = "missed-wakeup"
    meaning = "A pod that would fit slept on as unschedulable for more than 30 s"

    def __init__(self, pods: PodTable) -> None:
        super().__init__(pods)
        self._occupancy = Occupancy()
        # By cluster, then by name.
        self._sleepers: dict[str, dict[str, _Sleeper]] = {}
        # The scheduler of each pod that holds room but is not bound yet.
        self._assumed: dict[tuple[str, str], str] = {}
        self._vetoed: dict[str, tuple[str, ...]] = {}
        # By source and target.
        self._virtual_nodes: dict[tuple[str, str], list[str]] = {}
        # By submitted pod: the targets that hold room for it.
        self._offers: dict[str, dict[str, None]] = {}
        # By cluster and scheduler. A pod falls asleep before its scheduler's next cycle can end.
        self._last_cycles: dict[tuple[str, str], log.CycleEnded] = {}
        self._changed_at: dict[str, float] = {}
        # Unjudged pods that the timeout has woken, with their cluster's last change and the time of waking.
        self._on_trial: dict[tuple[str, str], tuple[_Sleeper, float, float]] = {}

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        self._last_cycles[record.cluster, record.scheduler] = record
        if self._on_trial and (trial := self._on_trial.pop((record.cluster, record.name), None)) is not None:
            sleeper, since, woken = trial
            if not record.reason and self._changed_at[record.cluster] == since:
                self._report(sleeper, (woken - since, since, record.node), _TIMEOUT)
        if not record.reason and (template := self.pods.templates.get(record.pod)) is not None:
            cluster = record.cluster
            if self._occupancy.place_of(cluster, record.name) is None:
                self._assumed[cluster, record.name] = record.scheduler
                self._filled(cluster, self._occupancy.add(cluster, record.name, template.spec, record.node), record.at)

    def on_binding_ended(self, record: log.BindingEnded) -> None:
        if self._assumed.pop((record.cluster, record.name), None) is not None and record.reason:
            self._leave(record.cluster, record.name, record.at)

    def on_pod_written(self, record: log.PodWritten) -> None:
        cluster = record.cluster
        if not record.node:
            if record.deleting and record.name in self._sleepers.get(cluster, ()):
                self._wake(cluster, record.name, record.at, "its deletion")
        elif frees_its_room(record):
            self._leave(cluster, record.name, record.at)
        elif record.template is not None or record.verb == "bind":
            self._assumed.pop((cluster, record.name), None)
            place = self._occupancy.place_of(cluster, record.name)
            template = record.template or self.pods.templates.get(record.pod)
            if template is not None and (place is None or place.name != record.node):
                self._filled(cluster, self._occupancy.add(cluster, record.name, template.spec, record.node), record.at)

    def on_node_written(self, record: log.NodeWritten) -> None:
        if record.target:
            known = self._virtual_nodes.setdefault((record.cluster, record.target), [])
            if record.node.name not in known:
                known.append(record.node.name)
        self._changed(record.cluster, self._occupancy.set_node(record), record.at)

    def on_chaperon_written(self, record: log.ChaperonWritten) -> None:
        pod, offered = record.pod, is_offer(record)
        if offered is None or offered == (record.cluster in self._offers.get(pod, ())):
            return
        if offered:
            self._offers.setdefault(pod, {})[record.cluster] = None
        elif len(self._offers[pod]) > 1:
            del self._offers[pod][record.cluster]
        else:
            del self._offers[pod]
        row = self.pods.rows.get(pod)
        if row is not None and (sleeper := self._sleepers.get(row.source, {}).get(pod)) is not None:
            self._review_target(sleeper, record.cluster, record.at)

    def on_object_written(self, record: log.ObjectWritten) -> None:
        self._changed_at[record.cluster] = record.at

    def on_acted(self, record: log.Acted) -> None:
        super().on_acted(record)
        if isinstance(record.action, actions.SetExtender):
            before, self._vetoed[record.cluster] = self._vetoed.get(record.cluster, ()), record.action.rejects
            for name in (*before, *record.action.rejects):
                self._changed(record.cluster, self._occupancy.node(record.cluster, name), record.at)

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        super().on_lifecycle(record)
        cluster, role = record.cluster, record.component.removesuffix("-scheduler")
        for name, sleeper in list(self._sleepers.get(cluster, {}).items()):
            if sleeper.fell_asleep.scheduler == role:
                self._wake(cluster, name, record.at, "a restart")
        for key in [key for key, scheduler in self._assumed.items() if (key[0], scheduler) == (cluster, role)]:
            del self._assumed[key]
            self._leave(*key, record.at)

    def on_queued(self, record: log.Queued) -> None:
        if record.queue == "unschedulable":
            self._fall_asleep(record)
        elif record.name in self._sleepers.get(record.cluster, ()):
            ending = _TIMEOUT if record.why == "UnschedulableTimeout" else record.why
            self._wake(record.cluster, record.name, record.at, ending)

    def finish(self, end: float) -> Iterable[Finding]:
        for cluster, sleepers in self._sleepers.items():
            for name in list(sleepers):
                self._wake(cluster, name, end)
        return self.findings

    def _fall_asleep(self, record: log.Queued) -> None:
        failure = self._last_cycles.pop((record.cluster, record.scheduler), None)
        row = self.pods.rows.get(record.pod)
        if (
            failure is None
            or failure.name != record.name
            or not failure.reason
            or row is None
            or row.deleted is not None
        ):
            return
        pod = as_scheduled(self.pods.templates[record.pod], record)
        rejecters = [failure.plugin] if failure.plugin else [rejection.plugin for rejection in failure.rejections]
        sleeper = _Sleeper(record, pod, tuple(dict.fromkeys(rejecters)), can_judge(pod, failure))
        self._sleepers.setdefault(record.cluster, {})[record.name] = sleeper
        if record.scheduler == "proxy":
            # The proxy plugin also rejects targets that do hold room: those that failed it a moment ago.
            for target in self._offers.get(record.pod, ()):
                self._review_target(sleeper, target, record.at)

    def _leave(self, cluster: str, name: str, at: float) -> None:
        if (node := self._occupancy.remove(cluster, name)) is not None:
            self._changed(cluster, node, at)

    def _changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._changed_at[cluster] = at
        for sleeper in self._sleepers.get(cluster, {}).values():
            self._review(sleeper, node, at)

    def _filled(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._changed_at[cluster] = at
        for sleeper in self._sleepers.get(cluster, {}).values():
            if node.name in sleeper.fits:
                self._review(sleeper, node, at)

    def _review_target(self, sleeper: _Sleeper, target: str, at: float) -> None:
        source = sleeper.fell_asleep.cluster
        for name in self._virtual_nodes.get((source, target), ()):
            self._review(sleeper, self._occupancy.node(source, name), at)

    def _review(self, sleeper: _Sleeper, node: NodeInfo, at: float) -> None:
        if not sleeper.judged:
            return
        asleep = sleeper.fell_asleep
        offered = asleep.scheduler != "proxy" or (
            self.pods.targets.get((asleep.cluster, node.name)) in self._offers.get(asleep.pod, ())
        )
        if offered and node.name not in self._vetoed.get(asleep.cluster, ()) and passes_filters(sleeper.pod, node):
            sleeper.fits.setdefault(node.name, at)
        elif node.name in sleeper.fits:
            self._stop_fitting(sleeper, node.name, at)

    def _stop_fitting(self, sleeper: _Sleeper, node: str, at: float) -> None:
        since, cluster = sleeper.fits.pop(node), sleeper.fell_asleep.cluster
        involved = (cluster, self.pods.targets.get((cluster, node), cluster))
        if at - since > _PATIENCE and self.longest_calm(involved, since, at) > _PATIENCE:
            sleeper.missed = max((at - since, since, node), sleeper.missed or (0.0, 0.0, ""))

    def _wake(self, cluster: str, name: str, at: float, ending: str = "") -> None:
        sleeper = self._sleepers[cluster].pop(name)
        for node in list(sleeper.fits):
            self._stop_fitting(sleeper, node, at)
        if sleeper.missed is not None:
            self._report(sleeper, sleeper.missed, ending)
        elif ending == _TIMEOUT and not sleeper.judged and sleeper.fell_asleep.scheduler != "proxy":
            since = self._changed_at.get(cluster, 0.0)
            if since > sleeper.fell_asleep.at and self.longest_calm([cluster], since, at) > _PATIENCE:
                self._on_trial[cluster, name] = (sleeper, since, at)

    def _report(self, sleeper: _Sleeper, missed: tuple[float, float, str], ending: str) -> None:
        (seconds, since, node), asleep = missed, sleeper.fell_asleep
        cluster = asleep.cluster
        if asleep.scheduler == "proxy":
            cluster = self.pods.targets[cluster, node]
            room, cause = f"{cluster} held room for it", "a candidate's progress is no event in the source"
        else:
            room = f"it would have fitted on {node} in {cluster}"
            cause = f"it was rejected by {' and '.join(sleeper.rejecters) or 'Filter'}, and no event woke it"
        self.report(
            asleep.pod,
            since,
            f"{subject(asleep)} slept as unschedulable {span(since, since + seconds, unfinished=not ending)} "
            f"while {room}: {cause}{ending and f' (the sleep ended with {ending})'}.",
            cluster,
            seconds,
        )
