"""Changes to Admiralty that need no patch: its scheduler's configuration, an annotation, and its Targets."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from towtank.advising.change import (
    Change,
    Data,
    Evidence,
    SystemAdvice,
    as_yaml,
    entries_named,
    manifest,
    set_in_sources,
    set_setting,
    sources_in,
)
from towtank.clusters.kube.link import Link
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.scenario.cluster import TargetReference
from towtank.scenario.layout import Layout
from towtank.terminal import counted, some

_CONFIG = "In the source, in `proxy-scheduler-config` of the ConfigMap that Admiralty's chart installs"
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
            yield Change(
                "parallelism",
                title,
                partial(set_setting, "parallelism", workers),
                f"{_CONFIG}, set",
                f"parallelism: {workers}",
            )
        if "proxy-filter-last" not in fleet.switches:
            yield Change(
                "proxy-filter-last",
                "Run the proxy's Filter after the other filters (proxy-filter-last)",
                lambda data: data.setdefault("with", []).append("proxy-filter-last"),
                f"{_CONFIG}, keep `multiPoint` and delete these lines of the profile's `plugins`",
                as_yaml({"filter": {"enabled": [{"name": "proxy"}]}}),
            )
    if evidence.matters(*_SLEEPING) or evidence.found("starvation"):
        if settings.proxy_unschedulable_timeout > 5:
            yield Change(
                "proxy-unschedulable-timeout",
                "Retry unschedulable proxy pods at each of the queue's 30 s flushes",
                partial(set_setting, "proxy-unschedulable-timeout", "5s"),
                "In the source, in the `args` of the proxy scheduler's Deployment, set",
                "--pod-max-in-unschedulable-pods-duration=5s",
            )
        if settings.max_backoff > 2 >= settings.initial_backoff:
            title = f"Lower the proxy scheduler's longest backoff from {settings.max_backoff:g} s to 2 s"
            yield Change(
                "max-backoff",
                title,
                partial(set_in_sources, "max-backoff", "2s"),
                f"{_CONFIG}, set",
                "podMaxBackoffSeconds: 2",
            )


def no_reservation(evidence: Evidence) -> Iterator[Change]:
    groups = [
        pods.name
        for pods in evidence.plan.scenario.workload
        if pods.cluster is None and keys.NO_RESERVATION not in pods.annotations
    ]

    def apply(data: Data) -> None:
        for pods in data["workload"]:
            if pods["name"] in groups:
                pods.setdefault("annotations", {})[keys.NO_RESERVATION] = ""

    if groups and evidence.matters(*_ASKING, *_SLEEPING):
        text = as_yaml({"metadata": {"annotations": {keys.NO_RESERVATION: ""}}})
        title = "Annotate the pods no-reservation, so that no target is asked first"
        yield Change("no-reservation", title, apply, f"In the pod templates of {some(groups)}, add", text)


def fewer_targets(evidence: Evidence) -> Iterator[Change]:
    """Every Target of a namespace is asked about each of its pods, whether or not it ever gets one."""
    links = evidence.plan.fleet.links
    silent = {fact["cluster"] for fact in evidence.facts("unresponsive-target")}
    if dropped := [link for link in links if link.target in silent]:
        title = f"Remove the Targets of {some(sorted(silent))}, whose API server does not answer"
        yield _remove("remove-unresponsive", title, dropped, evidence.plan.layout)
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
            yield _remove(f"fewer-targets-{namespace}", title, dropped, evidence.plan.layout)


def _remove(name: str, title: str, dropped: Sequence[Link], layout: Layout) -> Change:
    places: dict[tuple[str, str], list[str]] = {}
    for link in dropped:
        places.setdefault((link.source, link.namespace), []).append(link.target)
    commands = []
    for (source, namespace), targets in places.items():
        kind = ["-n", namespace, "target"] if namespace else ["clustertarget"]
        commands.append(shlex.join(["kubectl", "--context", source, "delete", *kind, *sorted(targets)]))
    gone = {(link.target, link.namespace) for link in dropped}

    def without_dropped(references: list[Data]) -> list[Data]:
        return [each for each in references if (each["cluster"], _namespace(each)) not in gone]

    return Change(name, title, partial(_rewrite_targets, layout, without_dropped), "Run", "\n".join(commands))


def missing_targets(evidence: Evidence) -> Iterator[Change]:
    layout = evidence.plan.layout
    targets = {link.target: link for link in layout.links}
    for namespace in dict.fromkeys(fact["namespace"] for fact in evidence.facts("no-target")):
        added = [_reference(Link(link.source, link.target, namespace, link.latency)) for link in targets.values()]

        def apply(data: Data, namespace: str = namespace, added: list[Data] = added) -> None:
            _rewrite_targets(layout, lambda references: references + added, data)
            for entry in entries_named(data, (each.name for each in evidence.entries_of(targets))):
                entry["namespaces"] = list(dict.fromkeys([*entry.get("namespaces", ()), namespace]))

        text = as_yaml(
            *(
                manifest(
                    "multicluster.admiralty.io/v1alpha1",
                    "Target",
                    name,
                    namespace,
                    spec={"self": True} if link.is_self else {"kubeconfigSecret": {"name": name}},
                )
                for name, link in targets.items()
            )
        )
        where = f"Create the namespace {namespace} in the targets, and a kubeconfig Secret for each; then apply"
        yield Change(f"add-targets-{namespace}", f"Add Targets to the namespace {namespace}", apply, where, text)


def _namespace(reference: Data) -> str:
    return "" if reference.get("kind") == "ClusterTarget" else str(reference["namespaces"][0])


def _reference(link: Link) -> Data:
    scope: Data = {"namespaces": [link.namespace]} if link.namespace else {"kind": "ClusterTarget"}
    return {"cluster": link.target, **scope, "latency": link.latency}


def _rewrite_targets(layout: Layout, edit: Callable[[list[Data]], list[Data]], data: Data) -> None:
    """Write each source's `targets` out, one entry for each cluster and namespace, and then edit them."""
    for source in sources_in(data):
        links = [
            link
            for written in source.get("targets", [{"cluster": each["name"]} for each in data.get("targets", ())])
            for link in layout.links_to(source["name"], TargetReference.model_validate(written), [])
        ]
        source["targets"] = edit([_reference(link) for link in links])


class AdmiraltyAdvice(SystemAdvice):
    proposers = (scheduler_settings, no_reservation, fewer_targets, missing_targets)


PART = AdmiraltyAdvice
