"""Admiralty's real programs: what they must find in a cluster, how they are started, and when they are ready."""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from towtank.actors.real.control_plane import Manifest, StatusError, api_path, encoded
from towtank.actors.real.sandbox import LOOPBACK
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.objects import PROXY, Namespace, Node, Object, Pod, PodTemplate, plural
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.candidate import CandidatePlugin
from towtank.clusters.systems.admiralty.chaperon import FailedCreate
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.running.real.cluster import PATIENCE, Component, RealCluster
from towtank.running.real.objects import path_of
from towtank.running.real.system import GARBAGE_COLLECTOR, RealSystem, Scheduler
from towtank.scenario.tuning import fit_config
from towtank.systems.admiralty.exporting import API_VERSION, target_manifest
from towtank.systems.admiralty.real.logs import CandidateTranslator, ProxyTranslator

_GROUP, _VERSION = API_VERSION.split("/")
_SCOPES = {
    **dict.fromkeys(("PodChaperon", "Target", "Source"), "Namespaced"),
    **dict.fromkeys(("ClusterTarget", "ClusterSource", "ClusterSummary"), "Cluster"),
}
_WEBHOOK_PORT = 9443
# The one switch that is a matter of configuration.
_FILTER_LAST = "proxy-filter-last"
_LONGEST_UPTIME = 600
# The agent's rate limit is full again after this long without a call.
_QUIET, _LONGEST_WAIT_FOR_QUIET = 2.0, 20.0
# The agent makes about 13 calls for each Target as it starts, at 5 a second.
_PATIENCE_PER_TARGET = 6.0
# Seconds between a scheduler's looks for pods that have slept too long.
_FLUSH_PERIOD = 30.0


class Agent(Component):
    name = program = "admiralty-agent"

    def variables(self, cluster: RealCluster) -> dict[str, str]:
        return super().variables(cluster) | {
            "CLUSTER_NAME": cluster.name,
            "VKUBELET_POD_IP": LOOPBACK,
            "VKUBELET_CSR_SIGNER_NAME": "kubernetes.io/kubelet-serving",
            "SOURCE_CLUSTER_ROLE_NAME": "source",
            "CLUSTER_SUMMARY_VIEWER_CLUSTER_ROLE_NAME": "viewer",
        }

    async def start_first(self, cluster: RealCluster) -> None:
        credentials = cluster.plane.credentials
        for name, text in (("tls.crt", credentials.certificate), ("tls.key", credentials.key)):
            cluster.plane.sandbox.write(f"k8s-webhook-server/serving-certs/{name}", text)
        self.start(cluster)

    async def wait_until_ready(self, cluster: RealCluster) -> None:
        if cluster.spec.is_target:
            await cluster.until_answered(self.name, path_of("ClusterSummary", "", "singleton"))


class _AdmiraltyScheduler(Scheduler):
    program = "admiralty-scheduler"

    def variables(self, cluster: RealCluster) -> dict[str, str]:
        return super().variables(cluster) | {"CLUSTER_NAME": cluster.name}


class CandidateScheduler(_AdmiraltyScheduler):
    name, translator = "candidate-scheduler", CandidateTranslator
    unobserved = ("real candidates' polls", "the node of a tied candidate that still waited at the end")

    def profile(self, cluster: RealCluster) -> dict[str, Any]:
        plugins = {"multiPoint": {"enabled": [{"name": "candidate"}]}}
        return super().profile(cluster) | {"schedulerName": keys.CANDIDATE_SCHEDULER, "plugins": plugins}


