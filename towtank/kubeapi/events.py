"""The Events that `kubectl describe` shows. The model writes none, so they are made from the changes to pods."""

from towtank.clusters.kube.api.journal import component_of
from towtank.clusters.kube.objects import Object, Pod
from towtank.clusters.kube.objects.pod import SCHEDULING_GATED
from towtank.kubeapi.history import History, Revision
from towtank.kubeapi.kinds import EVENTS
from towtank.manifests.values import timestamp

# In each cluster. The oldest makes room.
_MOST_EVENTS = 1000


class EventRecorder:
    def __init__(self, history: History) -> None:
        self._events = history.collections[EVENTS.kind].table
        history.listeners.append(self._on_write)

    def _on_write(self, by: str, revision: Revision) -> None:
        old, new = revision.before, revision.thing
        if not isinstance(new, Pod) or not isinstance(old, Pod):
            return
        condition, scheduler = new.status.scheduled, new.spec.scheduler_name
        if new.node and not old.node:
            message = f"Successfully assigned {new.namespace}/{revision.name} to {new.node}"
            self._record(revision, "Normal", "Scheduled", scheduler, message)
        elif condition and condition != old.status.scheduled and condition.reason not in ("", SCHEDULING_GATED):
            self._record(revision, "Warning", "FailedScheduling", scheduler, condition.message)
        elif component_of(by) == "kubelet" and (old.status.phase, new.status.phase) == ("Pending", "Running"):
            self._record(revision, "Normal", "Started", "kubelet", "Started the containers")

    def _record(self, revision: Revision, sort: str, reason: str, source: str, message: str) -> None:
        pod, now, table = revision.thing, timestamp(revision.at), self._events
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": revision.name, "uid": pod.uid}
        manifest = {
            "metadata": {},
            "involvedObject": subject,
            "type": sort,
            "reason": reason,
            "message": message,
            "source": {"component": source},
            "reportingComponent": source,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        suffix = f"{revision.number:010x}"
        name = f"{revision.name[:240].rstrip('-.')}.{suffix}"
        event = EVENTS.keeping(Object(name=name, namespace=pod.namespace, uid=f"{pod.uid}-{suffix}"), manifest)
        table.commit("", "create", event.key, table.objects.get(event.key), event)
        if len(table.objects) > _MOST_EVENTS:
            oldest = next(iter(table.objects.values()))
            table.commit("", "delete", oldest.key, oldest, None)
