"""A pod slept on in the unschedulable part of the queue, though its next attempt would have passed Filter.

A pod falls asleep because it fits nowhere, so a node is looked at only when something about it changes. That is done a
moment later, on a copy, since nearly every pod that the change concerns has been woken by then and needs no look.
Where `fit` cannot tell, the next attempt can: the pod passed after the queue's timeout, in a cluster long unchanged.
"""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.setbacks import as_stored, is_ahead
from towtank.analysis.checks.check import CauseCheck
from towtank.analysis.replay import fit
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Translator
from towtank.analysis.wording import span, subject
from towtank.clusters.fleet import actions, log
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo

_PATIENCE, _MOMENT = 30.0, 1.0
_KNOWN_PLUGINS = (*fit.PLUGINS, "extender")
_TIMEOUT = "the queue's timeout"


class _Change(NamedTuple):
    """A node as it was at one time, with the pods that were nominated to it."""

    at: float
    node: NodeInfo
    nominees: tuple[Pod, ...]
    # It may have more room than before. If a nomination ended, this names the nominee.
    gained: bool = True
    cleared: str = ""


@dataclass(slots=True, eq=False)
class _Sleeper:
    fell_asleep: log.Queued
    pod: Pod
    # For a pod in its source, the system that offers it to targets.
    system: Translator | None
    failure: log.CycleEnded
    # Whether `fit` knows all the rules that rejected it. What another plugin would say now, only that plugin knows.
    judged: bool
    # The nodes that would take it, and since when.
    fits: dict[str, float] = field(default_factory=dict)
    # By node, the pod whose nomination had kept it from there.
    cleared: dict[str, str] = field(default_factory=dict)
    # The longest miss of this sleep: its seconds, its start and its node.
    missed: tuple[float, float, str] | None = None


