"""Puts each cluster's components together. This is the one place where switches choose plugins and policies."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TypeVar, cast

from clusters import extensions
from clusters.admiralty import verdicts
from clusters.admiralty.agent import Agent
from clusters.admiralty.candidate import CandidatePlugin
from clusters.admiralty.chaperon import ChaperonController
from clusters.admiralty.feedback import CleanupController, FeedbackController
from clusters.admiralty.hardening.confirming import CarefulChaperonController, CarefulFeedback
from clusters.admiralty.hardening.exclusive import ExclusiveProxy, WithdrawingChaperonController
from clusters.admiralty.hardening.fan_out import FrugalProxy, WideningSearch
from clusters.admiralty.hardening.finalizer import ChosenTargetFinalizer
from clusters.admiralty.hardening.handover import LastSteps, WatchedTarget
from clusters.admiralty.hardening.impatient import ImpatientProxy
from clusters.admiralty.hardening.waking import WakefulProxy, wake_on_permission, wake_on_reservation
from clusters.admiralty.hardening.watching import Feed
from clusters.admiralty.proxy import ProxyPlugin
from clusters.admiralty.target import Target
from clusters.admiralty.uptime import first_heartbeats, uptime
from clusters.admiralty.virtual_nodes import SummaryController, first_summary, start_virtual_nodes
from clusters.admiralty.wait import Pace, Polling
from clusters.admiralty.webhook import ProxyWebhook
from clusters.api import admission
from clusters.api.messages import Selector
from clusters.controllers.autoscaler import Autoscaler
from clusters.controllers.kubelet import Kubelet
from clusters.controllers.workload import Workload
from clusters.kueue import admission as kueue_admission
from clusters.kueue.pods import PodController
from clusters.kueue.webhook import gate_queued_pod
from clusters.objects import Pod, PodChaperon, marks
from clusters.objects.pod import DEFAULT_SCHEDULER
from clusters.process import Process
from clusters.scheduler.extender import Extender
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import Plugin
from clusters.scheduler.plugins.defaults import with_defaults
from clusters.scheduler.plugins.ledger import Ledger
from clusters.scheduler.profile import Profile
from clusters.scheduler.scheduler import Scheduler
from clusters.scheduler.search import NodeSearch
from clusters.spec import ClusterSpec, FleetSpec
from clusters.topology import Link

T = TypeVar("T")
Start = Callable[[Process], object]

_KUEUE_QPS, _KUEUE_BURST = 50.0, 100
# Outermost first.
_PROXY_VARIANTS = {
    "impatient-filter": ImpatientProxy,
    "one-allowed-candidate": ExclusiveProxy,
    "watch-chaperons": WakefulProxy,
    "bounded-fan-out": FrugalProxy,
}
_CHAPERON_VARIANTS = {
    "one-allowed-candidate": WithdrawingChaperonController,
    "confirm-missing-chaperon": CarefulChaperonController,
}
_FEEDBACK_VARIANTS = {"confirm-missing-chaperon": CarefulFeedback}


@cache
def _combined(classes: tuple[type, ...]) -> type:
    """Subclasses that cooperate, and last their base, as one class."""
    return type(classes[-1].__name__, classes, {})


def component_names(fleet: FleetSpec, cluster: ClusterSpec) -> list[str]:
    return list(Assembly(fleet, cluster, []).components())


class Assembly:
    """What a cluster is made of, and the little that outlives a restart of its components."""

    def __init__(self, fleet: FleetSpec, cluster: ClusterSpec, links: Sequence[Link]) -> None:
        self._fleet, self._cluster, self._on = fleet, cluster, fleet.switches
        # The cluster's Targets. Its components read them when they start.
        self.links = list(links)
        self.extender = Extender()
        self.webhook = ProxyWebhook(
            tuple if "finalize-chosen-target" in self._on else lambda: self.links,
            {
                arrival.template.namespace
                for group in fleet.workload
                if group.cluster == cluster.name
                for arrival in group.arrivals
                if marks.ELECT in arrival.template.annotations
            },
        )

    def admission(self) -> Sequence[admission.Step]:
        webhooks: list[admission.Step] = []
        if self._cluster.is_source:
            webhooks.append(self.webhook)
        if self._cluster.kueue:
            webhooks.append(gate_queued_pod)
        return admission.chain(*webhooks)

    def components(self) -> dict[str, Start]:
        cluster = self._cluster
        groups = [group for group in self._fleet.workload if group.cluster == cluster.name]
        parts: tuple[tuple[str, object, Start], ...] = (
            ("default-scheduler", True, self._default_scheduler),
            ("kubelet", True, Kubelet),
            ("proxy-scheduler", cluster.is_source, self._proxy_scheduler),
            ("candidate-scheduler", cluster.is_target, self._candidate_scheduler),
            ("admiralty-agent", cluster.is_source or cluster.is_target, self._agent),
            ("autoscaler", cluster.node_groups, partial(Autoscaler, groups=cluster.node_groups)),
            ("kueue", cluster.kueue, self._kueue),
            (
                "controllers",
                extensions.has_controllers(self._fleet, cluster.name),
                partial(extensions.start_controllers, self._fleet),
            ),
            ("workload", groups, partial(Workload, groups=groups)),
        )
        return {name: start for name, present, start in parts if present}

    def _varied(self, base: type[T], variants: Mapping[str, type[T]]) -> type[T]:
        classes: tuple[type, ...] = (*(variant for switch, variant in variants.items() if switch in self._on), base)
        return cast(type[T], _combined(classes)) if len(classes) > 1 else base

    def _default_scheduler(self, process: Process) -> None:
        self._schedule_real_nodes(Handle(process, "default", DEFAULT_SCHEDULER), [])

    def _candidate_scheduler(self, process: Process) -> None:
        handle = Handle(process, "candidate", marks.CANDIDATE_SCHEDULER)
        pace = self._polling
        if "watch-chaperons" in self._on:
            chaperons, fallback = process.informer(PodChaperon), process.settings.watch_fallback
            wake_on_permission(handle, chaperons)
            pace = Feed(chaperons, lambda each: each.key, lambda pod: pod.key, fallback).pace
        plugin = CandidatePlugin(handle, pace, leaves_with_chaperon="release-deleted-candidate" in self._on)
        self._schedule_real_nodes(handle, [plugin])

    def _schedule_real_nodes(self, handle: Handle, plugins: list[Plugin]) -> None:
        if self._cluster.ledger:
            plugins.insert(0, Ledger(handle, rejects="reserve-never-rejects" not in self._on))
        settings = handle.settings
        self._schedule(handle, plugins, settings.scoring_strategy, settings.unschedulable_timeout, NodeSearch(handle))

    def _proxy_scheduler(self, process: Process) -> None:
        handle, on = Handle(process, "proxy", marks.PROXY_SCHEDULER), self._on
        targets = self._targets(handle)
        has_room = verdicts.has_room_trusting_reservation if "filter-trusts-reservation" in on else verdicts.has_room
        is_bound = verdicts.is_bound
        if "prebind-ignores-stale" in on:
            is_bound = verdicts.is_bound_ignoring_stale
        elif "prebind-keeps-polling" in on:
            is_bound = verdicts.is_bound_or_may_be
        proxy = self._varied(ProxyPlugin, _PROXY_VARIANTS)(handle, targets, has_room, is_bound)
        self._schedule(
            handle,
            [ChosenTargetFinalizer(handle, self.links), proxy] if "finalize-chosen-target" in on else [proxy],
            handle.settings.proxy_scoring_strategy,
            handle.settings.proxy_unschedulable_timeout,
            WideningSearch(handle) if "bounded-fan-out" in on else NodeSearch(handle),
            filter_first=[] if "proxy-filter-last" in on else [proxy],
            started=process.clock.now if process.restarted else -self._uptime(),
        )

    def _targets(self, handle: Handle) -> dict[str, Target]:
        if "watch-chaperons" not in self._on:
            return {link.virtual_node: Target(handle, link, self._polling) for link in self.links}
        targets: dict[str, Target] = {}
        last, fallback = LastSteps(handle), handle.settings.watch_fallback
        for link in self.links:
            chaperons = handle.process.informer(PodChaperon, Selector(marks.PARENT_CLUSTER, link.source), link=link)
            wake_on_reservation(handle, chaperons)
            feed = Feed(chaperons, lambda each: each.labels[marks.PARENT_UID], lambda pod: pod.uid, fallback)
            targets[link.virtual_node] = WatchedTarget(handle, link, feed.pace, chaperons, last)
        return targets

    def _polling(self, pod: Pod) -> Pace:
        return Polling(self._fleet.settings.poll_interval)

    def _schedule(
        self,
        handle: Handle,
        plugins: Sequence[Plugin],
        strategy: str,
        unschedulable_timeout: float,
        search: NodeSearch,
        filter_first: Sequence[Plugin] = (),
        started: float | None = None,
    ) -> None:
        profile = Profile(
            with_defaults(handle, strategy, [*plugins, *extensions.users_plugins(self._fleet, handle)]),
            search,
            self.extender,
            unschedulable_timeout,
            filter_first,
            started,
            records_extender="extender-not-recorded" not in self._on,
            forgets_assumed_copy="forget-original-pod" not in self._on,
            requeues_despite_forget_error="drop-pod-on-forget-error" not in self._on,
        )
        Scheduler(handle, profile)

    def _agent(self, process: Process) -> None:
        """Admiralty's controller manager. Its controllers share one client for each API group."""
        agent, self.webhook.serving = Agent(process, self.links), True
        if self._cluster.is_target:
            chaperon = self._varied(ChaperonController, _CHAPERON_VARIANTS)
            chaperon(agent, reports_failure="chaperon-failure-status" in self._on)
            SummaryController(agent)
        if self._cluster.is_source:
            feedback = self._varied(FeedbackController, _FEEDBACK_VARIANTS)
            for link in self.links:
                feedback(agent, link, confirms_missing="confirm-missing-chaperon" in self._on)
            start_virtual_nodes(agent, {} if process.restarted else self._first_heartbeats())
            CleanupController(agent)

    def _first_heartbeats(self) -> dict[Link, float]:
        objects = {cluster.name: cluster.objects for cluster in self._fleet.clusters}
        has_labels = {link: bool(first_summary(objects[link.target]).labels) for link in self.links}
        return first_heartbeats(self._fleet.settings, self._uptime(), has_labels)

    def _uptime(self) -> float:
        return uptime(self._fleet.settings, self._fleet.seed, self._cluster.name)

    def _kueue(self, process: Process) -> None:
        client = process.client(_KUEUE_QPS, _KUEUE_BURST)
        waits = "admit-after-other-gates" in self._on
        kueue_admission.Admission(
            process, client, kueue_admission.has_no_other_gate if waits else kueue_admission.always
        )
        PodController(process, client, rolls_back="rollback-failed-ungate" in self._on)
