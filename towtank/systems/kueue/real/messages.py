"""Reads the reasons out of the sentences that a real Kueue writes into its conditions."""

import re
from collections.abc import Iterator

from towtank.clusters.kube.objects import Taint
from towtank.clusters.kube.objects.quantity import parse_amount
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.reasons import Reason

_NAME, _AMOUNT = r'[^\s,;"]*[^\s,;".]', r"\d{1,30}(?:\.\d{1,9})?(?:e\d{1,2}|[KMGTPE]i|[numkMGTPE])?"
_AMOUNTS = ("missing", "requested", "capacity", "assumed")


def _patterns(sentences: dict[str, str]) -> dict[re.Pattern[str], str]:
    """In a sentence, <field> stands for a name or an amount."""

    def group(field: re.Match[str]) -> str:
        return f"(?P<{field[1]}>{_AMOUNT if field[1] in _AMOUNTS else _NAME})"

    return {re.compile(re.sub(r"(?<!\?P)<(\w+)>", group, sentence)): code for sentence, code in sentences.items()}


_OF_FLAVORS = _patterns(
    {
        "resource <resource> unavailable in ClusterQueue": reasons.RESOURCE_UNAVAILABLE,
        r"untolerated taint \{(?P<taint>\S* \S* \S*) [^}]*\} in flavor <flavor>": reasons.UNTOLERATED_TAINT,
        "flavor <flavor> doesn't match node affinity": reasons.NODE_AFFINITY_MISMATCH,
        r"insufficient quota for <resource> in flavor <flavor>, previously considered podsets requests \(<assumed>\) "
        r"\+ current podset request \(<requested>\) > maximum capacity \(<capacity>\)": reasons.EXCEEDS_MAX_QUOTA,
        "insufficient unused quota for <resource> in flavor <flavor>, <missing> more needed": reasons.WAITING_FOR_QUOTA,
        'Flavor "<flavor>" does not support TopologyAwareScheduling': reasons.FLAVOR_WITHOUT_TOPOLOGY,
        'Flavor "<flavor>" supports only TopologyAwareScheduling': reasons.FLAVOR_ONLY_TOPOLOGY,
        'Flavor "<flavor>" does not contain the requested level': reasons.TOPOLOGY_LEVEL_MISSING,
        "^(?P<detail>(?:workload requires Topology|(?:no|more than one) TAS flavor).*)": reasons.TOPOLOGY_FLAVORS,
        # These have commas of their own. Kueue sorts a pod set's sentences, so only those of taints can follow.
        r'(?P<detail>topology "[^"]*" (?:allows to fit only <capacity> out of|doesn.t allow to fit(?: any of)?)'
        r"(?: <requested>)?.*?)(?=, untolerated taint \{|$)": reasons.TOPOLOGY_NO_FIT,
        "(?P<detail>(?:no topology domains|podset slice|additional slice layer) [^,]*)": reasons.TOPOLOGY_NO_FIT,
    }
)
_ALONE = _patterns(
    {
        "Workload has overlapping preemption targets": reasons.OVERLAPPING_TARGETS,
        "Workload no longer fits": reasons.NO_LONGER_FITS,
        "Workload requires preemption, but it's gated": reasons.PREEMPTION_GATED,
        "waiting for all admitted workloads": reasons.WAITING_FOR_PODS_READY,
        "workload namespace doesn't match ClusterQueue selector": reasons.NAMESPACE_MISMATCH,
        "The workload has failed admission checks": reasons.FAILED_CHECKS,
        "ClusterQueue <queue> is inactive": reasons.CLUSTER_QUEUE_INACTIVE,
        "ClusterQueue <queue> is stopped": reasons.CLUSTER_QUEUE_STOPPED,
        "ClusterQueue <queue> (doesn't exist|not found|is terminating or missing)": reasons.CLUSTER_QUEUE_MISSING,
        "LocalQueue <queue> is inactive": reasons.LOCAL_QUEUE_INACTIVE,
        "LocalQueue <queue> is stopped": reasons.LOCAL_QUEUE_STOPPED,
        "LocalQueue <queue> (doesn't exist|is terminating or missing)": reasons.LOCAL_QUEUE_MISSING,
    }
)
_POD_SET = re.compile(r"(?:^|; )(?:couldn't|failed to) assign flavors to pod set (\S+): ")
_PREEMPTING = re.compile(r"\. (?:Pending the preemption of|Preempting) (\d{1,9}) workload")
# Kueue tells these to the ClusterQueue. A list has commas and no spaces.
_OF_INACTIVE_QUEUES = {
    r"is stopped": reasons.QUEUE_ON_HOLD,
    r"missing ResourceFlavor\(s\): (?P<flavor>\S*[^\s,.])": reasons.FLAVOR_NOT_FOUND,
    r"missing AdmissionCheck\(s\): (?P<name>\S*[^\s,.])": reasons.CHECK_NOT_FOUND,
    r"inactive AdmissionCheck\(s\): (?P<name>\S*[^\s,.])": reasons.CHECK_INACTIVE,
    r"Cannot [^,]* AdmissionCheck[^,]*, found: (?P<name>[^\s,]*[^\s,.])": reasons.CHECKS_CONFLICT,
    r'no Topology "(?P<name>[^"]*)" for TAS flavor "(?P<flavor>[^"]*)"': reasons.TOPOLOGY_NOT_FOUND,
}


def read_reasons(message: str, queue: str) -> tuple[Reason, ...]:
    """Why a Workload of this ClusterQueue has no quota. A sentence that has no code is kept whole."""
    for pattern, code in _ALONE.items():
        if said := pattern.match(message):
            return (Reason(code, said.groupdict().get("queue", queue)),)
    preempting = _PREEMPTING.search(message)
    _, *parts = _POD_SET.split(message[: preempting.start()] if preempting else message)
    found = [
        each for name, text in zip(parts[::2], parts[1::2], strict=True) for each in _of_pod_set(name, text, queue)
    ]
    if preempting:
        found.append(Reason(reasons.WAITING_FOR_PREEMPTED, queue, targets=int(preempting[1])))
    return tuple(found) or (Reason(reasons.OTHER, queue, detail=message),)


def read_inactivity(message: str, queue: str) -> tuple[Reason, ...]:
    """The causes in a ClusterQueue's condition Active=False."""
    return tuple(
        Reason(code, queue, flavor=flavor, name=name)
        for pattern, code in _OF_INACTIVE_QUEUES.items()
        for said in re.finditer(pattern, message)
        for flavor in said.groupdict().get("flavor", "").split(",")
        for name in said.groupdict().get("name", "").split(",")
    )


def _of_pod_set(pod_set: str, text: str, queue: str) -> Iterator[Reason]:
    found = {said.start(): (code, said) for pattern, code in _OF_FLAVORS.items() for said in pattern.finditer(text)}
    for start in sorted(found):
        code, said = found[start]
        fields = {name: value for name, value in said.groupdict().items() if value}
        resource = fields.get("resource", "")
        missing, requested, capacity, assumed = (parse_amount(resource, fields.get(name, "0")) for name in _AMOUNTS)
        yield Reason(
            code,
            queue,
            flavor=fields.get("flavor", ""),
            resource=resource,
            missing=missing,
            requested=requested,
            capacity=capacity,
            assumed=assumed,
            taint=Taint(*fields["taint"].split(" ")) if "taint" in fields else None,
            pod_set=pod_set,
            detail=fields.get("detail", ""),
        )
