"""Admiralty's part of a plan. It runs in every cluster, and under another system its annotations are translated."""

from msgspec.structs import replace

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Placement
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.virtual_nodes import summarise, virtual_node
from towtank.clusters.systems.reach import ONLY_CLUSTERS
from towtank.scenario.systems import SCHEDULER_SETTINGS, Submission, SystemPlan, with_system

_AGENT_SETTINGS = "poll-interval controller-qps controller-burst resync watch-fallback"


class AdmiraltyPlan(SystemPlan):
    title = "Admiralty"
    keeps_queues = True
    own_names = ("proxy-scheduler", "candidate-scheduler", "admiralty-agent", "PodChaperon", "ClusterSummary")
    source_settings = (
        f"{SCHEDULER_SETTINGS} {_AGENT_SETTINGS} parallelism filter-timeout prebind-timeout proxy-qps proxy-burst "
        "self-target-qps self-target-burst heartbeat uptime filter-patience fan-out proxy-unschedulable-timeout "
        "proxy-scoring-strategy"
    )
    target_settings = f"{_AGENT_SETTINGS} candidate-timeout candidate-qps candidate-burst"

    @staticmethod
    def virtual_node(link: Link) -> str:
        return keys.virtual_node_name(link)

    def place(self, submission: Submission) -> None:
        # Admiralty sends each pod by itself, so a Job's pods must name the queue that they join in the target.
        submission.pods_queue = submission.queue
        if (gang := submission.gang) is None:
            return
        if submission.entry.makes_jobs:
            submission.gang = replace(gang, replacements_are_new=True)
        if gang.size > 1:
            text = "Admiralty knows no gangs, and places each pod of {} by itself, in any target"
            self.fleet.note(text, submission.entry.name)

    def complete(self, submission: Submission) -> None:
        """Under another system, constraints on virtual nodes become a list of the clusters that meet them at first."""
        if self.is_chosen or submission.is_direct:
            return
        fleet, template, name = self.fleet, submission.template, submission.entry.name
        spec, on_clusters = template.spec, template.spec.cluster_placement
        if keys.CONSTRAINTS_FROM_SPEC in template.annotations:
            spec, on_clusters = replace(spec, placement=Placement()), on_clusters or spec.placement
        annotations = {key: value for key, value in template.annotations.items() if not key.startswith(keys.PREFIX)}
        if on_clusters is not None:
            nodes = [
                virtual_node(link, summarise(fleet.clusters[link.target].objects))
                for link in fleet.links
                if link.source == submission.cluster
            ]
            allowed = dict.fromkeys(node.target for node in nodes if on_clusters.selects(node.name, node.labels))
            annotations[ONLY_CLUSTERS] = ",".join(allowed)
            fleet.note("the proxy constraints of {} are read as a list of the targets whose labels match", name)
        if keys.NO_RESERVATION in template.annotations:
            fleet.note(f"Admiralty's no-reservation means nothing under {fleet.system}, for {{}}", name)
        submission.template = replace(template, spec=replace(spec, cluster_placement=None), annotations=annotations)

    def install(self, cluster: ClusterSpec) -> ClusterSpec:
        return with_system(cluster, "admiralty") if self.is_chosen else cluster


PART = AdmiraltyPlan
