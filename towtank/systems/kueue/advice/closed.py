"""Opens a queue that admits nothing: releases one that is on hold, and creates what one lacks.

An object is created only where the fleet shows what it should be, as when another cluster has it, or nodes
bear a flavour's name. A guess at its labels would send jobs to the wrong nodes.
"""

from collections.abc import Iterator
from typing import NamedTuple

from towtank.advising.change import Change
from towtank.advising.edits import Create, Edit
from towtank.advising.objects import manifest, manifest_of
from towtank.clusters.kube.objects import Node
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.objects.queues import LocalQueue
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.manifests.fields import dig
from towtank.scenario.cluster import Cluster
from towtank.systems.kueue.advice.policies import set_fields
from towtank.systems.kueue.advice.queues import Queue, Queues, Team, under
from towtank.systems.kueue.manifests.referenced import VERSION

_RELEASED = {"stopPolicy": "None"}
_ON_PURPOSE = "Somebody has put it on hold, so find out why first."


class _Mend(NamedTuple):
    words: str
    edit: Edit | None
    caution: str = ""


def openings(queues: Queues) -> Iterator[Change]:
    """Kueue names only one of a queue's faults, and the queue stays closed until all are mended."""
    for blamed in queues.blamed(["closed-queue", "queue-quota"], under("queue", rule=["", "no-queue"]), always=True):
        mends: dict[tuple[str, str], _Mend] = {}
        for entry in queues.evidence.entries_of(fact["cluster"] for fact in blamed.facts):
            for team, behind in queues.teams_in(entry).items():
                if blamed.name in (behind, team.queue, f"{team.namespace}/{team.queue}"):
                    found = _mends(queues, entry, team, behind)
                    mends |= {(entry.name, each.words): each for each in found if each.edit is not None}
        words = ", and ".join(dict.fromkeys(each.words for each in mends.values()))
        caution = " ".join(dict.fromkeys(each.caution for each in mends.values() if each.caution))
        yield blamed.change("open", words[:1].upper() + words[1:], (each.edit for each in mends.values()), caution)


def _mends(queues: Queues, entry: Cluster, team: Team, behind: str) -> Iterator[_Mend]:
    key, local_queues = f"{team.namespace}/{team.queue}", queues.evidence.objects_of(entry, LocalQueue)
    if any(each.key == key and each.stop_policy for each in local_queues):
        edit = set_fields(entry, "LocalQueue", team.queue, _RELEASED, team.namespace)
        yield _Mend(f"release the LocalQueue {key}", edit, _ON_PURPOSE)
    if not behind and (behind := _meant_for(queues, entry, team)):
        spec = {"clusterQueue": behind}
        local = manifest(_version(entry, behind), "LocalQueue", team.queue, team.namespace, spec=spec)
        yield _Mend(f"create the LocalQueue {key} for the ClusterQueue {behind}", Create(entry, local))
    if queue := queues.of(entry).get(behind):
        yield from _of_cluster_queue(queues, queue, team)


def _meant_for(queues: Queues, entry: Cluster, team: Team) -> str:
    """The ClusterQueue that the team has in other clusters, or else the only one here that no LocalQueue leads to."""
    here = queues.of(entry)
    elsewhere = {queues.teams_in(other).get(team) for other in queues.entries} & here.keys()
    reached = {each.cluster_queue for each in queues.evidence.objects_of(entry, LocalQueue)}
    unreached = {name for name, queue in here.items() if queue.spec.needs_local_queue and name not in reached}
    candidates = elsewhere or unreached
    return str(candidates.pop()) if len(candidates) == 1 else ""


def _version(entry: Cluster, queue: str) -> str:
    return str((manifest_of(entry, "ClusterQueue", queue) or {}).get("apiVersion", VERSION))


def _of_cluster_queue(queues: Queues, queue: Queue, team: Team) -> Iterator[_Mend]:
    entry, name = queue.entry, queue.name
    if queue.spec.stop_policy:
        yield _Mend(f"release the ClusterQueue {name}", set_fields(entry, "ClusterQueue", name, _RELEASED), _ON_PURPOSE)
    # A selector that leaves a namespace out is somebody's decision, whereas to have none is an oversight.
    if queue.spec.namespace_selector is None:
        local_queues = (each for each in queues.evidence.objects_of(entry, LocalQueue) if each.cluster_queue == name)
        namespaces = sorted({team.namespace, *(each.namespace for each in local_queues)})
        selector = {
            "matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]
        }
        edit = set_fields(entry, "ClusterQueue", name, {"namespaceSelector": selector})
        yield _Mend(f"let the ClusterQueue {name} select the namespaces of its LocalQueues", edit)
    for flavor in queue.spec.all_flavors:
        topology = flavor.topology
        if flavor.missing and (
            mend := _copy(queues, queue, "ResourceFlavor", flavor.name) or _of_nodes(queues, queue, flavor.name)
        ):
            assert isinstance(mend.edit, Create)
            topology = dig(mend.edit.manifests[0], "spec", "topologyName") or ""
            yield mend
        if topology and not manifest_of(entry, "Topology", topology):
            yield from filter(None, [_copy(queues, queue, "Topology", topology)])


def _copy(queues: Queues, queue: Queue, kind: str, name: str) -> _Mend | None:
    """Another worker is a better model than the manager, whose flavours need have no labels."""
    twins = sorted(queues.with_twins([queue]), key=lambda each: each.is_on_manager != queue.is_on_manager)
    for twin in twins:
        if found := manifest_of(twin.entry, kind, name):
            copy = manifest(_version(queue.entry, queue.name), kind, name, spec=found.get("spec") or {})
            caution = f"The {kind} is a copy of that in {twin.entry.name}, so check that its labels suit these nodes."
            return _Mend(f"create the {kind} {name}", Create(queue.entry, copy), caution)
    return None


def _of_nodes(queues: Queues, queue: Queue, name: str) -> _Mend | None:
    """The flavour is plain to see if one label of the nodes has its name, and no taint or Topology may belong to it."""
    entry, evidence = queue.entry, queues.evidence
    nodes = [*evidence.objects_of(entry, Node), *(group.template() for group in entry.nodes)]
    found = [(key, node) for node in nodes for key, value in node.labels.items() if value == name and key != HOSTNAME]
    if (
        len({key for key, _ in found}) != 1
        or any(node.taints for _, node in found)
        or evidence.objects_of(entry, Topology)
    ):
        return None
    label = found[0][0]
    flavor = manifest(_version(entry, queue.name), "ResourceFlavor", name, spec={"nodeLabels": {label: name}})
    return _Mend(f"create the ResourceFlavor {name} for the nodes with {label}={name}", Create(entry, flavor))
