"""Changes to Admiralty that need no patch: its schedulers' configuration, an annotation, and its Targets."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from towtank.advising.change import Change, Evidence, SystemAdvice
from towtank.advising.edits import Configure, Create, Delete, Edit, Patch, Place, Program, Step
from towtank.advising.objects import Data, entry_in, manifest, put_settings
from towtank.analysis.cost.meter import NOTHING, hourly
from towtank.clusters.kube.controllers.autoscaler import GROUP_LABEL
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Namespace, Node
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.files.compact_yaml import to_yaml
from towtank.manifests.fields import present
from towtank.scenario.cluster import Cluster, Source, TargetReference
from towtank.scenario.fleet import Plan
from towtank.scenario.layout import Layout
from towtank.terminal import counted, some

_API = "multicluster.admiralty.io/v1alpha1"
# The chart names the ConfigMap after its release, and each Deployment after that.
_PROXY, _CANDIDATE = (
    Program(
        f"Admiralty's {role} scheduler",
        key=f"{role}-scheduler-config",
        config_map="admiralty/admiralty",
        deployment=f"{{}}-{role}-scheduler".format,
    )
    for role in ("proxy", "candidate")
)
_RESTARTS = "Admiralty then restarts its controller manager and its proxy scheduler by itself."
# Time that the one scheduling cycle spends on asking targets.
_ASKING = ("filter", "throttled", "missing-status", "unresponsive-target", "no-verdict")
_SLEEPING = ("unnoticed-room", "prebind-race")


def scheduler_settings(evidence: Evidence) -> Iterator[Change]:
    fleet = evidence.plan.fleet
    source = next(cluster for cluster in fleet.clusters if cluster.is_source)
    settings = AdmiraltySettings.of(source.settings or fleet.settings)
    targets = max(Counter(link.source for link in fleet.links).values(), default=0)
    if evidence.matters(*_ASKING):
        # A worker's chunk is one node only while there are more workers than nodes.
        if (workers := 2 ** targets.bit_length()) > settings.parallelism:
            title = f"Raise the proxy scheduler's parallelism from {settings.parallelism} to {workers}"
            patch, setting = {"parallelism": workers}, {"parallelism": str(workers)}
            edits = [Configure(entry, _PROXY, patch, setting) for entry in evidence.sources]
            yield Change("parallelism", title, edits, cures=_ASKING)
        if "proxy-filter-last" not in fleet.switches:
            title = "Run the proxy's Filter after the other filters (proxy-filter-last)"
            yield Change("proxy-filter-last", title, list(map(_filter_last, evidence.sources)), cures=_ASKING)
    if evidence.matters(*_SLEEPING) or evidence.found("starvation"):
        if settings.proxy_unschedulable_timeout > 5:
            title = "Retry unschedulable proxy pods at each of the queue's 30 s flushes"
            yield Change("proxy-unschedulable-timeout", title, list(map(_retry, evidence.sources)), cures=_SLEEPING)
        if settings.max_backoff > 2 >= settings.initial_backoff:
            title = f"Lower the proxy scheduler's longest backoff from {settings.max_backoff:g} s to 2 s"
            patch, setting = {"podMaxBackoffSeconds": 2}, {"max-backoff": "2s"}
            edits = [Configure(entry, _PROXY, patch, setting) for entry in evidence.sources]
            yield Change("max-backoff", title, edits, cures=_SLEEPING)


def _filter_last(source: Cluster) -> Configure:
    patch: list[Data] = [
        {"op": "test", "path": "/profiles/0/schedulerName", "value": keys.PROXY_SCHEDULER},
        {"op": "test", "path": "/profiles/0/plugins/multiPoint/enabled/0/name", "value": "proxy"},
        {"op": "test", "path": "/profiles/0/plugins/filter", "value": {"enabled": [{"name": "proxy"}]}},
        {"op": "remove", "path": "/profiles/0/plugins/filter"},
    ]
    shown = f"profiles[{keys.PROXY_SCHEDULER}].plugins.filter: {{enabled: [{{name: proxy}}]}} -> unset"
    return Configure(source, _PROXY, patch, switches=["proxy-filter-last"], shown=shown)


def _retry(source: Cluster) -> Patch:
    namespace, config_map = _PROXY.installed_in(source)
    container, flag = "/spec/template/spec/containers/0", "--pod-max-in-unschedulable-pods-duration=5s"
    return Patch(
        source,
        manifest("apps/v1", "Deployment", _PROXY.deployment(config_map), namespace),
        [
            {"op": "test", "path": f"{container}/name", "value": "proxy-scheduler"},
            {"op": "add", "path": f"{container}/args/-", "value": flag},
        ],
        f"args: add {flag} at the end, where it overrides an earlier value",
        emulate=partial(put_settings, source, {"proxy-unschedulable-timeout": "5s"}),
        note=f"This restarts the proxy scheduler. {_PROXY.note(source)}",
    )


def no_reservation(evidence: Evidence) -> Iterator[Change]:
    groups = [
        pods.name
        for pods in evidence.plan.scenario.workload
        if pods.cluster is None and keys.NO_RESERVATION not in pods.annotations
    ]

    def emulate(data: Data) -> None:
        for pods in (each for each in data["workload"] if not each.get("cluster")):
            pods.setdefault("annotations", {})[keys.NO_RESERVATION] = ""

    if groups and evidence.matters(*_ASKING, *_SLEEPING):
        text = to_yaml({"metadata": {"annotations": {keys.NO_RESERVATION: ""}}}).rstrip()
        instruction = f"In your manifests, add this to the pod templates of {some(groups)}"
        step = Step(None, instruction, text, emulate=emulate, subject=("workload", keys.NO_RESERVATION))
        title = "Annotate the pods no-reservation, so that no target is asked first"
        yield Change("no-reservation", title, [step], cures=(*_ASKING, *_SLEEPING))


def fewer_targets(evidence: Evidence) -> Iterator[Change]:
    """Every Target of a namespace is asked about each of its pods, whether or not it ever gets one."""
    links = evidence.plan.fleet.links
    silent = {fact["cluster"] for fact in evidence.facts("unresponsive-target")}
    if dropped := [link for link in links if link.target in silent]:
        title = f"Remove the Targets of {some(sorted(silent))}, whose API server does not answer"
        yield _removal(evidence, "remove-unresponsive", title, dropped)
    if not evidence.matters(*_ASKING, *_SLEEPING):
        return
    for namespace in dict.fromkeys(link.namespace for link in links if link.namespace):
        won = Counter((pod.source, pod.cluster) for pod in evidence.pods if pod.namespace == namespace and pod.cluster)
        served = sorted(
            (link for link in links if link.namespace == namespace),
            key=lambda link: (-won[link.source, link.target], link.latency),
        )
        unused = [link for link in served if not won[link.source, link.target]]
        dropped = unused or served[(len(served) + 1) // 2 :]
        if won and dropped:
            why = "that got none of its pods" if unused else "that got the fewest of its pods"
            title = f"Remove the {counted(len(dropped), 'Target')} of the namespace {namespace} {why}"
            yield _removal(evidence, f"fewer-targets-{namespace}", title, dropped)


def _removal(evidence: Evidence, name: str, title: str, dropped: Sequence[Link]) -> Change:
    """A Target that one source of a group loses is removed from all of them."""
    plan = evidence.plan
    lost: dict[tuple[str, str], dict[str, None]] = {}
    for link in dropped:
        lost.setdefault((evidence.entry_of(link.source).name, link.namespace), {})[link.target] = None
    in_use = {*plan.layout.sources, *(group.cluster for group in plan.fleet.workload)}
    for link in plan.layout.known_links:
        if link.target not in lost.get((evidence.entry_of(link.source).name, link.namespace), ()):
            in_use.add(link.target)
    edits = []
    for source in evidence.sources:
        for namespace, targets in ((key[1], each) for key, each in lost.items() if key[0] == source.name):
            gone = [each for each in _references(plan.layout, source) if _is_for(each, namespace, list(targets))]
            names = dict.fromkeys(name for each in gone for name in each.get("objectNames", [each["cluster"]]))
            objects = [manifest(_API, "Target" if namespace else "ClusterTarget", name, namespace) for name in names]
            idle: list[Place] = [(target,) for target in targets if target not in in_use]
            idle += [(target, namespace) for target in targets if namespace and target not in plan.layout.sources]
            emulate = partial(_rewrite, plan.layout, source, partial(_without, gone))
            edits.append(Delete(source, *objects, emulate=emulate, abandons=idle, note=_RESTARTS))
    clusters = list(dict.fromkeys(link.target for link in dropped))
    namespaces = list(dict.fromkeys(link.namespace for link in dropped))
    who = "The fleet" if in_use.isdisjoint(clusters) or "" in namespaces else f"The namespace {some(namespaces)}"
    caution = f"{who} gives up the capacity of {some(clusters)}: {_capacity(plan, clusters)}."
    return Change(name, title, edits, cures=(*_ASKING, *_SLEEPING), caution=caution)


def _capacity(plan: Plan, clusters: Sequence[str]) -> str:
    most = NOTHING
    specs = [plan.fleet.by_name[name] for name in clusters]
    for cluster in specs:
        for node in (each for each in cluster.objects if isinstance(each, Node) and GROUP_LABEL not in each.labels):
            most = most.plus(hourly(node))
        for group in cluster.node_groups:
            most = most.plus(hourly(group.template), group.maximum)
    up_to = "up to " * any(cluster.node_groups for cluster in specs)
    gpus = f" and {counted(round(most.gpu), 'GPU')}" if most.gpu else ""
    return f"{up_to}{counted(round(most.node), 'node')} with {counted(round(most.cpu), 'CPU')}{gpus}"


def missing_targets(evidence: Evidence) -> Iterator[Change]:
    """A namespace that has no Target gets one for each cluster that its source knows."""
    layout = evidence.plan.layout
    for namespace in dict.fromkeys(fact["namespace"] for fact in evidence.facts("no-target")):
        sources = evidence.entries_of({pod.source for pod in evidence.pods if pod.namespace == namespace})
        needs: list[Edit] = []
        creations: list[Edit] = []
        reached: set[str] = set()
        for source in (each for each in sources if isinstance(each, Source)):
            references = _references(layout, source)
            if not references or any(_namespace(each) in ("", namespace) for each in references):
                continue
            latencies = {each["cluster"]: each["latency"] for each in references}
            added = [{"cluster": name, "namespaces": [namespace], "latency": each} for name, each in latencies.items()]
            specs = {name: {"kubeconfigSecret": {"name": name}} for name in latencies if name not in source.names()}
            objects = [
                manifest(_API, "Target", name, namespace, spec=specs.get(name, {"self": True})) for name in latencies
            ]
            emulate = partial(_rewrite, layout, source, partial(_with, added))
            creations.append(Create(source, *objects, emulate=emulate, note=_RESTARTS))
            needs += [_secrets(source, namespace, list(specs))] if specs else []
            reached.update(specs)
        for entry in evidence.entries_of(reached):
            if all(each.name != namespace for each in evidence.objects_of(entry, Namespace)):
                needs.insert(0, Create(entry, manifest("v1", "Namespace", namespace)))
        if creations:
            title = f"Add Targets to the namespace {namespace}"
            yield Change(f"add-targets-{namespace}", title, [*needs, *creations], cures=("no-target",))


def _secrets(source: Cluster, namespace: str, targets: Sequence[str]) -> Step:
    secrets = f"a kubeconfig Secret for each target ({some(targets)}), under its name"
    instruction = f"Give the namespace {namespace} {secrets}; a Source in the target must allow that identity"
    return Step(source, instruction, emulate=lambda data: None, subject=("Secret",), namespace=namespace)


def _namespace(reference: Data) -> str:
    return "" if reference.get("kind") == "ClusterTarget" else str(reference["namespaces"][0])


def _is_for(reference: Data, namespace: str, clusters: Sequence[str]) -> bool:
    return _namespace(reference) == namespace and reference["cluster"] in clusters


def _without(gone: Sequence[Data], references: list[Data]) -> list[Data]:
    return [each for each in references if each not in gone]


def _with(added: Sequence[Data], references: list[Data]) -> list[Data]:
    return [*references, *added]


def _references(layout: Layout, source: Cluster, written: Sequence[TargetReference] | None = None) -> list[Data]:
    """A source's `targets`, or those `written` in their place, with one entry for each cluster and namespace."""
    assert isinstance(source, Source)
    if written is None and (written := source.targets) is None:
        groups = (name for name, clusters in layout.groups.items() if clusters[0] not in layout.sources)
        written = [TargetReference.model_construct(cluster=name) for name in groups]
    return [
        {"cluster": link.target, "latency": link.latency, **present(objectNames=reference.object_names)}
        | ({"namespaces": [link.namespace]} if link.namespace else {"kind": "ClusterTarget"})
        for reference in written
        for link in layout.links_to(source.names()[0], reference, [])
    ]


