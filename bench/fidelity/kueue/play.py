"""Plays one case on a real cluster, a step at a time.

A step is an arrival, an event, the end of some pods, or a timer of Kueue's that runs out. The next one waits until
Kueue has settled, so no two jobs are created in one second, and no two steps admit in one second.

A case without timers has a clock of its own, which jumps from step to step. A case with timers follows the wall
clock, and its recording has the times at which each thing was really done.
"""

import asyncio
import json
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from pathlib import Path

from bench.fidelity.draw import Data
from bench.fidelity.kueue import stand_ins
from bench.fidelity.kueue.cluster import KueueCluster, kueue_cluster, path_of
from bench.fidelity.kueue.draw import CAPACITY
from bench.fidelity.kueue.recording import (
    GROUP,
    MOST_EVICTIONS,
    PREFIX,
    WAITING,
    Recording,
    Step,
    configuration,
    has_timers,
    share,
    standing,
)
from towtank.actors.real.control_plane import UNREACHABLE, StatusError
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.systems.kueue.keys import ADMISSION_GATED_BY
from towtank.errors import RunError
from towtank.manifests.values import parse_duration

# On a case's own clock, steps are at least this far apart. The model's jobs start and end some seconds late.
_APART = 20.0
# On the wall clock, a step keeps this far from a timer, whose times have whole seconds and follow from late writes.
_NEAR_TIMER = 3.5
# The model needs this long for a step and its batches of requeues.
_SHORTEST_STEP = 3.5
# The Job controller gathers changes to pods for this long before it counts them.
_JOB_BATCH = 1.0
# Whatever Kueue does follows an earlier write within one batch of a second, so this much silence means rest.
_SILENCE = 1.8
# If Kueue takes longer than this to make a Workload, its timers are out of step with the model's.
_MOST_LAG = 2.0
_PATIENCE, _LONGEST_TURN = 90.0, 1.0
# Kueue can also rewrite the reason why a Workload waits without end, which would slow every other case.
_MOST_WRITES = 150
_PREEMPTION_GATE = f"{GROUP}/multikueue"


class _Cut(Exception):
    """The play cannot go on. The steps so far still count."""


