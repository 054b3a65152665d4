"""The marks that Kueue's integrations for Deployments and StatefulSets put on their pods.

The model has no objects for these two kinds, so their pods are submitted with the marks already on them.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from towtank.clusters.kube.objects import Object
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.scenario.systems import Submission


def mark_parent(submission: Submission, objects: Sequence[Object], queues: list[str]) -> None:
    """Call it for work that is submitted to a cluster with Kueue and these objects. `queues` are its namespace's."""
    entry, template, framework = submission.entry, submission.template, submission.entry.kind.lower()
    if framework not in ("deployment", "statefulset"):
        return
    configuration = Configuration.among(objects)
    gets_queue = submission.queue or keys.DEFAULT_QUEUE in queues or configuration.manage_jobs_without_queue_name
    if framework not in configuration.frameworks or not gets_queue:
        return
    submission.annotate({keys.SUSPENDING_PARENT: framework})
    # Only a set with a fixed number of like replicas is what Kubernetes calls a StatefulSet.
    if framework == "statefulset" and not (entry.arrivals or entry.mix or keys.POD_GROUP_NAME in template.labels):
        submission.template = replace(submission.template, labels={**template.labels, keys.POD_GROUP_NAME: entry.name})
        submission.annotate(
            {
                keys.POD_GROUP_SIZE: str(entry.count or 1),
                keys.POD_GROUP_FAST_ADMISSION: "true",
                keys.POD_GROUP_SERVING: "true",
                keys.ROLE_HASH: "main",
            }
        )
