"""Completes the records of old event logs. Above all it gives them codes, where they have only sentences.

Nothing else in the analysis reads those sentences. They are fixed here as the releases wrote them, so a new reason or
a new wording needs no change to this file.
"""

import re

from msgspec.structs import replace

from towtank.analysis.system import Migrations
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Taint
from towtank.clusters.kube.objects.quantity import parse_amount
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.objects.workload import PodSetAssignment
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.multikueue.log import CONNECT_FAILED, REMOVED, WATCH_ENDED

_SENTENCES = {
    reasons.RESOURCE_UNAVAILABLE: r"resource (?P<resource>\S+) unavailable in ClusterQueue",
    reasons.UNTOLERATED_TAINT: r"untolerated taint \{(?P<taint>\S* \S* \S*) <nil>\} "
    r"in flavor (?P<flavor>[^\s,]*[^\s,.])",
    reasons.NODE_AFFINITY_MISMATCH: r"flavor (?P<flavor>\S+) doesn't match node affinity",
    reasons.EXCEEDS_MAX_QUOTA: r"insufficient quota for (?P<resource>\S+) in flavor (?P<flavor>\S+), previously "
    r"considered podsets requests \(0\) \+ current podset request \((?P<requested>AMOUNT)\) > "
    r"maximum capacity \((?P<capacity>AMOUNT)\)",
    reasons.WAITING_FOR_QUOTA: r"insufficient unused quota for (?P<resource>\S+) in flavor (?P<flavor>\S+), "
    r"(?P<missing>AMOUNT) more needed",
    reasons.WAITING_FOR_PREEMPTED: r"Pending the preemption of (?P<targets>[0-9]{1,9}) workload",
    reasons.OVERLAPPING_TARGETS: r"^Workload has overlapping preemption targets",
    reasons.NO_LONGER_FITS: r"^Workload no longer fits",
    reasons.WAITING_FOR_PODS_READY: r"^waiting for all admitted workloads",
    reasons.CLUSTER_QUEUE_INACTIVE: r"^ClusterQueue (?P<queue>.*) is inactive",
    reasons.CLUSTER_QUEUE_MISSING: r"^ClusterQueue (?P<queue>.*) doesn't exist",
    reasons.LOCAL_QUEUE_MISSING: r"^LocalQueue (?P<queue>.*) doesn't exist",
}
_DISCONNECTIONS = {"a watch ended": WATCH_ENDED, "removed from the configuration": REMOVED}


def add_workload_reasons(record: log.WorkloadWritten) -> log.WorkloadWritten:
    """The reasons lack their `queue` where the sentence does not name it."""
    if record.reasons or not record.message:
        return record
    found = {
        match.start(): _reason(code, match.groupdict())
        for code, sentence in _SENTENCES.items()
        for match in re.finditer(sentence.replace("AMOUNT", "[0-9]{1,40}(?:m|[KMGTPE]i)?"), record.message)
    }
    # The only other messages were those of evictions.
    return replace(record, reasons=tuple(found[start] for start in sorted(found)) or (Reason(reasons.EVICTED),))


def add_workload_usage(record: log.WorkloadWritten) -> log.WorkloadWritten:
    """A Workload had one pod set, and so each resource had one flavour."""
    if record.assignments or not record.cluster_queue:
        return record
    amounts = {name: record.requests.get(name, 0) for name in record.flavors}
    usage: dict[str, dict[str, int]] = {}
    for name, flavor in record.flavors.items():
        usage.setdefault(flavor, {})[name] = amounts[name]
    only = PodSetAssignment("main", record.requests.get("pods", 0), record.flavors, amounts)
    return replace(record, assignments=(only,), usage=usage)


def add_connection_reason(record: log.WorkerConnection) -> log.WorkerConnection:
    if record.reason or record.state != "disconnected":
        return record
    return replace(record, reason=_DISCONNECTIONS.get(record.message, CONNECT_FAILED))


def _reason(code: str, fields: dict[str, str]) -> Reason:
    resource = fields.get("resource", "")
    return Reason(
        code,
        queue=fields.get("queue", ""),
        flavor=fields.get("flavor", ""),
        resource=resource,
        missing=parse_amount(resource, fields.get("missing", "0")),
        requested=parse_amount(resource, fields.get("requested", "0")),
        capacity=parse_amount(resource, fields.get("capacity", "0")),
        taint=Taint(*fields["taint"].split(" ")) if "taint" in fields else None,
        targets=int(fields.get("targets", "0")),
    )


MIGRATIONS: Migrations = {
    log.WorkloadWritten: lambda record: add_workload_usage(add_workload_reasons(record)),
    log.WorkerConnection: add_connection_reason,
}