class Play:
    def __init__(self, cluster: KueueCluster, scenario: Data) -> None:
        self._cluster, self._client, self._case = cluster, cluster.client, scenario
        self._prefix = cluster.join(self._saw)
        self._timed = has_timers(scenario)
        self._blocks_admission = configuration(scenario).get("waitForPodsReady", {}).get("blockAdmission", False)
        self._nodes: dict[str, Data] = {}
        # These are the specs that were last applied, by the object's path.
        self._specs: dict[str, Data] = {}
        self._jobs: dict[str, stand_ins.Job] = {}
        self._workloads: dict[str, Data] = {}
        # This is the status that each job was last given.
        self._reported: dict[str, Data] = {}
        self._reporting = asyncio.Lock()
        self._evictions: list[str] = []
        self._writes = 0
        self._waits_for_capacity: dict[str, bool] = {}
        self._standings: dict[str, str] = {}
        self._steps: list[Step] = []
        self._done: list[Data] = []
        # These two are times of the wall clock.
        self._origin = self._changed_at = 0.0
        self._changed = asyncio.Event()
        self._now = self._lag = 0.0

    async def run(self) -> Recording:
        cut = ""
        async with asyncio.TaskGroup() as self._tasks:
            try:
                if not self._origin:
                    await self.set_up()
                await self._settle()
                script = sorted(
                    map(dict, [*self._case["workload"], *self._case["events"]]), key=lambda each: each["at"]
                )
                await (self._follow_wall_clock if self._timed else self._follow_own_clock)(script)
            except _Cut as reason:
                cut = str(reason)
            self._cluster.leave(self._prefix)
        # A queue that is not stopped would go on costing time in every cycle.
        for path in (path for path in self._specs if "/clusterqueues/" in path):
            await self._client.call("PATCH", path, {"spec": {"stopPolicy": "Hold"}})
        until = self._steps[-1].at if self._steps else 1.0
        done = [each for each in self._done if each["at"] < until]
        played = {
            "workload": [each for each in done if "name" in each],
            "events": [each for each in done if "name" not in each],
        }
        return Recording(self._case | played | {"until": until}, self._steps, cut)

    async def set_up(self) -> None:
        async with self._cluster.turn():
            target = self._case["targets"][0]
            await self._add_nodes(target["nodes"])
            for each in target["manifests"]:
                if each["kind"] != "Configuration":
                    await self._apply(each)
            # A LocalQueue's usage is sampled from its creation on, which in the model is at time zero.
            self._origin = round(time.time())
            if self._timed:
                # Kueue has as much to do for new queues as for several steps, and other cases must not be held up.
                await self._cluster.next_round()
        self._touch()

    async def _follow_own_clock(self, script: list[Data]) -> None:
        while True:
            ends = self._ends()
            due = max(script[0]["at"] if script else self._case["until"], self._now + _APART)
            # What the script has next gives way to pods that end about then.
            at, ending = ends[0] if ends and ends[0][0] < due + _APART else (due, "")
            if self._now:
                self._observe(at - 1)
            if not script and at >= self._case["until"]:
                return
            if ending and len(ends) > 1 and ends[1][0] < at + _APART:
                raise _Cut("two jobs would end together")
            self._now = at
            async with self._cluster.turn():
                if ending:
                    self._jobs[ending].end_pods(at)
                    await self._report(ending)
                else:
                    await self._do_next(script)
                await self._first_answer()
            await self._settle()

    def _ends(self) -> list[tuple[float, str]]:
        return sorted((at, name) for name, job in self._jobs.items() for at in job.ends())

    async def _follow_wall_clock(self, script: list[Data]) -> None:
        acted_at, is_observed, rested = time.time(), True, 0.0
        while True:
            await self._settle()
            if self._lag > _MOST_LAG:
                raise _Cut("the machine was too busy for a case in real time")
            due = self._origin + (script[0]["at"] if script else self._case["until"])
            async with self._cluster.turn():
                now, timer = time.time(), min(self._timers(), default=math.inf)
                self._now = round(now - self._origin, 2)
                if rested <= now < timer - _NEAR_TIMER and self._is_caught_up():
                    if not is_observed or self._evictions or self._current() != self._standings:
                        self._observe(self._now - 0.01)
                    is_observed = True
                    if now >= due and not script:
                        return
                    if now >= due:
                        await self._do_next(script)
                        await self._first_answer()
                        acted_at, is_observed, rested = now, False, now + _SHORTEST_STEP
                        continue
            if timer <= now + _NEAR_TIMER:
                rested = max(rested, timer + _NEAR_TIMER)
            await asyncio.sleep(max(0.2, min(rested if rested > now else due, timer - _NEAR_TIMER) - now))
            if now - max(acted_at, due) > 3 * _PATIENCE:
                raise _Cut("its timers left no room for a step")

    def _timers(self) -> Iterator[float]:
        """When Kueue may next act by itself. These say only when to keep still, so a wrong one can hide nothing."""
        waiting = configuration(self._case)["waitForPodsReady"]
        for workload in self._workloads.values():
            status, spec = workload.get("status", {}), workload["spec"]
            if requeue := status.get("requeueState", {}).get("requeueAt"):
                yield _time(requeue)
            if (admitted := _condition(workload, "Admitted")) is None or _condition(workload, "Finished"):
                continue
            since = _time(admitted["lastTransitionTime"])
            if limit := spec.get("maximumExecutionTimeSeconds"):
                yield since + limit - status.get("accumulatedPastExecutionTimeSeconds", 0)
            if unready := _condition(workload, "PodsReady", "False"):
                if unready["reason"] == "WaitForRecovery":
                    yield _time(unready["lastTransitionTime"]) + parse_duration(waiting["recoveryTimeout"])
                else:
                    yield since + parse_duration(waiting["timeout"])

    async def _settle(self) -> None:
        try:
            async with asyncio.timeout(_PATIENCE):
                while self._in_transit() or not self._is_caught_up():
                    if len(self._evictions) > MOST_EVICTIONS:
                        self._observe(min([self._now + _PATIENCE, *(at - 1 for at, _ in self._ends())]))
                        raise _Cut("Kueue preempts in circles")
                    if self._writes > _MOST_WRITES:
                        raise _Cut("Kueue rewrites a Workload without end")
                    await (asyncio.sleep(0.1) if self._blocks_admission else self._cluster.next_round())
        except TimeoutError:
            raise _Cut("Kueue did not settle") from None

    def _is_caught_up(self) -> bool:
        if any(self._status_of(name) != self._reported[name] for name in self._jobs):
            return False
        if self._blocks_admission:
            # The scheduler stands still while pods are not ready, and the probe with it. No other case keeps it busy.
            return time.time() > self._changed_at + _SILENCE
        return self._cluster.is_caught_up(self._changed_at)

    def _in_transit(self) -> list[str]:
        """The jobs for which a reconciler has something left to do. The probe does not pass through those."""
        found = [name for name in self._workloads if name not in self._jobs]
        for name, job in self._jobs.items():
            if (workload := self._workloads.get(name)) is None:
                behind = job.suspended
            elif workload["metadata"].get("annotations", {}).get(ADMISSION_GATED_BY):
                behind = True
            elif job.complete:
                behind = not _condition(workload, "Finished")
            else:
                behind = job.suspended == bool(_condition(workload, "Admitted")) or self._is_midway(name, workload)
            if behind:
                found.append(name)
        return found

    def _is_midway(self, name: str, workload: Data) -> bool:
        if not _condition(workload, "QuotaReserved"):
            return False
        if (
            _condition(workload, "Evicted")
            or _condition(workload, "DeactivationTarget")
            or not workload["spec"]["active"]
        ):
            return True
        checks = workload["status"].get("admissionChecks", ())
        pending = [each["name"].replace(self._prefix, PREFIX) for each in checks if each["state"] != "Ready"]
        if CAPACITY in pending:
            backoff = workload["status"].get("requeueState", {}).get("requeueAt")
            return not self._waits_for_capacity.get(name) and not (backoff and _time(backoff) > time.time())
        return not pending and not _condition(workload, "Admitted")

    async def _first_answer(self) -> None:
        """Wait until the burst of writes that a step begins with is over."""
        self._touch()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_TURN):
                while True:
                    self._changed.clear()
                    await asyncio.wait_for(self._changed.wait(), _LONGEST_TURN if self._in_transit() else 0.08)

    def _touch(self) -> None:
        self._changed_at = time.time()
        self._changed.set()

    def _current(self) -> dict[str, str]:
        live = {name: each for name, each in self._workloads.items() if not _condition(each, "Finished")}
        return {name: _standing(each).replace(self._prefix, PREFIX) for name, each in live.items()}

    def _observe(self, at: float) -> None:
        before, self._standings = self._standings, self._current()
        self._steps.append(Step.between(round(at, 2), before, self._standings, self._evictions))
        self._evictions, self._writes = [], 0

    def _own(self, data: Data) -> Data:
        renamed: Data = json.loads(json.dumps(data).replace(f'"{PREFIX}', f'"{self._prefix}'))
        return renamed

    async def _do_next(self, script: list[Data]) -> None:
        action = script.pop(0)
        # Under `blockAdmission` the drawn order keeps one job in the way of the next, and a trade would undo that.
        if "delete" in action and not self._blocks_admission:
            self._aim(action, script)
        self._done.append(action | {"at": self._now})
        if "name" in action:
            job = self._jobs[action["name"]] = stand_ins.Job(self._own(action))
            self._reported[action["name"]] = job.status(None)
            job.saw(await self._client.create(job.manifest()), self._now)
        elif "delete" in action:
            await self._delete(action["delete"]["name"])
        elif "patch" in action:
            await self._open_a_preemption_gate()
        for each in action.get("apply", ()):
            await self._apply(each)
        await self._add_nodes(action.get("addNodes", []))
        for name in action.get("removeNodes", ()):
            node = self._nodes.pop(name)
            if self._has_real_nodes:
                await self._client.call("DELETE", path_of(stand_ins.node_manifests(node)[0]))
            for job_name in list(self._jobs):
                self._report_soon(job_name)

    def _aim(self, action: Data, script: list[Data]) -> None:
        """The deletion of a job that only waits decides nothing, so it trades places with that of one with quota."""
        deletions = (each for each in (action, *script) if "delete" in each)
        other = next(
            (each for each in deletions if self._standings.get(each["delete"]["name"], WAITING) != WAITING), action
        )
        action["delete"], other["delete"] = other["delete"], action["delete"]

    async def _delete(self, name: str) -> None:
        await self._client.call("DELETE", path_of(self._jobs.pop(name).live), {"propagationPolicy": "Background"})
        # The garbage collector would do this.
        if workload := self._workloads.get(name):
            await self._call_unless_gone("DELETE", path_of(workload))

    async def _add_preemption_gate(self, job: stand_ins.Job, workload: Data) -> None:
        """This and the next are the manager's part, as `manager` plays it in the model."""
        await self._client.call("PATCH", path_of(workload), {"spec": {"preemptionGates": [{"name": _PREEMPTION_GATE}]}})
        await self._client.call("PATCH", path_of(job.live), {"metadata": {"annotations": {ADMISSION_GATED_BY: None}}})

    async def _open_a_preemption_gate(self) -> None:
        for _, workload in sorted(self._workloads.items()):
            if _condition(workload, "BlockedOnPreemptionGates"):
                (gate,) = workload["status"]["preemptionGates"]
                if gate["position"] == "Closed":
                    status = {
                        "preemptionGates": [gate | {"position": "Open", "lastTransitionTime": stand_ins.timestamp()}]
                    }
                    await self._client.call("PATCH", f"{path_of(workload)}/status", {"status": status})
                    return

    @property
    def _has_real_nodes(self) -> bool:
        """Kueue reads nodes only for a topology."""
        return any(each["kind"] == "Topology" for each in self._case["targets"][0]["manifests"])

    async def _add_nodes(self, nodes: list[Data]) -> None:
        for node in nodes:
            self._nodes[node["name"]] = self._own(node)
            for each in stand_ins.node_manifests(self._own(node)) if self._has_real_nodes else ():
                await self._client.create(each)

    async def _apply(self, manifest: Data) -> None:
        manifest = self._own(manifest)
        path = path_of(manifest)
        spec = manifest.get("spec", {})
        if path in self._specs:
            await self._client.call("PATCH", path, manifest | {"spec": dict.fromkeys(self._specs[path]) | spec})
        else:
            await self._cluster.create(manifest)
        self._specs[path] = spec
        if manifest["kind"] == "AdmissionCheck" and "parameters" not in manifest["spec"]:
            await self._client.call(
                "PATCH", f"{path}/status", {"status": {"conditions": [stand_ins.condition("Active")]}}
            )

    def _saw(self, thing: Data, gone: bool) -> None:
        # Even a new status of a ClusterQueue can wake the Workloads of its tree.
        self._touch()
        metadata = thing["metadata"]
        if thing["kind"] == "Workload":
            self._saw_workload(metadata["ownerReferences"][0]["name"], thing, gone)
        elif thing["kind"] == "ProvisioningRequest":
            # A Workload's name is its job's, between the kind and a hash.
            name = metadata["ownerReferences"][0]["name"].split("-")[1]
            self._waits_for_capacity[name] = not gone and bool(_condition(thing, "Accepted"))
            if (job := self._jobs.get(name)) and not gone and not thing.get("status"):
                status = {"conditions": job.answer(thing, self._nodes.values())}
                self._tasks.create_task(self._call_unless_gone("PATCH", f"{path_of(thing)}/status", {"status": status}))
        elif (job := self._jobs.get(metadata["name"])) and not gone:
            job.saw(thing, self._now)
            self._report_soon(metadata["name"])

    def _saw_workload(self, name: str, workload: Data, gone: bool) -> None:
        self._writes += 1
        before = self._workloads.pop(name, {})
        if not gone:
            self._workloads[name] = workload
        if not before and not gone and ADMISSION_GATED_BY in workload["metadata"].get("annotations", ()):
            self._tasks.create_task(self._add_preemption_gate(self._jobs[name], workload))
        if self._timed and not before and not gone:
            arrived = next(each["at"] for each in self._done if each.get("name") == name)
            self._lag = max(self._lag, time.time() - self._origin - arrived)
        if (evicted := _condition(workload, "Evicted")) and not _condition(before, "Evicted"):
            # Upstream appends the cause of a deactivation to its reason.
            self._evictions.append(f"{name} {evicted['reason'].partition('DueTo')[0]}")

    def _status_of(self, name: str) -> Data:
        # Kueue's default timeout is longer than any play, so readiness matters only to a case with timers.
        return self._jobs[name].status(self._nodes.values() if self._timed else None)

    def _report_soon(self, name: str) -> None:
        self._tasks.create_task(self._report(name, _JOB_BATCH if self._timed and not self._jobs[name].suspended else 0))

    async def _report(self, name: str, delay: float = 0.0) -> None:
        await asyncio.sleep(delay)
        async with self._reporting:
            if (job := self._jobs.get(name)) and (status := self._status_of(name)) != self._reported[name]:
                self._reported[name] = status
                self._touch()
                await self._call_unless_gone("PATCH", f"{path_of(job.live)}/status", {"status": status})

    async def _call_unless_gone(self, method: str, path: str, body: Data | None = None) -> None:
        try:
            await self._client.call(method, path, body)
        except StatusError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _condition(thing: Data, kind: str, status: str = "True") -> Data | None:
    conditions = thing.get("status", {}).get("conditions", ())
    return next((each for each in conditions if (each["type"], each["status"]) == (kind, status)), None)


