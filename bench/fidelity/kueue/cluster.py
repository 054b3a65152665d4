"""One real cluster with Kueue, on which many cases are played side by side, and the test for when one has settled."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from bench.fidelity.draw import Data
from bench.fidelity.kueue import stand_ins
from bench.fidelity.kueue.draw import PRIORITIES, kueue_manifest
from towtank.actors.real.control_plane import API_PORT, UNREACHABLE, ApiClient, ControlPlane, StatusError, api_path
from towtank.actors.real.sandbox import Output, Sandbox
from towtank.clusters.sim.errors import EngineError
from towtank.running.real.cluster import new_credentials
from towtank.systems.kueue.installation import API_VERSION, CONFIG_FOLDER, PROGRAM, Installation, read_release

PROVISIONING = "autoscaling.x-k8s.io/v1"
_WATCHED = (
    (API_VERSION, "Workload"),
    (API_VERSION, "ClusterQueue"),
    (stand_ins.JOBS, "Job"),
    (stand_ins.JOB_SETS, "JobSet"),
    (PROVISIONING, "ProvisioningRequest"),
)
_PROBE, _IDLE = "probe", "probe-idle"
# The scheduler takes one head of each queue in a cycle. No queue of a case needs more cycles than this.
_PROBE_LENGTH = 24
_START_SECONDS = 300
# A round takes 1.3 s on an idle machine.
_SLOW_ROUND = 2.2

# It is given an object, and whether that is gone.
Watcher = Callable[[Data, bool], None]


class _ThriftySandbox(Sandbox):
    """The programs spend memory to save time, and the API server takes no Events, which nothing reads."""

    def spawn(
        self,
        name: str,
        program: Path,
        arguments: Sequence[str],
        variables: Mapping[str, str] = {},
        stdout: Output | None = None,
    ) -> None:
        if name == "kube-apiserver":
            arguments = [*arguments, "--runtime-config=events.k8s.io/v1=false", "--enable-priority-and-fairness=false"]
        elif name == PROGRAM:
            arguments = [*arguments, "--zap-log-level=info", "--zap-stacktrace-level=panic"]
        super().spawn(
            name, program, arguments, {"GOGC": "600", "GOMEMLIMIT": "1500MiB", "GOMAXPROCS": "1", **variables}, stdout
        )


class KueueCluster:
    def __init__(self, plane: ControlPlane, client: ApiClient) -> None:
        self._plane, self.client = plane, client
        self._watchers: dict[str, Watcher] = {_PROBE: self._saw_probe}
        self._numbers = count()
        self._probe_conditions, self._probed = dict[str, str](), asyncio.Event()
        # The latest round of the probe that has ended began at this time.
        self._round_began, self._round_ended = 0.0, asyncio.Condition()
        self._round_took = self._last_change = 0.0
        self._turns = asyncio.Semaphore(2)

    def join(self, watcher: Watcher) -> str:
        """Returns a prefix for names. `watcher` hears of each change to the queues, jobs and Workloads that have it."""
        name = f"t{next(self._numbers)}"
        self._watchers[name] = watcher
        return f"{name}-"

    def leave(self, prefix: str) -> None:
        del self._watchers[prefix.rstrip("-")]

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Few cases act at once, and fewer while the probe is slow, so that Kueue answers each of them promptly."""
        async with self._turns:
            await asyncio.sleep(min(1.0, max(0.0, self._round_took - _SLOW_ROUND)))
            yield

    async def create(self, manifest: Data) -> None:
        await self.client.create(manifest)
        # Kueue rewrites the status of these at every change, and that costs less if no owner is kept for each field.
        if manifest["kind"] in ("ClusterQueue", "LocalQueue", "Cohort"):
            await self.client.call("PATCH", path_of(manifest), {"metadata": {"managedFields": [{}]}})

    def is_caught_up(self, since: float) -> bool:
        """Whether Kueue has done all that a change at that time of the wall clock gave it to do.

        A round of the probe changes the quota of a Cohort of its own, and waits until the last Workload in its queue
        is told of that. So it passes through Kueue's watches, the Cohort reconciler, a batch of requeues and a row of
        cycles. It then changes an idle queue and waits for its status, which comes after all that are due.
        """
        return self._round_began > since

    async def come_to_rest(self) -> None:
        """The reconcilers of flavours and topologies, through which the probe does not pass, get two rounds more."""
        for _ in range(3):
            since = time.time()
            while not self.is_caught_up(max(since, self._last_change)):
                await self.next_round()

    async def next_round(self) -> None:
        """It also returns after a while without one, since the scheduler may be blocked."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_SLOW_ROUND), self._round_ended:
                await self._round_ended.wait()

    async def start(self, configuration: Data, tasks: asyncio.TaskGroup) -> list[asyncio.Task[None]]:
        await self._wait_for_server()
        create, kueue = self.create, Installation(self._plane, self.client)
        for api_version, kind in _WATCHED[-2:]:
            await create(stand_ins.definition(api_version, kind))
        for definition in read_release(self._plane.programs / CONFIG_FOLDER).definitions:
            await create(_lightened(definition))
        await kueue.define_kinds()
        own = {key: value for key, value in configuration.items() if key not in ("apiVersion", "kind")}
        kueue.start(self._plane.write_kubeconfig(), own)
        await kueue.wait_until_ready()
        await create(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": "default"}}
        )
        for each in (*map(stand_ins.priority_class, PRIORITIES), *_probe_manifests()):
            await create(each)
        return [tasks.create_task(work) for work in (*(self._follow(*each) for each in _WATCHED), self._probe())]

    async def _wait_for_server(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            self._plane.check_alive()
            try:
                for path in ("/readyz", "/api/v1/namespaces/default"):
                    await self.client.call("GET", path)
                return
            except (StatusError, *UNREACHABLE):
                await asyncio.sleep(0.25)
        raise EngineError(f"kube-apiserver was not ready after {_START_SECONDS} s")

    async def _follow(self, api_version: str, kind: str) -> None:
        async for change, thing in self.client.watch(api_path(api_version, kind), "0"):
            owner = thing["metadata"].get("namespace") or thing["metadata"]["name"]
            if watcher := self._watchers.get(owner.partition("-")[0]):
                if not owner.startswith(_PROBE):
                    self._last_change = time.time()
                watcher(thing, change == "DELETED")
        raise EngineError(f"the watch of each {kind} has ended")

    def _saw_probe(self, thing: Data, gone: bool) -> None:
        self._probe_conditions[thing["metadata"]["name"]] = str(thing.get("status", {}).get("conditions"))
        self._probed.set()

    async def _probe(self) -> None:
        # An odd number of millicores is never shown as whole cores.
        for quota in count(1, 2):
            began = time.time()
            await self._change_probe("Cohort", _PROBE, quota)
            await self._probe_shows("last", f"capacity ({quota}m)")
            generation = await self._change_probe("ClusterQueue", _IDLE, quota)
            await self._probe_shows(_IDLE, f"'observedGeneration': {generation},")
            async with self._round_ended:
                self._round_began, self._round_took = began, time.time() - began
                self._round_ended.notify_all()

    async def _change_probe(self, kind: str, name: str, quota: int) -> int:
        changed = await self.client.call("PATCH", api_path(API_VERSION, kind, name=name), {"spec": _probe_quota(quota)})
        return int(changed["metadata"]["generation"])

    async def _probe_shows(self, name: str, text: str) -> None:
        while text not in self._probe_conditions.get(name, ""):
            self._probed.clear()
            try:
                await asyncio.wait_for(self._probed.wait(), 5)
            except TimeoutError:
                self._plane.check_alive()


def path_of(thing: Data) -> str:
    metadata = thing["metadata"]
    return api_path(thing["apiVersion"], thing["kind"], metadata.get("namespace", ""), metadata["name"])


def _lightened(part: Any) -> Any:
    """A kind's definition without its rules in CEL and its schema of a pod, which take half the time of each write."""
    if isinstance(part, list):
        return [_lightened(each) for each in part]
    if not isinstance(part, dict):
        return part
    if "containers" in part.get("properties", {}).get("spec", {}).get("properties", ()):
        return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "x-kubernetes-map-type": "atomic"}
    return {key: _lightened(value) for key, value in part.items() if key != "x-kubernetes-validations"}