class ProxyScheduler(_AdmiraltyScheduler):
    name, translator = "proxy-scheduler", ProxyTranslator

    def profile(self, cluster: RealCluster) -> dict[str, Any]:
        plugins = {"multiPoint": {"enabled": [{"name": "proxy"}]}}
        if _FILTER_LAST not in cluster.fleet.switches:
            # Naming a plugin at one point as well puts it first there.
            plugins["filter"] = plugins["multiPoint"]
        fit = fit_config(AdmiraltySettings.of(cluster.settings).proxy_scoring_strategy)
        return {"schedulerName": keys.PROXY_SCHEDULER, "pluginConfig": [fit], "plugins": plugins}

    def unschedulable_timeout(self, cluster: RealCluster) -> float:
        return AdmiraltySettings.of(cluster.settings).proxy_unschedulable_timeout

    async def start_first(self, cluster: RealCluster) -> None:
        is_wide = len(cluster.kubeconfigs) >= cluster.settings.parallelism
        delay = await self._wait_for_registration(cluster) if is_wide else 0.0
        self.start(cluster)
        cluster.up_since = await cluster.until_logged(self.name, self.READY) - delay
        cluster.least_uptime = AdmiraltySettings.of(cluster.settings).uptime or 0.0

    async def _wait_for_registration(self, cluster: RealCluster) -> float:
        """Delay the proxy scheduler until all virtual nodes exist, and return by how long.

        Where one Filter worker asks several targets, their order matters. A scheduler keeps its nodes in the order in
        which it heard of them, which is by name for those that it lists, and by chance while the agent registers them.
        The delay is a whole number of periods of the scheduler's slowest timer, which so keeps its phase.
        """
        began, targets = time.monotonic(), len(cluster.kubeconfigs)

        async def all_exist() -> bool:
            return len(await _virtual_nodes(cluster)) >= targets

        await cluster.until(Agent.name, all_exist, PATIENCE + _PATIENCE_PER_TARGET * targets, poll=1.0)
        delay = _FLUSH_PERIOD * math.ceil((time.monotonic() - began) / _FLUSH_PERIOD)
        await asyncio.sleep(began + delay - time.monotonic())
        return delay


class RealAdmiralty(RealSystem):
    components = (Agent, ProxyScheduler, CandidateScheduler)
    how_to_get = "build them as Admiralty's own documents say"
    kinds = ("PodChaperon", "ClusterSummary")
    uses_links = True
    honoured = (_FILTER_LAST, "uptime")
    target_settings = ("candidate-timeout", "candidate-qps", "candidate-burst")
    target_classes = (CandidatePlugin, FailedCreate)
    parent_annotation = keys.PARENT_NAME
    # It holds a date there, where the model has its own time.
    unread_annotations = (keys.POD_MISSING_SINCE,)

    @property
    def is_used(self) -> bool:
        return any(self.schedules(template) for _, template in self.templates)

    def schedules(self, template: PodTemplate) -> bool:
        return keys.ELECT in template.annotations

    def needed(self, cluster: ClusterSpec) -> list[Component]:
        # A target's default scheduler places the pods that ask for no reservation.
        unreserved = any(self.schedules(each) and keys.NO_RESERVATION in each.annotations for _, each in self.templates)
        wanted = {
            Scheduler: cluster.is_target and unreserved,
            CandidateScheduler: cluster.is_target,
            Agent: True,
            ProxyScheduler: cluster.is_source,
        }
        return [component() for component, is_needed in wanted.items() if is_needed]

    def controllers(self, cluster: ClusterSpec) -> list[str]:
        # A candidate is deleted with its chaperon.
        return [GARBAGE_COLLECTOR] if cluster.is_target else []

    def refusals(self, cluster: ClusterSpec, objects: Sequence[Object]) -> Iterator[str]:
        uptime = AdmiraltySettings.of(cluster.settings or self.fleet.settings).uptime
        if cluster.is_source and (uptime or 0) > _LONGEST_UPTIME:
            yield f"the run would wait for all of `uptime` before it starts; set it to at most {_LONGEST_UPTIME}s"

    def complete(self, thing: Object) -> Object:
        if isinstance(thing, Pod) and thing.spec.scheduler_name == keys.PROXY_SCHEDULER:
            return replace(thing, annotations={**thing.annotations, PROXY: ""})
        if isinstance(thing, Node):
            labels = thing.labels
            return replace(thing, target=labels.get(keys.TARGET_NAME) or labels.get(keys.CLUSTER_TARGET_NAME, ""))
        return thing

    async def define_kinds(self, cluster: RealCluster) -> None:
        for kind in _SCOPES:
            await cluster.observer.create(definition(kind))
        for kind in _SCOPES:
            await cluster.until_answered(f"the kind {kind}", api_path(API_VERSION, kind))

    async def configure(self, cluster: RealCluster) -> None:
        for link, kubeconfig in cluster.kubeconfigs.items():
            if link.namespace:
                await cluster.objects.create(Namespace(name=link.namespace), may_exist=True)
            name = f"{link.target}.{'target' if link.namespace else 'cluster-target'}"
            if not link.is_self:
                metadata = {"name": name, "namespace": link.namespace or "default"}
                secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
                await cluster.observer.create(secret | {"data": {"config": encoded(kubeconfig)}})
            await cluster.observer.create(target_manifest(link, name, "default"))
        if cluster.kubeconfigs and (namespaces := self._opted_in(cluster)):
            await cluster.observer.create(_webhook(namespaces, cluster.plane.credentials.certificate))

    async def wait_until_ready(self, cluster: RealCluster) -> None:
        if not cluster.kubeconfigs:
            return
        await _wait_for_virtual_nodes(cluster)
        if namespaces := self._opted_in(cluster):
            await cluster.until("Admiralty's webhook", lambda: _mutates(cluster, namespaces[0]))

    def _opted_in(self, cluster: RealCluster) -> list[str]:
        """The namespaces in which pods ask for Admiralty."""
        return sorted({each.namespace for at, each in self.templates if at == cluster.name and self.schedules(each)})


