"""A run that applies clients' commands between its steps, and records them as a scenario that can be run again."""

import time
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from towtank.clusters.fleet import log
from towtank.clusters.fleet.actions import Action
from towtank.running.run import Run
from towtank.running.session import RayOptions, Session
from towtank.scenario.events import Event
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario
from towtank.serving.commands import Command, EventCommand, Inbox, PodCommand, Update, rounded

if TYPE_CHECKING:
    from towtank.serving.kubectl import KubectlService

# Wall seconds between two batches of commands.
_BATCH_INTERVAL = 0.01
# Wall seconds for which a stopping run waits for accepted commands to take effect.
_DRAIN_TIMEOUT = 10.0
_UNFINISHED = "`towtank serve` was killed, or is still running, and has not written down what its clients submitted"


class LiveSession(Session):
    def __init__(
        self,
        plan: Plan,
        ray: RayOptions,
        out: Path,
        inbox: Inbox,
        publish: Callable[[Update], None],
        kubectl: "KubectlService | None" = None,
        *,
        compress: bool | None = None,
    ) -> None:
        # The folder starts with this scenario, and keeps it if the process is killed.
        unfinished = replace(plan, scenario=plan.scenario.model_copy(update={"incomplete": [_UNFINISHED]}))
        super().__init__(unfinished, "ray", ray=ray, out=out, open_ended=True, compress=compress)
        self.plan = plan
        # Why the folder cannot be replayed, once it is written.
        self._incomplete: list[str] = []
        self._inbox, self._publish = inbox, publish
        self._drain_deadline: float | None = None
        # Sent to the actors, but not yet in the event log.
        self._pods_in_flight: dict[str, PodCommand] = {}
        self._events_in_flight: list[EventCommand] = []
        self._history: list[tuple[Command, float]] = []
        self._published = 0
        self._changed: dict[str, None] = {}
        self._kubectl = kubectl
        self.recorder.observers.add(self)
        if kubectl is not None:
            self.recorder.observers.add(kubectl)

    @property
    def over(self) -> bool:
        if not self._inbox.stopping.is_set():
            return False
        self._drain_deadline = self._drain_deadline or time.monotonic() + _DRAIN_TIMEOUT
        unfinished = (
            (self._kubectl is not None and self._kubectl.stop_writes() > self.now)
            or self._inbox.commands
            or any(command.at <= self.now for command in self._pods_in_flight.values())
            or any(command.event.at <= self.now for command in self._events_in_flight)
        )
        return not unfinished or time.monotonic() > self._drain_deadline

    def start(self) -> None:
        # Ray takes a second to import, and a port that is in use should be reported before that.
        from towtank.actors.engine import RayEngine
        from towtank.actors.lockstep.slowing import SlowingEngine

        fleet, ray, speed = self.plan.fleet, self.ray, self.ray.speed_limit()
        # Kubernetes clients are real programs, whose timeouts are on the wall clock.
        if self._kubectl is None and speed > 1:
            self._fleet: RayEngine | SlowingEngine = SlowingEngine(fleet, speed, ray.address, ray.shards)
        else:
            server = self._kubectl.server if self._kubectl else None
            self._fleet = RayEngine(fleet, speed, ray.address, ray.shards, server=server)
        self.engine, self._fleet.pause = self._fleet, self._send_commands_for
        if self._kubectl is not None and isinstance(self._fleet, RayEngine):
            self._kubectl.start(self._fleet)

    def step(self) -> None:
        self._send_commands()
        super().step()
        self._publish_changes(self.now)

    def close(self, problem: str | None = None) -> Run:
        self._inbox.stopping.set()
        if self._kubectl is not None:
            self._kubectl.stop_writes()
        end = self.now
        self.recorder.never_submitted = [each.entry.teams()[0] for each in self._pods_in_flight.values()]
        run = super().close(problem)
        self._publish_changes(end)
        return replace(run, scenario=run.scenario.model_copy(update={"incomplete": self._incomplete}))

    def on_submitted(self, record: log.Submitted) -> None:
        self._changed[record.pod] = None
        if (command := self._pods_in_flight.pop(record.pod, None)) is not None:
            self._history.append((command, record.at))

    def on_acted(self, record: log.Acted) -> None:
        for command in self._events_in_flight:
            if command.timed[0][1] == record.action and command.event.at <= record.at:
                self._events_in_flight.remove(command)
                self._history.append((command, record.at))
                if self._fleet.exact_time(record.at) is None:
                    self._schedule_end(command, record.at)
                return

    def on_refused(self, record: log.Refused) -> None:
        self._changed[record.name] = None

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if record.name == record.pod:
            self._changed[record.pod] = None

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.role != "delegate" or record.node:
            self._changed[record.pod] = None

    def _send_commands_for(self, seconds: float) -> None:
        """Keep sending commands between steps. Otherwise a steady stream of pods would arrive in bursts."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _BATCH_INTERVAL))
            self._send_commands()

    def _send_commands(self) -> None:
        batch: list[Action] = []
        names: list[str] = []
        for _ in range(len(self._inbox.commands)):
            command = self._inbox.commands.popleft()
            if isinstance(command, PodCommand):
                self._pods_in_flight[command.name] = command
                names.append(command.name)
                # A pod that is submitted later may be due earlier, and need the same objects.
                batch += command.needs
                if not command.at:
                    batch.append(command.submit)
                    continue
            self._fleet.apply(batch)
            batch = []
            if isinstance(command, PodCommand):
                self._fleet.apply([command.submit], command.at)
                continue
            self._events_in_flight.append(command)
            self._fleet.apply([action for due, action in command.timed if due == command.event.at], command.event.at)
            if (began := self._fleet.exact_time(command.event.at)) is not None:
                self._schedule_end(command, began)
        self._fleet.apply(batch)
        if names and self._kubectl is not None:
            self._kubectl.reserve_names(names)

    def _schedule_end(self, command: EventCommand, began: float) -> None:
        """A fault's duration counts from when it really began."""
        if ends := [(due, action) for due, action in command.timed if due > command.event.at]:
            self._fleet.apply([action for _, action in ends], began + ends[0][0] - command.event.at)

    def _publish_changes(self, now: float) -> None:
        rows = self.recorder.pods.rows
        changed = [copy(rows[name]) for name in self._changed if name in rows]
        live = self.engine.live() if self.engine else None
        done = self._history[self._published :]
        self._publish(Update(now, changed, done, live or {}, self.recorder.open_work, self.recorder.stalls))
        self._changed, self._published = {}, len(self._history)

    def scenario_as_run(self, end: float) -> Scenario:
        """The scenario with the clients' pods and events added, at the times that the event log shows."""
        scenario = self.plan.scenario
        workload = list(scenario.workload)
        events: list[Event] = list(scenario.events)
        still_to_come = [(command, command.at) for command in self._pods_in_flight.values() if command.at > end]
        for command, at in (*self._history, *still_to_come):
            when = {"at": rounded(at)}
            if isinstance(command, PodCommand):
                workload.append(command.entry.model_copy(update={"name": command.name, **when}))
            else:
                events.append(command.event.model_copy(update=when))
        # A run that failed may have taken commands later than the time up to which its log is whole.
        last = max(end, self._kubectl.stop_writes() if self._kubectl else 0.0, *(at for _, at in self._history))
        scenario = scenario.model_copy(update={"workload": workload, "events": events, "until": round(last, 6)})
        if self._kubectl is not None:
            scenario = self._kubectl.added_to(scenario)
        self._incomplete = scenario.incomplete
        return scenario
