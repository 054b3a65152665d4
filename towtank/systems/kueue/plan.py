"""Kueue's part of a plan. Under any system it runs in the clusters that have queues, and work joins those by label."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from msgspec.structs import replace

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.controllers.restoring import Restoration
from towtank.clusters.kube.controllers.workload import Arrival
from towtank.clusters.kube.objects import Labels, Namespace, Object, PriorityClass
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.checks import AdmissionCheck
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, LocalQueue, WorkloadPriorityClass
from towtank.clusters.systems.kueue.resuming import NeverAdmittedError, resume
from towtank.clusters.systems.kueue.webhooks import Webhooks, cluster_queue_in
from towtank.errors import suggest
from towtank.manifests.core import namespace_object
from towtank.manifests.fields import FieldError
from towtank.scenario.cluster import Cluster
from towtank.scenario.events import Event
from towtank.scenario.systems import FleetSystems, Submission, SystemPlan, with_system
from towtank.scenario.workload import Pods
from towtank.systems.kueue.job_keys import check_job_keys
from towtank.systems.kueue.parents import mark_parent

KUEUE_SETTINGS = "wait-for-pods-ready block-admission kueue-qps kueue-burst workload-workers"
# Where each of a Job's pods joins a queue by itself, it takes these labels and annotations of the Job with it.
_ALSO_FOR_PODS = (keys.PRIORITY_CLASS, keys.MAX_EXEC_TIME, keys.ADMISSION_GATED_BY)


class KueuePlan(SystemPlan):
    title = "Kueue"
    places_work = False
    target_settings = KUEUE_SETTINGS
    # A manager's queues in shorthand have this check.
    implied_check: ClassVar[AdmissionCheck | None] = None

    def __init__(self, fleet: FleetSystems) -> None:
        super().__init__(fleet)
        # The clusters that run Kueue for their own sake, with or without a queue.
        self.with_kueue = {
            name
            for name, entry in fleet.entries.items()
            if entry.has_kueue or any(isinstance(thing, ClusterQueue) for thing in fleet.later.get(name, ()))
        }
        self._queues: dict[tuple[str, str | None], list[str]] = {}
        self._configurations: dict[str, Configuration] = {}

    @classmethod
    def settings_read_anyway(cls, cluster: Cluster, events: Sequence[Event], direct: Sequence[Pods]) -> str:
        gets_queues = any(event.contents and event.contents.has_kueue for event in events)
        if not (cluster.has_kueue or gets_queues or any(map(_names_queue, direct))):
            return ""
        return KUEUE_SETTINGS + (" autoscaler-scan" if cluster.holds("ProvisioningRequestConfig") else "")

    def queues(self, cluster: str, namespace: str | None = None) -> list[str]:
        """The names that jobs in a namespace, or in any, may give as their queue."""
        if (cluster, namespace) not in self._queues:
            self._queues[cluster, namespace] = _queue_names(self.fleet.objects[cluster], namespace)
        return self._queues[cluster, namespace]

    def check(self, entry: Pods, cluster: str) -> None:
        check_job_keys(entry)

    def check_restored(self, cluster: str, restoration: Restoration) -> None:
        if (running := restoration.running) is None:
            return
        is_manager = self.is_chosen and self.fleet.clusters[cluster].is_source
        if is_manager and not running.worker:
            raise FieldError(["cluster"], f"{cluster} is a manager; remove this, and give `running` a `worker`")
        if cluster not in self.with_kueue and (is_manager or not self.is_chosen):
            if running.manager.cluster_queue if is_manager else running.cluster_queue:
                raise FieldError(["running"], f"names a ClusterQueue, but {cluster} has no queues")
            return
        store, configuration = self.fleet.first_store(cluster), self._configuration(cluster)
        restoration.job = Webhooks(configuration, None).default_job(store, restoration.job)
        try:
            resume(store, configuration, restoration, self.implied_check if is_manager else None)
        except NeverAdmittedError as problem:
            raise FieldError(["running", "manager"] if is_manager else ["running"], str(problem)) from None

    def check_late(self, submission: Submission) -> None:
        # Without a manager, a pod's label may be meant for a queue in whichever target gets the pod.
        queue = submission.queue if self.is_chosen else submission.entry.queue
        cluster, known = submission.cluster, self.queues(submission.cluster)
        # Kueue cannot be started now, and a replay would have it from the start.
        lacks_kueue = submission.is_direct and cluster not in self.with_kueue
        if queue and queue not in known and (lacks_kueue or (known and self._is_queued(submission))):
            raise FieldError(["queue"], f"{cluster} was started without the queue {queue!r}; {suggest(queue, known)}")

    def complete(self, submission: Submission) -> None:
        entry, template = submission.entry, submission.template
        if entry.queue and template.labels.get(keys.QUEUE_NAME, entry.queue) != entry.queue:
            raise FieldError(["queue"], f"differs from the label {keys.QUEUE_NAME}; keep one of the two")
        if keys.WORKLOAD_PRIORITY in template.annotations:
            raise FieldError(["annotations", keys.WORKLOAD_PRIORITY], "is the model's own; use `workloadPriority`")
        if submission.queue and not self._is_queued(submission):
            self.fleet.note(f"{self.fleet.chosen.title} has no queues, so no quota holds back {{}}", entry.name)
            submission.queue = ""
        if submission.is_direct and _names_queue(entry):
            self.with_kueue.add(submission.cluster)
        if submission.queue:
            self.note_if_missing(submission)
        self._write_keys(submission)
        if self._is_queued(submission) and (self.is_chosen or submission.cluster in self.with_kueue):
            queues = self.queues(submission.cluster, template.namespace)
            mark_parent(submission, [self._configuration(submission.cluster)], queues)
            if submission.queue:
                self._note_if_unmanaged(submission)

    def queue_by_default(self, cluster: str, arrival: Arrival) -> str:
        if cluster not in self.with_kueue or keys.DEFAULT_QUEUE not in self.queues(cluster, arrival.template.namespace):
            return ""
        store, webhooks = self.fleet.first_store(cluster), Webhooks(self._configuration(cluster), None)
        if arrival.gang and not arrival.gang.group_label:
            labels = webhooks.default_job(store, arrival.gang.job(arrival.name, arrival.template)).labels
        else:
            labels = webhooks.default_pod(store, arrival.template.named(arrival.name)).labels
        is_real = cluster_queue_in(store, arrival.template.namespace, keys.DEFAULT_QUEUE) is not None
        return labels.get(keys.QUEUE_NAME, "") if is_real else ""

    def note_if_missing(self, submission: Submission) -> None:
        cluster = submission.cluster
        if cluster not in self.with_kueue:
            if submission.entry.queue:
                self.fleet.note(f"{cluster} has no queues, so it admits {{}} at once", submission.entry.name)
        elif submission.queue not in self.queues(cluster, submission.template.namespace):
            self.note_missing(submission, f"{cluster} has no")

    def _note_if_unmanaged(self, submission: Submission) -> None:
        gang, cluster, template = submission.gang, submission.cluster, submission.template
        if submission.pods_queue:
            return
        is_job, configuration = gang is not None and not gang.group_label, self._configuration(cluster)
        framework = gang.framework if gang and is_job else template.annotations.get(keys.SUSPENDING_PARENT, "pod")
        namespace = self.fleet.first_store(cluster).get(Namespace, "", template.namespace)
        whose = f"the Configuration of Kueue in {cluster}"
        if framework not in configuration.frameworks:
            self.fleet.note(f"{whose} lacks the framework {framework}, so it ignores {{}}", submission.entry.name)
        elif not configuration.managed_namespaces.matches((namespace or namespace_object(template.namespace)).labels):
            self.fleet.note(
                f"{whose} leaves out the namespace {template.namespace}, so it never admits {{}}", submission.entry.name
            )

    def _configuration(self, cluster: str) -> Configuration:
        if cluster not in self._configurations:
            self._configurations[cluster] = Configuration.among(self.fleet.clusters[cluster].objects)
        return self._configurations[cluster]

    def note_missing(self, submission: Submission, who: str) -> None:
        queue = f"queue {submission.queue!r} for the namespace {submission.template.namespace}"
        self.fleet.note(f"{who} {queue}, so this cannot start: {{}}", submission.entry.name)

    def install(self, cluster: ClusterSpec) -> ClusterSpec:
        return with_system(cluster, "kueue") if cluster.name in self.with_kueue else cluster

    def classes_of(self, clusters: Iterable[str]) -> list[Object]:
        """The classes that give a job its priority in these clusters. A default counts only if all have it."""
        held = [self.fleet.clusters[name].objects for name in clusters]
        defaults = [
            [each for each in things if isinstance(each, PriorityClass) and each.global_default] for things in held
        ]
        classes = {each.name: each for things in held for each in things if isinstance(each, WorkloadPriorityClass)}
        return [*classes.values(), *(defaults[0] if defaults and all(each == defaults[0] for each in defaults) else ())]

    def _is_queued(self, submission: Submission) -> bool:
        return submission.is_direct or self.fleet.chosen.keeps_queues

    def _write_keys(self, submission: Submission) -> None:
        entry, gang, pods_queue = submission.entry, submission.gang, submission.queue
        annotations = {} if entry.workload_priority is None else {keys.WORKLOAD_PRIORITY: str(entry.workload_priority)}
        labels = submission.template.labels
        if gang and entry.makes_jobs:
            pods_queue, is_named = submission.pods_queue, bool(entry.queue_of(submission.template))
            submission.gang = replace(
                gang,
                labels=_in_queue(gang.labels, submission.queue),
                annotations={**gang.annotations, **annotations},
                # Its user suspended it for Kueue's sake, and would not for a system in which the Job joins no queue.
                suspend=gang.suspend and not (is_named and (pods_queue or not submission.queue)),
            )
            if pods_queue:
                labels = {**labels, **{key: gang.labels[key] for key in _ALSO_FOR_PODS if key in gang.labels}}
                annotations |= {key: text for key, text in gang.annotations.items() if key in _ALSO_FOR_PODS}
        elif gang:
            annotations[keys.POD_GROUP_SIZE] = str(gang.size)
            if self._is_queued(submission):
                submission.gang = replace(gang, group_label=keys.POD_GROUP_NAME)
        submission.template = replace(submission.template, labels=_in_queue(labels, pods_queue))
        submission.annotate(annotations)


def _names_queue(entry: Pods) -> bool:
    return bool(entry.queue) or keys.QUEUE_NAME in entry.job_labels


def _in_queue(labels: Labels, queue: str) -> Labels:
    others = {key: value for key, value in labels.items() if key != keys.QUEUE_NAME}
    return others | {keys.QUEUE_NAME: queue} if queue else others


def _queue_names(objects: Iterable[Object], namespace: str | None) -> list[str]:
    return [
        thing.name
        for thing in objects
        if (isinstance(thing, ClusterQueue) and not thing.needs_local_queue)
        or (isinstance(thing, LocalQueue) and namespace in (None, thing.namespace))
    ]


PART = KueuePlan