def _probe_quota(millicores: int) -> Data:
    flavor = {"name": _PROBE, "resources": [{"name": "cpu", "nominalQuota": f"{millicores}m"}]}
    return {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]}


def _probe_manifests() -> list[Data]:
    def workload(name: str, priority: int, requests: Data) -> Data:
        pods = {"name": "main", "count": 1, "template": stand_ins.template({"requests": requests})}
        return kueue_manifest("Workload", name, {"queueName": _PROBE, "priority": priority, "podSets": [pods]}, _PROBE)

    # Those in front ask for a resource that the queue lacks. Their messages never change, so they cost no writes.
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _PROBE}},
        kueue_manifest("ResourceFlavor", _PROBE, {}),
        kueue_manifest("Cohort", _PROBE, {}),
        kueue_manifest("ClusterQueue", _IDLE, {}),
        kueue_manifest("ClusterQueue", _PROBE, {"namespaceSelector": {}, "cohortName": _PROBE, **_probe_quota(0)}),
        kueue_manifest("LocalQueue", _PROBE, {"clusterQueue": _PROBE}, _PROBE),
        *(workload(f"front-{place}", place, {"memory": place}) for place in range(1, _PROBE_LENGTH)),
        workload("last", 0, {"cpu": 1000}),
    ]


@asynccontextmanager
async def kueue_cluster(programs: Path, configuration: Data) -> AsyncIterator[KueueCluster]:
    plane = ControlPlane(programs, new_credentials())
    try:
        plane.sandbox.close()
        plane.sandbox = _ThriftySandbox()
        plane.start(audited=False)
        client = ApiClient(plane, API_PORT, plane.credentials.token)
        async with client.session, asyncio.TaskGroup() as tasks:
            cluster = KueueCluster(plane, client)
            background = await cluster.start(configuration, tasks)
            yield cluster
            for task in background:
                task.cancel()
    finally:
        plane.close()
