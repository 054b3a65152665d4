"""What Kueue's webhooks make of submitted work: the queue that it joins, and what it is admitted as."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from towtank.clusters.kube.objects.job import BATCH_JOB
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.topology import annotations as topology
from towtank.importing.controllers import framework_of
from towtank.importing.manifest import Notes
from towtank.importing.shapes import PodSet, PodShape, Submission
from towtank.importing.system import Fleet
from towtank.systems.kueue.importing.setup import Setup

LOCAL_QUEUE_NAME = keys.PREFIX + "local-queue-name"
_FOR_PROVISIONING = f"provreq.{keys.PREFIX}"
_FAST_ADMISSION = keys.PREFIX + "pod-group-fast-admission"
_OWN_CONTROLLERS = (
    *(keys.PREFIX + "multikueue", "kubernetes.io/job-controller", "jobset.sigs.k8s.io/jobset-controller"),
    *("kubeflow.org/training-operator", "kubeflow.org/mpi-operator", "trainer.kubeflow.org/trainjob-controller"),
    *("ray.io/kuberay-operator", "workload.codeflare.dev/appwrapper-controller"),
)
_TOPOLOGY = (
    *(topology.REQUIRED, topology.PREFERRED, topology.UNCONSTRAINED, topology.GROUP),
    *(topology.SLICE_LEVEL, topology.SLICE_SIZE, topology.SLICE_LAYERS),
)
_JOB_LABELS = (keys.PRIORITY_CLASS, keys.MAX_EXEC_TIME)
_PARTIAL_ADMISSION = (keys.MIN_PARALLELISM, keys.COMPLETIONS_EQUAL_PARALLELISM)
_MODELLED = (
    *(keys.QUEUE_NAME, keys.ADMISSION_GATED_BY, keys.POD_GROUP_NAME, keys.POD_GROUP_SIZE, _FAST_ADMISSION),
    *_JOB_LABELS,
    *_PARTIAL_ADMISSION,
    *_TOPOLOGY,
)
# Kueue sets these for its own bookkeeping, or reads them only behind a feature gate, which is judged by itself.
_HARMLESS = """cluster-queue-name component-workload-index is-group-workload job-owner-gvk job-owner-name job-uid
    local-queue-name managed multikueue-origin multikueue-origin-uid multikueue-worker-workload-pod pod-group-pod-index
    pod-group-pod-index-label pod-group-serving pod-index-offset pod-suspending-parent podset podset-replica-sizes
    priority-boost raycluster-generation raycluster-podset-replica-sizes retriable-in-group role-hash
    safe-to-forcefully-delete stopping tas workload""".split()  # noqa: SIM905
# By the label or annotation that shows it, a feature that is not modelled. An unknown one is named by its key.
_UNMODELLED = {
    **dict.fromkeys(("elastic-job", "workload-slice-name", "workload-slice-replacement-for"), "elastic-jobs"),
    **dict.fromkeys(("concurrent-admission-parent", "workload-allowed-resource-flavors"), "concurrent-admission"),
    "prebuilt-workload-name": "prebuilt-workload",
}
# By the field of a pod, likewise.
_UNMODELLED_IN_PODS = {
    "resourceClaims": "dynamic-resources",
    "claims": "dynamic-resources",
    "resources": "pod-level-resources",
}


def is_kept_on_pods(annotation: str) -> bool:
    return annotation in _TOPOLOGY or _is_kept_on_jobs(annotation)


def _is_kept_on_jobs(annotation: str) -> bool:
    return annotation == keys.ADMISSION_GATED_BY or annotation.startswith(_FOR_PROVISIONING)


def kept_annotations(marks: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in marks.items() if _is_kept_on_jobs(key)}


def queue_of(entry: Submission) -> str:
    return entry.queue or entry.shape.labels.get(keys.QUEUE_NAME, "")


def group_of(shape: PodShape) -> str:
    return shape.labels.get(keys.POD_GROUP_NAME) or shape.marks.get(keys.POD_GROUP_NAME, "")


def in_groups(entries: Iterable[Submission], notes: Notes) -> list[Submission]:
    """The entries, with each group of bare pods in the place of its first."""
    groups: dict[object, list[Submission]] = {}
    for entry in entries:
        is_pod = entry.origin is not None and entry.origin.kind == "Pod"
        if not is_pod and (name := group_of(entry.shape)) and keys.QUEUE_NAME in entry.shape.labels:
            notes.refusals.add("pod-group-in-template", f"the pod group {name} in a pod template", entry.subject)
        name = group_of(entry.shape) if is_pod else ""
        groups.setdefault((entry.shape.namespace, name) if name else entry, []).append(entry)
    return [_pod_group(key[1], each, notes) if isinstance(key, tuple) else each[0] for key, each in groups.items()]


def _pod_group(name: str, members: list[Submission], notes: Notes) -> Submission:
    marks = members[0].shape.marks
    written = marks.get(keys.POD_GROUP_SIZE, "")
    total = int(written[:9]) if written.isdecimal() and int(written[:9]) else len(members)
    if marks.get(_FAST_ADMISSION) == "true":
        sets = [PodSet("main", total, members[0].shape)]
    else:
        if len(members) < total:
            what = f"a group that Kueue would not admit, as the files have {len(members)} of its {total} pods"
            notes.refusals.add("incomplete-pod-group", what, f"pod group {name}")
        # Kueue deletes the pods that are too many.
        sets = roles_of([member.shape for member in members[:total]])
    entry = replace(members[0], name=name, subject=f"pod group {name}", kind="PodGroup", gang=sets[0].count)
    if sets[1:]:
        entry.kind, entry.gang, entry.pod_sets, entry.framework = "Job", None, sets, "pod"
    return entry


def roles_of(shapes: Sequence[PodShape]) -> list[PodSet]:
    """Pods that ask for the same are one pod set. The group ends only if all of them do."""
    alike: dict[str, list[PodShape]] = {}
    for shape in shapes:
        alike.setdefault(json.dumps([shape.spec, shape.annotations], sort_keys=True), []).append(shape)
    ends = all(shape.finishes for shape in shapes)
    return [
        PodSet(f"role{index}" if len(alike) > 1 else "main", len(each), replace(each[0], finishes=ends))
        for index, each in enumerate(alike.values())
    ]


def join(entry: Submission, fleet: Fleet, setups: Mapping[str, Setup]) -> None:
    """Put an entry that was made from a manifest or a trace into its queue, if it has one."""
    setup, origin = setups[entry.cluster or fleet.only_cluster or fleet.request.source_name], entry.origin
    # Kueue knows no other owner of pods, so each of those pods speaks for itself.
    framework = framework_of(origin.kind) if origin and origin.kind != "Pod" else ""
    marks, namespace = entry.shape.marks | entry.shape.labels, entry.shape.namespace
    if origin and framework:
        marks = {key: origin.meta.annotation(key) for key in origin.meta.annotations} | origin.meta.labels
    misplaced = _misplaced(marks, origin.meta.labels if origin and framework else entry.shape.labels)
    for key, place in misplaced.items():
        fleet.notes.warn(f"Kueue reads {key} only as {place}, so it has no effect here", entry.subject)
        del marks[key]
    kind = framework or (BATCH_JOB if entry.kind == "Job" else "pod")
    queue = entry.queue or marks.get(keys.QUEUE_NAME, "")
    installed = [each for each in setups.values() if each.is_installed]
    for each in installed if queue else ():
        each.expect(kind, is_certain=False)
    queue = queue or setup.default_queue(kind, namespace)
    is_managed = setup.manages(kind, namespace) and bool(queue or setup.configuration.manage_jobs_without_queue_name)
    if queue and setup.is_installed and not is_managed:
        problem = "Kueue's Configuration leaves out this kind of job or its namespace, so its queue does not count"
        fleet.notes.warn(problem, entry.subject)
        queue = "" if kind in ("deployment", "statefulset") else queue
    elif queue or is_managed:
        entry.suspend = False
    elif entry.suspend and setup.is_installed:
        what = "a suspended job that names no queue, and that nothing would resume"
        fleet.notes.refusals.add("suspended-job", what, entry.subject)
    if not installed and entry.framework not in Configuration().frameworks:
        # A system that supplies queues supplies a Kueue as it is shipped, which must then manage this job too.
        entry.framework = ""
    if kind == "deployment" and queue:
        passed_on = {key: marks[key] for key in (keys.PRIORITY_CLASS,) if key in marks}
        entry.queue, entry.shape = queue, replace(entry.shape, labels=entry.shape.labels | passed_on)
    elif (framework or entry.is_whole) and kind != "deployment" and (queue or is_managed):
        entry.queue = queue
        _make_job(entry, kind, marks, fleet)
    entry.is_queued = bool(queue_of(entry) or is_managed or setup.default_queue("pod", namespace))
    if entry.is_queued:
        refuse_unmodelled(entry, marks, fleet.notes)
    if entry.is_queued and installed:
        _refuse_what_would_not_start(entry, fleet)
        # Kueue counts a JobSet as ready only when its last role has started, and the model starts all at once.
        late = fleet.request.default_run_time * max((each.stretch - 1 for each in entry.pod_sets), default=0)
        if late and any(late >= each.patience for each in installed):
            what = "a role with dependsOn, which would start too late for waitForPodsReady"
            fleet.notes.refusals.add("depends-on", what, entry.subject)
    if not installed:
        entry.job_labels = {key: text for key, text in entry.job_labels.items() if key != keys.PRIORITY_CLASS}
        entry.reshape(lambda shape: without_labels(shape, keys.PRIORITY_CLASS))


def _misplaced(marks: Mapping[str, str], labels: Mapping[str, str]) -> dict[str, str]:
    """The keys that were written as a label in place of an annotation, or the reverse, with their right places."""
    as_annotations = (key for key in (keys.QUEUE_NAME, *_JOB_LABELS) if key in marks and key not in labels)
    as_labels = (key for key in labels if key in _PARTIAL_ADMISSION or _is_kept_on_jobs(key))
    return dict.fromkeys(as_annotations, "a label") | dict.fromkeys(as_labels, "an annotation")


def _make_job(entry: Submission, framework: str, marks: Mapping[str, str], fleet: Fleet) -> None:
    entry.reshape(lambda shape: without_labels(shape, keys.QUEUE_NAME))
    if entry.kind == "PodGroup":
        return
    if not entry.is_whole:
        # Kueue admits as many pods as run at once, and a StatefulSet as a whole.
        entry.gang, entry.completions = entry.parallelism or entry.count, entry.parallelism and entry.count
        entry.kind, entry.framework, entry.count, entry.parallelism = "Job", framework, None, None
    entry.job_labels = {key: marks[key] for key in _JOB_LABELS if key in marks}
    entry.job_annotations = kept_annotations(marks)
    if framework == BATCH_JOB:
        entry.job_annotations |= {key: marks[key] for key in _PARTIAL_ADMISSION if key in marks}
    if entry.origin is None and fleet.entry_point(entry).objects.get(
        ("WorkloadPriorityClass", "default", entry.priority_class)
    ):
        # A trace does not say which of the two kinds of class it names.
        entry.job_labels[keys.PRIORITY_CLASS] = entry.priority_class
    elif entry.priority_class and keys.PRIORITY_CLASS not in marks:
        classes = (each.classes.get(entry.priority_class) for each in fleet.clusters.values())
        if found := next(filter(None, classes), None):
            entry.workload_priority = found.value
        else:
            what = f"a job that is never admitted, as no file has the PriorityClass {entry.priority_class[:80]}"
            fleet.notes.refusals.add("missing-priority-class", what, entry.subject)
    if entry.origin and entry.origin.meta.uid and entry.origin.created and not (entry.at or entry.after):
        fleet.now = max(fleet.now, entry.origin.created)
        entry.queued_since = entry.origin.created


def _refuse_what_would_not_start(entry: Submission, fleet: Fleet) -> None:
    refusals, classes = fleet.notes.refusals, [each.classes for each in fleet.clusters.values()]
    for name in (shape.spec.get("priorityClassName") for shape in entry.shapes if "priority" not in shape.spec):
        if name and not name.startswith("system-") and not any(name in each for each in classes):
            refusals.add("missing-priority-class", f"pods whose PriorityClass {name[:80]} no file has", entry.subject)
    if entry.managed_by not in ("", *_OWN_CONTROLLERS):
        refusals.add("managed-by", f"a job that only {entry.managed_by[:80]} would run", entry.subject)
    if entry.shuts_down is None:
        fleet.notes.warn("a RayJob is taken to set shutdownAfterJobFinishes, as Kueue demands", entry.subject)
    elif not entry.shuts_down:
        refusals.add("lasting-ray-cluster", "a RayJob that keeps its cluster, which Kueue refuses", entry.subject)


def without_labels(shape: PodShape, *names: str) -> PodShape:
    if shape.labels.keys().isdisjoint(names):
        return shape
    return replace(shape, labels={key: text for key, text in shape.labels.items() if key not in names})


def refuse_unmodelled(entry: Submission, marks: Mapping[str, str], notes: Notes) -> None:
    """Outside a queue, most of this would bear on one pod alone, and gets only a warning."""
    of_pods = (each for shape in entry.shapes for each in (*shape.marks.items(), *shape.labels.items()))
    for key, text in (*marks.items(), *of_pods):
        name = key.removeprefix(keys.PREFIX)
        if name != key and key not in _MODELLED and name not in _HARMLESS and text != "false":
            what = key if name in _UNMODELLED else f"the unknown label or annotation {key}"
            notes.refusals.add(_UNMODELLED.get(name, name), what, entry.subject)
    for gap in entry.gaps:
        notes.refusals.add(gap.feature, gap.field, entry.subject)
    entry.gaps = ()

    def refused(shape: PodShape) -> PodShape:
        for field in filter(_UNMODELLED_IN_PODS.__contains__, shape.unmodelled):
            notes.refusals.add(_UNMODELLED_IN_PODS[field], f"a pod's {field}", entry.subject)
        return replace(shape, unmodelled=tuple(name for name in shape.unmodelled if name not in _UNMODELLED_IN_PODS))

    if any(shape.unmodelled for shape in entry.shapes):
        entry.reshape(refused)
