"""How the model's Job becomes a real one, and how a real Job and its pods are read."""

import re
from collections.abc import Iterator
from datetime import datetime

from towtank.actors.real.control_plane import Manifest
from towtank.clusters.kube.controllers.workload import Arrival
from towtank.clusters.kube.objects import Job, JobStatus, Labels
from towtank.clusters.kube.objects.job import BATCH_JOB, COMPLETION_INDEX, JobPodSet

# A real Job's pods have random names. This annotation of its template gives the submitted ones, with * for the index.
POD_NAMES = "towtank/pod-names"
# The model's Job never fails for the pods that it loses.
_NO_LIMIT = 2**31 - 1
_HOSTNAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def prepare_job(job: Job, manifest: Manifest) -> None:
    """The Job is Indexed, so that a replacement says which pod it replaces."""
    spec = manifest["spec"]
    spec |= {"completionMode": "Indexed", "backoffLimit": _NO_LIMIT}
    annotations = spec["template"].setdefault("metadata", {}).setdefault("annotations", {})
    annotations[POD_NAMES] = job.name if spec["completions"] == 1 else f"{job.name}-*"


def submitted_pod(annotations: Labels) -> str:
    """For a pod of a Job, the name under which it was submitted. For any other it is empty."""
    return annotations.get(POD_NAMES, "").replace("*", annotations.get(COMPLETION_INDEX, ""))


def pods_of(arrival: Arrival) -> list[str]:
    """The submitted names of the pods that a Job controller will make for it."""
    gang = arrival.gang
    return [] if gang is None or gang.group_label else gang.pod_names(arrival.name)


def unplayable(arrival: Arrival) -> Iterator[str]:
    """What no real batch Job or group of pods can carry."""
    if (gang := arrival.gang) is None:
        return
    if gang.age is not None:
        yield f"has `{'running' if gang.running else 'age'}`, and nothing can be made in the past of a real cluster"
    if len(gang.pod_sets) > 1 or any(each.min_count is not None for each in gang.pod_sets):
        yield "has several `podSets`, or a `minCount`, and a real batch Job has neither"
    if gang.framework != BATCH_JOB and not gang.group_label:
        yield f"is of the framework {gang.framework}, and towtank starts only the real controller of {BATCH_JOB}"
    if gang.replacements_are_new:
        yield "is a Job whose pods are placed one by one, and towtank follows a real Job only as a whole"
    if (pods := pods_of(arrival)) and not _HOSTNAME.fullmatch(f"{arrival.name}-{len(pods) - 1}"):
        yield "has a name that cannot be its pods' hostname; shorten it, and leave out dots"


def read_job(manifest: Manifest, zero: float) -> Job:
    """It lacks its template, which neither the log nor a stand-in reads."""
    metadata, spec, status = manifest["metadata"], manifest["spec"], manifest.get("status", {})
    since = {
        each["type"]: each["lastTransitionTime"] for each in status.get("conditions", ()) if each["status"] == "True"
    }
    return Job(
        name=metadata["name"],
        namespace=metadata["namespace"],
        labels=metadata.get("labels", {}),
        finalizers=tuple(metadata.get("finalizers", ())),
        pod_sets=(JobPodSet(count=spec["parallelism"], completions=spec.get("completions")),),
        suspend=spec.get("suspend", False),
        managed_by=spec.get("managedBy", ""),
        status=JobStatus(
            active=status.get("active", 0),
            ready=status.get("ready", 0),
            succeeded=tuple(_indexes(status.get("completedIndexes", ""))),
            started=model_time(status.get("startTime"), zero),
            completed=model_time(since.get("Complete"), zero),
            suspended="Suspended" in since,
            failed=model_time(since.get("Failed"), zero),
        ),
    )


def model_time(stamp: str | None, zero: float) -> float | None:
    """`zero` is `time.time()` at time zero. The API cuts a time to whole seconds, which could put it before that."""
    return max(0.0, datetime.fromisoformat(stamp).timestamp() - zero) if stamp else None


def _indexes(ranges: str) -> Iterator[int]:
    """As in "0-3,5"."""
    for first, _, last in (each.partition("-") for each in ranges.split(",") if each):
        yield from range(int(first), int(last or first) + 1)