def definition(kind: str) -> Manifest:
    """It accepts any field, so it also suits a changed Admiralty."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": _VERSION, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    names = {"kind": kind, "plural": plural(kind)}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural(kind)}.{_GROUP}"},
        "spec": {"group": _GROUP, "names": names, "scope": _SCOPES[kind], "versions": [version]},
    }


def _webhook(namespaces: list[str], certificate: str) -> Manifest:
    opted_in = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}
    url = f"https://{LOOPBACK}:{_WEBHOOK_PORT}/mutate--v1-pod"
    hook = {
        "name": _GROUP,
        "clientConfig": {"url": url, "caBundle": encoded(certificate)},
        "namespaceSelector": {"matchExpressions": [opted_in]},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1", "v1beta1"],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "admiralty"},
        "webhooks": [hook],
    }


async def _mutates(cluster: RealCluster, namespace: str) -> bool:
    """Whether the webhook answers yet, as a dry run shows."""
    metadata = {"name": "probe", "annotations": {keys.ELECT: ""}}
    probe = {"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    try:
        pod = await cluster.observer.call("POST", f"{path_of('Pod', namespace)}?dryRun=All", probe)
    except StatusError as error:
        # A quota refuses a pod only after the webhook has answered.
        return "quota" in error.message
    return bool(pod["spec"]["schedulerName"] == keys.PROXY_SCHEDULER)


async def _virtual_nodes(cluster: RealCluster) -> list[Node]:
    listed, _ = await cluster.objects.list("Node")
    return [node for node in listed if isinstance(node, Node) and node.virtual]


async def _wait_for_virtual_nodes(cluster: RealCluster) -> None:
    """Wait until the agent has told of every target's room, and has nothing more to write."""
    links, by_name = cluster.kubeconfigs, cluster.fleet.by_name
    has_room = {link.target: any(isinstance(each, Node) for each in by_name[link.target].objects) for link in links}
    versions: dict[str, int] = {}
    changed = completed = time.monotonic()

    async def is_done() -> bool:
        nonlocal versions, changed, completed
        nodes = await _virtual_nodes(cluster)
        now, latest = time.monotonic(), {node.name: node.version for node in nodes}
        if latest != versions:
            versions, changed = latest, now
        if sum(bool(node.allocatable) or not has_room[node.target] for node in nodes) < len(links):
            completed = now
        return now - completed > _LONGEST_WAIT_FOR_QUIET or now - max(changed, completed) > _QUIET

    await cluster.until(Agent.name, is_done, PATIENCE + _PATIENCE_PER_TARGET * len(links), poll=0.5)
