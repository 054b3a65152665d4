"""Kueue's manifests, each as one line of YAML, and a cluster that is set up by them."""

from tests.support import run

PREFIX = "kueue.x-k8s.io/"


def manifest(kind, name, spec="", namespace="default"):
    metadata = f"{{name: {name}, namespace: {namespace}}}"
    return f"{{apiVersion: {PREFIX}v1beta2, kind: {kind}, metadata: {metadata}, spec: {{{spec}}}}}"


def flavor(name="plain"):
    return manifest("ResourceFlavor", name)


def cluster_queue(more="", name="cq", **cpus):
    """`cpus` gives the quota of each flavour."""
    quotas = ", ".join(
        f"{{name: {each}, resources: [{{name: cpu, nominalQuota: {cpu}}}]}}"
        for each, cpu in (cpus or {"plain": 4}).items()
    )
    groups = f"[{{coveredResources: [cpu], flavors: [{quotas}]}}]"
    return manifest("ClusterQueue", name, f"namespaceSelector: {{}}, resourceGroups: {groups}, {more}")


def local_queue(more="", name="q", to="cq", namespace="default"):
    return manifest("LocalQueue", name, f"clusterQueue: {to}, {more}", namespace)


def with_checks(*rules):
    return f"admissionChecksStrategy: {{admissionChecks: [{', '.join(rules)}]}}"


def configuration(fields):
    return f"{{apiVersion: config.{PREFIX}v1beta2, kind: Configuration, {fields}}}"


def applied(at, *manifests, cluster="c"):
    return f"{{at: {at}s, cluster: {cluster}, apply: [{', '.join(manifests)}]}}"


def job(name, cpu=4, more="", queue="q"):
    return f"{{name: {name}, cluster: c, queue: {queue}, requests: {{cpu: {cpu}}}, {more}}}"


def in_one_cluster(manifests, workload, events=(), *, cpu=64, until="10m", **changes):
    return run(
        f"""
        until: {until}
        targets:
          - name: c
            namespaces: [other, kube-system]
            nodes: [{{name: n, allocatable: {{cpu: {cpu}}}}}]
            manifests: [{", ".join(manifests)}]
        workload: [{", ".join(workload)}]
        events: [{", ".join(events)}]
        """,
        **changes,
    )


ONE_QUEUE = (flavor(), cluster_queue(), local_queue())