def _standing(workload: Data) -> str:
    if not _condition(workload, "QuotaReserved"):
        return WAITING
    admission = workload["status"]["admission"]
    shares = [
        share(each["name"], each["count"], each.get("flavors", {}), domains(each.get("topologyAssignment", {})))
        for each in admission["podSetAssignments"]
    ]
    return standing(admission["clusterQueue"], shares, admitted=bool(_condition(workload, "Admitted")))


def domains(assignment: Data) -> Iterator[tuple[list[str], int]]:
    """Upstream writes a value that all domains share only once, and so it does with their prefix and suffix."""

    def value(level: Data, index: int) -> str:
        if (own := level.get("individual")) is None:
            return str(level["universal"])
        return f"{own.get('prefix', '')}{own['roots'][index]}{own.get('suffix', '')}"

    for part in assignment.get("slices", ()):
        counts = part["podCounts"].get("individual") or [part["podCounts"]["universal"]] * part["domainCount"]
        for index, pods in enumerate(counts):
            yield [value(level, index) for level in part["valuesPerLevel"]], pods


def play_all(programs: Path, cases: Sequence[Data]) -> list[Recording]:
    """On a new cluster. They must all have one Configuration."""

    async def play() -> list[Recording]:
        room = asyncio.Semaphore(20 if has_timers(cases[0]) else 36)

        async def run(each: Play) -> Recording:
            async with room:
                return await each.run()

        async with kueue_cluster(programs, configuration(cases[0])) as cluster:
            plays = [Play(cluster, case) for case in cases]
            if not has_timers(cases[0]):
                # A new flavour or node of a topology wakes the queues of every case, so all come before the first step.
                await asyncio.gather(*(each.set_up() for each in plays))
                await cluster.come_to_rest()
            return await asyncio.gather(*map(run, plays))

    try:
        return asyncio.run(play())
    except* (EngineError, *UNREACHABLE) as failures:
        first: BaseException = failures
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise RunError(f"the cluster with Kueue failed: {first}") from first
