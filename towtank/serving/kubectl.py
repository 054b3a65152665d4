"""Serves a fleet's Kubernetes API, and follows the pods that its clients create and delete."""

import socket
from pathlib import Path

from towtank.actors.engine import RayEngine
from towtank.clusters.fleet import actions, log
from towtank.clusters.systems.admiralty import keys
from towtank.errors import RunError
from towtank.kubeapi.api import KubeApi, kubeconfig
from towtank.kubeapi.kubeconfig import KubeconfigFile
from towtank.kubeapi.pods import show_spec
from towtank.kubeapi.submissions import GROUP
from towtank.scenario.events import Event
from towtank.scenario.fleet import Plan
from towtank.scenario.workload import Pods


class KubectlService:
    def __init__(self, plan: Plan, path: Path) -> None:
        """Raises InputError if no kubeconfig may be written to `path`."""
        self._plan, self._file, self._api = plan, KubeconfigFile(path), KubeApi()
        self.guest = self._api.guest
        # What clients did to pods, as a scenario says it.
        self.workload: list[Pods] = []
        self.events: list[Event] = []
        # The pods whose deletion needs no event.
        self._deleted: set[str] = set()

    def start(self, engine: RayEngine) -> None:
        if set(engine.ask_guests("machine")) != {socket.gethostname()}:
            raise RunError("--kubeconfig serves on loopback, so it needs a Ray that runs on this machine alone")
        clusters = sorted(self._plan.fleet.clusters, key=lambda cluster: not cluster.is_source)
        self._file.write(kubeconfig([self._api.access(engine, cluster.name) for cluster in clusters]))

    def on_submitted(self, record: log.Submitted) -> None:
        template, pods = record.template, self._plan.layout.pods
        if record.group != GROUP or record.replaces or record.pod in pods:
            return
        # The gRPC service looks pods up there.
        pods[record.pod] = (record.cluster, template.namespace)
        if record.job:
            # The log does not hold enough of a Job to repeat it.
            self._deleted.add(record.pod)
            return
        system, is_source = self._plan.scenario.system, self._plan.fleet.by_name[record.cluster].is_source
        elected = is_source and not template.node and (system != "admiralty" or keys.ELECT in template.annotations)
        entry = {
            "name": record.pod,
            "at": _rounded(record.at),
            "source" if elected else "cluster": record.cluster,
            "namespace": template.namespace,
            "labels": template.labels,
            "annotations": template.annotations,
            "runFor": template.spec.run_for,
            "spec": show_spec(template.spec) | ({} if elected or not template.node else {"nodeName": template.node}),
            "mix": [{"name": GROUP}],
        }
        self.workload.append(Pods.model_validate(entry))

    def on_acted(self, record: log.Acted) -> None:
        action = record.action
        if isinstance(action, actions.Change) and (action.kind, action.patch, action.by_parent) == ("Pod", None, False):
            self._deleted.add(action.name)

    def on_pod_written(self, record: log.PodWritten) -> None:
        name = record.name
        by_a_client = record.by == "operator" and record.deleting and name not in self._deleted
        if by_a_client and record.role != "delegate" and name in self._plan.layout.pods:
            self._deleted.add(name)
            self.events.append(Event.model_validate({"at": _rounded(record.at), "deletePod": name}))


def _rounded(at: float) -> float:
    return round(max(0.0, at), 6)
