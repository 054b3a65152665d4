"""Reads Admiralty's Targets and virtual nodes, and works out which clusters the source can send pods to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.clusters.systems.admiralty.keys import VIRTUAL_PROVIDER
from towtank.errors import InputError
from towtank.importing.kubernetes import Manifest, PartialModel, Raw
from towtank.importing.notes import Notes


class _Secret(PartialModel):
    name: str = ""


class _TargetSpec(PartialModel):
    is_self: bool = Field(default=False, alias="self")
    kubeconfig_secret: _Secret = _Secret()
    excluded_labels_regexp: str = ""


@dataclass(frozen=True)
class Target:
    name: str
    # Empty for a ClusterTarget.
    namespace: str
    is_self: bool = False
    secret: str = ""


def read_target(manifest: Manifest, notes: Notes) -> Target:
    spec = manifest.read(_TargetSpec, "spec")
    if spec.excluded_labels_regexp:
        notes.unmodelled("excludedLabelsRegexp", str(manifest))
    namespace = manifest.namespace if manifest.kind == "Target" else ""
    return Target(manifest.name, namespace, spec.is_self, spec.kubeconfig_secret.name)


def target_of_virtual_node(node: Manifest) -> Target | None:
    """The Target that a node represents, or None if the node is a real one."""
    labels = node.meta.labels
    if labels.get(VIRTUAL_PROVIDER) != "admiralty":
        return None
    name = labels.get(admiralty_keys.TARGET_NAME) or labels.get(admiralty_keys.CLUSTER_TARGET_NAME) or node.name
    return Target(name, labels.get(admiralty_keys.TARGET_NAMESPACE, ""))


def warn_if_not_enabled(namespace: str, labels: Mapping[str, str], notes: Notes) -> None:
    if labels.get("multicluster-scheduler") != "enabled":
        notes.warn(
            "Admiralty ignores a namespace without the label multicluster-scheduler=enabled; "
            "the scenario assumes that it has the label",
            namespace,
        )


class TargetMap:
    """Matches the source's Targets with the clusters that were given as `--target`."""

    def __init__(
        self,
        source: str,
        known: Sequence[Target],
        given: Mapping[str, list[str]],
        namespaces: Sequence[str],
        notes: Notes,
    ) -> None:
        """`given` lists the clusters that each `--target` became. `namespaces` are those of the elected pods."""
        # The namespaces that each cluster serves; "" stands for all.
        self.served: dict[str, list[str]] = defaultdict(list)
        # The cluster behind each Target's name.
        self.clusters: dict[str, str] = {}
        for target in known:
            if target.is_self and target.name in given:
                raise InputError(f"--target {target.name}: that Target is the source itself; leave this --target out")
            clusters = [source] if target.is_self else given.get(target.name) or given.get(target.secret, [])
            if not clusters:
                notes.warn("a Target is left out unless a --target has its name", target.name)
            for cluster in clusters:
                self.served[cluster].append(target.namespace)
                self.clusters[target.name] = cluster
        for cluster in (cluster for clusters in given.values() for cluster in clusters if cluster not in self.served):
            if known:
                notes.warn("the source has no Target of this name, so one is added", cluster)
            self.served[cluster] = list(namespaces) or ["default"]
            self.clusters.setdefault(cluster, cluster)
        for namespace in namespaces:
            if not self.serving(namespace):
                notes.warn("no Target serves this namespace, so its pods will wait", namespace)

    def serving(self, namespace: str) -> list[str]:
        return [cluster for cluster, served in self.served.items() if namespace in served or "" in served]

    def references(self) -> list[Raw | str]:
        """The value of the source's `targets` in the scenario."""
        references: list[Raw | str] = []
        for cluster, served in self.served.items():
            if "" in served:
                references.append({"cluster": cluster, "kind": "ClusterTarget"})
            if namespaces := list(dict.fromkeys(filter(None, served))):
                references.append(
                    cluster if namespaces == ["default"] else {"cluster": cluster, "namespaces": namespaces}
                )
        return references