class MissedWakeup(CauseCheck):
    name = "missed-wakeup"
    meaning = "A pod that would fit slept on as unschedulable for more than 30 s"

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        self._nominations = attribution.obstacles.nominations
        self._nominations.listeners.append(self._nomination_ended)
        # By cluster, then by name, the first to fall asleep first.
        self._sleepers: dict[str, dict[str, _Sleeper]] = {}
        # By cluster, these changes have not been looked at yet.
        self._changes: defaultdict[str, deque[_Change]] = defaultdict(deque)
        # By cluster and node, these sleepers would fit there.
        self._fitting: defaultdict[tuple[str, str], dict[_Sleeper, None]] = defaultdict(dict)
        self._vetoed: dict[str, tuple[str, ...]] = {}
        # By source and target.
        self._virtual_nodes: dict[tuple[str, str], list[str]] = {}
        # By cluster and scheduler. A pod falls asleep before its scheduler's next cycle can end.
        self._last_cycles: dict[tuple[str, str], log.CycleEnded] = {}
        self._changed_at: dict[str, float] = {}
        # Unjudged pods that the timeout has woken, with their cluster's last change and the time of waking.
        self._on_trial: dict[tuple[str, str], tuple[_Sleeper, float, float]] = {}

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        self._last_cycles[record.cluster, record.scheduler] = record
        if self._on_trial:
            self._on_trial.pop((record.cluster, record.name), None)

    def node_filled(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        if self._on_trial and (trial := self._on_trial.pop((cluster, name), None)) is not None:
            sleeper, since, woken = trial
            if self._changed_at[cluster] == since:
                self._report(sleeper, (woken - since, since, node.name), _TIMEOUT)
        self._changed_at[cluster] = at
        self._note(cluster, node, at, gained=False)

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._changed_at[cluster] = at
        self._note(cluster, node, at)

    def on_preempted(self, record: log.Preempted) -> None:
        self._note(record.cluster, self.replay.nodes.node(record.cluster, record.node), record.at, gained=False)

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if not copy.node and copy.written.deleting and copy.name in self._sleepers.get(copy.cluster, ()):
            self._wake(copy.cluster, copy.name, at, "its deletion")

    def room_offered(self, pod: str, cluster: str, at: float) -> None:
        row = self.pods.rows.get(pod)
        if row is not None and (sleeper := self._sleepers.get(row.source, {}).get(pod)) is not None:
            self._review_target(sleeper, cluster, at)

    def on_node_written(self, record: log.NodeWritten) -> None:
        if record.target:
            known = self._virtual_nodes.setdefault((record.cluster, record.target), [])
            if record.node.name not in known:
                known.append(record.node.name)

    def on_object_written(self, record: log.ObjectWritten) -> None:
        self._changed_at[record.cluster] = record.at

    def on_acted(self, record: log.Acted) -> None:
        if isinstance(record.action, actions.SetExtender):
            self._catch_up(record.cluster)
            before, self._vetoed[record.cluster] = self._vetoed.get(record.cluster, ()), record.action.rejects
            for name in (*before, *record.action.rejects):
                self.node_changed(record.cluster, self.replay.nodes.node(record.cluster, name), record.at)

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        cluster, role = record.cluster, record.component.removesuffix("-scheduler")
        for name, sleeper in list(self._sleepers.get(cluster, {}).items()):
            if sleeper.fell_asleep.scheduler == role:
                self._wake(cluster, name, record.at, "a restart")

    def on_queued(self, record: log.Queued) -> None:
        if record.queue == "unschedulable":
            self._fall_asleep(record)
        elif record.name in self._sleepers.get(record.cluster, ()):
            ending = _TIMEOUT if record.why == "UnschedulableTimeout" else record.why
            self._wake(record.cluster, record.name, record.at, ending)

    def run_ended(self, end: float) -> None:
        for cluster, sleepers in self._sleepers.items():
            for name in list(sleepers):
                self._wake(cluster, name, end)

    def _nomination_ended(self, cluster: str, node: NodeInfo, nominee: str, at: float) -> None:
        self._note(cluster, node, at, cleared=nominee)

    def _note(self, cluster: str, node: NodeInfo, at: float, *, gained: bool = True, cleared: str = "") -> None:
        if self._sleepers.get(cluster):
            self._catch_up(cluster, at - _MOMENT)
            nominees = self._nominations.to(cluster, node.name)
            self._changes[cluster].append(_Change(at, node.copy(), nominees, gained, cleared))

    def _catch_up(self, cluster: str, until: float = math.inf) -> None:
        changes = self._changes[cluster]
        while changes and changes[0].at <= until:
            self._look_at(cluster, changes.popleft())

    def _look_at(self, cluster: str, change: _Change) -> None:
        asleep = takewhile(lambda sleeper: sleeper.fell_asleep.at <= change.at, self._sleepers[cluster].values())
        for sleeper in asleep if change.gained else list(self._fitting.get((cluster, change.node.name), ())):
            self._review(sleeper, change)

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
        in_target = record.name != record.pod
        pod = as_stored(self.replay, record, in_target=in_target)
        system = None if in_target else self.replay.system_of(record.pod)
        # A system's own plugin is named after its scheduler, and passes the targets that offer room.
        known = (*_KNOWN_PLUGINS, record.scheduler) if system else _KNOWN_PLUGINS
        judged = (
            failure.point == "Filter"
            and all(rejection.plugin in known for rejection in failure.rejections)
            and not fit.depends_on_other_pods(pod)
            and not (system and system.pinned_to(record.pod))
        )
        sleeper = _Sleeper(record, pod, system, failure, judged)
        if record.name in self._sleepers.get(record.cluster, ()):
            self._wake(record.cluster, record.name, record.at, record.why)
        self._sleepers.setdefault(record.cluster, {})[record.name] = sleeper
        if system:
            # It may have rejected targets that do hold room, because they had failed the pod a moment ago.
            for target in self.replay.offers_room(record.pod):
                self._review_target(sleeper, target, record.at)

    def _review_target(self, sleeper: _Sleeper, target: str, at: float) -> None:
        source = sleeper.fell_asleep.cluster
        for name in self._virtual_nodes.get((source, target), ()):
            self._catch_up(source)
            self._review(sleeper, _Change(at, self.replay.nodes.node(source, name), self._nominations.to(source, name)))

    def _review(self, sleeper: _Sleeper, change: _Change) -> None:
        if not sleeper.judged:
            return
        asleep, at, node = sleeper.fell_asleep, change.at, change.node
        if ahead := [nominee for nominee in change.nominees if is_ahead(nominee, sleeper.pod)]:
            node = node.trial(added=ahead)
        offered = sleeper.system is None or (
            node.node.target in self.replay.offers_room(asleep.pod)
            and sleeper.system.serves(self.pods.rows[asleep.pod], node.node)
        )
        if offered and node.name not in self._vetoed.get(asleep.cluster, ()) and fit.fits(sleeper.pod, node):
            if node.name not in sleeper.fits:
                sleeper.fits[node.name], sleeper.cleared[node.name] = at, change.cleared
                self._fitting[asleep.cluster, node.name][sleeper] = None
        elif node.name in sleeper.fits:
            self._stop_fitting(sleeper, node.name, at)

    def _stop_fitting(self, sleeper: _Sleeper, node: str, at: float) -> None:
        since, cluster = sleeper.fits.pop(node), sleeper.fell_asleep.cluster
        del self._fitting[cluster, node][sleeper]
        involved = (cluster, self.pods.targets.get((cluster, node), cluster))
        if at - since > _PATIENCE and self.replay.faults.longest_healthy(involved, since, at) > _PATIENCE:
            sleeper.missed = max((at - since, since, node), sleeper.missed or (0.0, 0.0, ""))

    def _wake(self, cluster: str, name: str, at: float, ending: str = "") -> None:
        self._catch_up(cluster, at - _MOMENT)
        if self._sleepers[cluster][name].fits:
            self._catch_up(cluster)
        sleeper = self._sleepers[cluster].pop(name)
        for node in list(sleeper.fits):
            self._stop_fitting(sleeper, node, at)
        if sleeper.missed is not None:
            self._report(sleeper, sleeper.missed, ending)
        elif ending == _TIMEOUT and not sleeper.judged and sleeper.system is None:
            since = self._changed_at.get(cluster, 0.0)
            if since > sleeper.fell_asleep.at and self.replay.faults.longest_healthy([cluster], since, at) > _PATIENCE:
                self._on_trial[cluster, name] = (sleeper, since, at)

    def _report(self, sleeper: _Sleeper, missed: tuple[float, float, str], ending: str) -> None:
        (seconds, since, node), asleep = missed, sleeper.fell_asleep
        cluster = asleep.cluster
        if sleeper.system:
            cluster = self.pods.targets[cluster, node]
            room, cause = f"{cluster} held room for it", "the source is not told when a candidate finds room"
        else:
            room = f"it would have fitted on {node} in {cluster}"
            failure = sleeper.failure
            rejecters = [failure.plugin] if failure.plugin else [each.plugin for each in failure.rejections]
            cause = f"it was rejected by {' and '.join(dict.fromkeys(rejecters)) or 'Filter'}, and no event woke it"
            if nominee := sleeper.cleared.get(node):
                cause = f"that room had been kept for {nominee}, and no event woke it when the nomination was cleared"
        self.report(
            asleep.pod,
            since,
            f"{subject(asleep)} slept as unschedulable {span(since, since + seconds, unfinished=not ending)} "
            f"while {room}: {cause}{ending and f' (the sleep ended with {ending})'}.",
            cluster,
            seconds,
        )
