"""Makes the pods that a client creates, by themselves or through a Job, part of the run, and keeps all writes.

Results know a pod by its name alone, whereas a client may use a name again: after a deletion, in another namespace or
in another cluster. So the model and the results call the second `web` by the name `web.2`. Its client still sees `web`.
"""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from towtank.actors.actor import ActorContext
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube import log
from towtank.clusters.kube.api.messages import Verb
from towtank.clusters.kube.controllers.gangs import submission_records
from towtank.clusters.kube.objects import Job, JobStatus, Object, Pod, PodTemplate
from towtank.clusters.kube.objects.job import pod_names
from towtank.kubeapi.status import StatusError
from towtank.manifests.converter import IGNORED, systems
from towtank.scenario.workload import queue_of

GROUP = "kubectl"
# These annotations hold parts of a manifest that the model ignores, and those may be secret.
UNLOGGED = (IGNORED, "kubectl.kubernetes.io/last-applied-configuration")
# Shorter than in Kubernetes, to leave room for the suffix of a chaperon.
_LONGEST_NAME = 220


class Names:
    """The names of a run's pods. The first actor keeps them for all."""

    def __init__(self, fleet: FleetSpec) -> None:
        self._taken = {arrival.name for group in fleet.workload for arrival in group.arrivals}
        self._taken |= {pod for group in fleet.workload for each in group.arrivals for pod in each.pod_names()}
        self._taken |= {group.name for group in fleet.workload}
        # A controller numbers the pods that replace a lost one in the same way.
        self._replaced = {each.name for group in fleet.workload if group.replaces for each in group.arrivals}

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def take(self, wanted: str, size: int) -> str:
        """Take a free name for a pod, or for a Job of `size` pods."""

        def is_free(name: str) -> bool:
            return self._taken.isdisjoint([name, *pod_names(name, size)])

        original, _, ordinal = wanted.rpartition(".")
        name = wanted
        if not is_free(name) or len(name) > _LONGEST_NAME or (ordinal.isdigit() and original in self._replaced):
            stem = wanted[:_LONGEST_NAME].rstrip("-.") + f".{GROUP}" * (wanted in self._replaced)
            name = next(each for ordinal in count(2) if is_free(each := f"{stem}.{ordinal}"))
        self._taken.update([name, *pod_names(name, size)])
        return name


def submitted_template(thing: Pod | Job, *, in_source: bool) -> PodTemplate:
    pod = thing.template if isinstance(thing, Job) else thing
    # Outside a source, nothing acts on the request that a system place the pod.
    left_out = UNLOGGED if in_source else (*UNLOGGED, *(system.election for system in systems()))
    annotations = {key: value for key, value in pod.annotations.items() if key not in left_out}
    return PodTemplate(pod.namespace, pod.spec, pod.labels, annotations, pod.node)


def log_submission(context: ActorContext, cluster: str, thing: Pod | Job) -> None:
    template, now = submitted_template(thing, in_source=context.fleet.by_name[cluster].is_source), context.clock.now
    queue = queue_of(thing.labels)
    if isinstance(thing, Pod):
        context.log(log.Submitted(now, cluster, thing.name, template, GROUP, queue=queue))
        return
    for record in submission_records(
        now, cluster, replace(thing, status=JobStatus()).with_template(template), GROUP, queue
    ):
        context.log(record)


class ClientWrite(NamedTuple):
    at: float
    cluster: str
    verb: Verb
    # None for a creation.
    before: Object | None
    # As the client wanted it, before admission. None for a deletion.
    after: Object | None


class Transcript:
    def __init__(self, *, keeps: bool) -> None:
        self._keeps, self._open = keeps, True
        self._writes: list[ClientWrite] = []

    def check_open(self) -> None:
        if not self._open:
            raise StatusError("ServiceUnavailable", "the fleet is stopping")

    def add(self, write: ClientWrite) -> None:
        # Nothing in the model acts on a kind that is only stored, and it may be a Secret.
        if self._keeps and type(write.after or write.before) is not Object:
            self._writes.append(write)

    def close(self) -> list[ClientWrite]:
        """Later writes are refused, so that the run has none that its scenario lacks."""
        self._open = False
        return self._writes