def _rewrite(layout: Layout, source: Cluster, change: Callable[[list[Data]], list[Data]], data: Data) -> None:
    """An earlier edit may have rewritten them already."""
    entry = entry_in(data, source.name)
    written = (
        [TargetReference.checked(each, {"invalid": {}}) for each in entry["targets"]] if "targets" in entry else None
    )
    entry["targets"] = change(_references(layout, source, written))


class AdmiraltyAdvice(SystemAdvice):
    proposers = (scheduler_settings, no_reservation, fewer_targets, missing_targets)

    @classmethod
    def packing(cls, plan: Plan, entry: Cluster, settings: dict[str, str], config: Data) -> Edit | None:
        """The candidate scheduler picks the node of every pod that comes through Admiralty."""
        names = entry.names()
        is_sent_work = any(pods.cluster is None for pods in plan.workload)
        if (
            plan.scenario.system != "admiralty"
            or not is_sent_work
            or all(each.target not in names for each in plan.layout.known_links)
        ):
            return None
        patch: list[Data] = [
            {"op": "test", "path": "/profiles/0/schedulerName", "value": keys.CANDIDATE_SCHEDULER},
            # kubectl takes an absent field for null, so this fails rather than replace the user's own list.
            {"op": "test", "path": "/profiles/0/pluginConfig", "value": None},
            {"op": "add", "path": "/profiles/0/pluginConfig", "value": [config]},
        ]
        shown = f"profiles[0].pluginConfig: {json.dumps([config])}"
        return Configure(entry, _CANDIDATE, patch, settings, shown=shown)


PART = AdmiraltyAdvice
