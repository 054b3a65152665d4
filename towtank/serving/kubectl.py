"""Serves a fleet's Kubernetes API, and follows what its clients write."""

import socket
from pathlib import Path

from towtank.actors.engine import RayEngine
from towtank.clusters.fleet import actions, log
from towtank.clusters.sim.errors import EngineError
from towtank.errors import RunError
from towtank.kubeapi.api import KubeApi, kubeconfig
from towtank.kubeapi.kubeconfig import KubeconfigFile
from towtank.kubeapi.submissions import GROUP, ClientWrite
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario
from towtank.serving.commands import Identity, identity
from towtank.serving.replay import with_writes


class KubectlService:
    def __init__(self, plan: Plan, path: Path) -> None:
        """Raises InputError if no kubeconfig may be written to `path`."""
        self._plan, self._file, self._api = plan, KubeconfigFile(path), KubeApi(keeps_writes=True)
        self.server = self._api.server
        # Set from when clients can write until their writes have been fetched.
        self._engine: RayEngine | None = None
        self._writes: list[ClientWrite] = []
        self._lost = False
        self._created: dict[Identity, float] = {}

    def start(self, engine: RayEngine) -> None:
        if set(engine.ask_servers("machine")) != {socket.gethostname()}:
            raise RunError("--kubeconfig serves on loopback, so it needs a Ray that runs on this machine alone")
        clusters = sorted(self._plan.fleet.clusters, key=lambda cluster: not cluster.is_source)
        self._engine = engine
        self._file.write(kubeconfig([self._api.access(engine, cluster.name) for cluster in clusters]))

    def reserve_names(self, names: list[str]) -> None:
        """Clients may no longer give their pods these names."""
        if self._engine is not None:
            self._engine.tell_first_server("reserve_names", names)

    def stop_writes(self) -> float:
        """Refuse clients' writes from now on. Returns the time of the last one."""
        engine, self._engine = self._engine, None
        if engine is not None:
            try:
                writes = [write for each in engine.ask_servers("close_transcript") for write in each]
                self._writes = sorted(writes, key=lambda write: write.at)
            except EngineError:
                self._lost = True
        return self._writes[-1].at if self._writes else 0.0

    def added_to(self, scenario: Scenario) -> Scenario:
        """Call it after `stop_writes`."""
        if self._lost:
            reason = "the run failed, and what clients wrote through the Kubernetes API was lost with it"
            return scenario.model_copy(update={"incomplete": [reason]})
        return with_writes(scenario, self._plan, self._writes, self._created) if self._writes else scenario

    def on_submitted(self, record: log.Submitted) -> None:
        if record.group == GROUP and not record.replaces:
            # The gRPC service looks pods up there.
            self._plan.layout.pods.setdefault(record.pod, (record.cluster, record.template.namespace))

    def on_job_submitted(self, record: log.JobSubmitted) -> None:
        if record.group == GROUP and len(record.pods) > 1:
            self._plan.layout.gangs.add(record.job)

    def on_acted(self, record: log.Acted) -> None:
        if isinstance(record.action, actions.Create):
            for thing in record.action.objects:
                self._created.setdefault(identity(record.cluster, thing), record.at)
