"""Puts Admiralty together in one cluster, which may be a source, a target or both."""

from collections.abc import Iterable, Sequence

from towtank.clusters.kube.api.admission import Step
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Object
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.scheduler import Profile
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.agent import Agent
from towtank.clusters.systems.admiralty.candidate import CandidatePlugin
from towtank.clusters.systems.admiralty.chaperon import ChaperonController
from towtank.clusters.systems.admiralty.feedback import CleanupController, FeedbackController
from towtank.clusters.systems.admiralty.log import ChaperonWritten, Waited, chaperon_written
from towtank.clusters.systems.admiralty.objects import ClusterSummary, PodChaperon
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle
from towtank.clusters.systems.admiralty.proxy.plugin import (
    FilterOrder,
    FilterVerdict,
    PreBindVerdict,
    ProxyFilter,
    ProxyPlugin,
    ProxyPostBind,
    ProxyPreBind,
    ProxyReserve,
    TargetSearch,
)
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.clusters.systems.admiralty.switches import SWITCHES
from towtank.clusters.systems.admiralty.virtual_nodes import (
    SummaryController,
    first_heartbeats,
    start_virtual_nodes,
    summarise,
    uptime,
    virtual_node,
)
from towtank.clusters.systems.admiralty.webhook import Finalizers, ProxyWebhook
from towtank.clusters.systems.system import Cluster, Start, System

_AGENT, _PROXY_SCHEDULER, _CANDIDATE_SCHEDULER = "admiralty-agent", "proxy-scheduler", "candidate-scheduler"


class Admiralty(System):
    name = "admiralty"
    kinds = (PodChaperon, ClusterSummary)
    records = (ChaperonWritten, Waited)
    settings_class = AdmiraltySettings
    switches = SWITCHES
    describers = {PodChaperon: chaperon_written}
    detachable = (_PROXY_SCHEDULER, _CANDIDATE_SCHEDULER)
    read_links = (_PROXY_SCHEDULER, _AGENT)
    replaceable = {
        _PROXY_SCHEDULER: (
            ProxyPlugin,
            ProxyFilter,
            FilterVerdict,
            ProxyReserve,
            ProxyPreBind,
            PreBindVerdict,
            ProxyPostBind,
        ),
        _CANDIDATE_SCHEDULER: (CandidatePlugin,),
        _AGENT: (ChaperonController, FeedbackController),
    }

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._settings = AdmiraltySettings.of(cluster.settings)
        self._finalizers = cluster.picks.build(Finalizers)
        self._webhook: ProxyWebhook | None = None

    def components(self) -> dict[str, Start]:
        components: dict[str, Start] = {}
        if self.cluster.is_source:
            components[_PROXY_SCHEDULER] = self._start_proxy_scheduler
        if self.cluster.is_target:
            components[_CANDIDATE_SCHEDULER] = self._start_candidate_scheduler
        return components | {_AGENT: self._start_agent}

    def first_objects(self) -> Iterable[Object]:
        if self.cluster.is_target:
            yield self._first_summary(self.cluster.name)
        for link in self.cluster.links:
            yield virtual_node(link, self._first_summary(link.target))

    def webhooks(self) -> Sequence[Step]:
        if not self.cluster.is_source:
            return ()
        opted_in = {template.namespace for template in self.cluster.templates() if keys.ELECT in template.annotations}
        self._webhook = ProxyWebhook(lambda pod: self._finalizers.at_creation(pod, self.cluster.links), opted_in)
        return [self._webhook]

    def on_crash(self, component: str) -> None:
        if component == _AGENT and self._webhook is not None:
            self._webhook.serving = False

    def _start_proxy_scheduler(self, process: Process) -> None:
        handle = ProxyHandle(process, self.cluster.links)
        proxy = handle.build(ProxyPlugin)
        profile = Profile(
            [*self._finalizers.plugins(handle, self.cluster.links), proxy],
            handle.build(TargetSearch),
            self._settings.proxy_unschedulable_timeout,
            process.picks.build(FilterOrder).first(proxy),
            started=process.clock.now if process.restarted else -self._uptime(),
        )
        self.cluster.start_scheduler(handle, profile)

    def _start_candidate_scheduler(self, process: Process) -> None:
        handle = Handle(process, "candidate", keys.CANDIDATE_SCHEDULER)
        self.cluster.start_scheduler(handle, self.cluster.node_profile(handle, [handle.build(CandidatePlugin)]))

    def _start_agent(self, process: Process) -> None:
        agent = Agent(process, self.cluster.links)
        if self._webhook is not None:
            self._webhook.serving = True
        if self.cluster.is_target:
            process.picks.build(ChaperonController, agent)
            SummaryController(agent)
        if self.cluster.is_source:
            for link in agent.links:
                process.picks.build(FeedbackController, agent, link)
            start_virtual_nodes(agent, {} if process.restarted else self._first_heartbeats())
            CleanupController(agent)

    def _first_summary(self, cluster: str) -> ClusterSummary:
        return summarise(self.cluster.first_objects_of(cluster))

    def _first_heartbeats(self) -> dict[Link, float]:
        has_labels = {link: bool(self._first_summary(link.target).labels) for link in self.cluster.links}
        return first_heartbeats(self._settings, self._uptime(), has_labels)

    def _uptime(self) -> float:
        return uptime(self._settings, self.cluster.seed, self.cluster.name)
