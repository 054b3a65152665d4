"""A run that takes orders between its steps, and remembers them as a scenario."""

import time
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, cast

from towtank.clusters.fleet import log
from towtank.clusters.fleet.actions import Action
from towtank.running.folder import SCENARIO
from towtank.running.run import Run
from towtank.running.session import RayOptions, Session
from towtank.scenario.events import Event
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario
from towtank.serving.orders import EventOrder, Inbox, Order, PodOrder, Update

if TYPE_CHECKING:
    from towtank.actors.engine import RayEngine

# Wall seconds: between two batches of orders, and at most between a stop and the end of the run.
_BATCH_INTERVAL, _LAST_ORDERS = 0.01, 10.0


class LiveSession(Session):
    def __init__(self, plan: Plan, ray: RayOptions, out: Path, inbox: Inbox, publish: Callable[[Update], None]) -> None:
        super().__init__(plan, "ray", ray=ray, out=out, open_ended=True)
        self._inbox, self._publish = inbox, publish
        self._give_up: float | None = None
        # Passed on to the actors, but not yet in the log.
        self._pods_out: dict[str, PodOrder] = {}
        self._events_out: list[EventOrder] = []
        self._history: list[tuple[Order, float]] = []
        self._published = 0
        self._changed: dict[str, None] = {}
        self.recorder.observers.add(self)

    @property
    def over(self) -> bool:
        if not self._inbox.stopping.is_set():
            return False
        self._give_up = self._give_up or time.monotonic() + _LAST_ORDERS
        owed = self._inbox.orders or self._pods_out or any(order.event.at <= self.now for order in self._events_out)
        return not owed or time.monotonic() > self._give_up

    def start(self) -> None:
        super().start()
        self._fleet = cast("RayEngine", self.engine)
        self._fleet.pause = self._pass_on_for

    def step(self) -> None:
        self._pass_on()
        super().step()
        self._announce(self.now)

    def close(self, problem: str | None = None) -> Run:
        self._inbox.stopping.set()
        end = self.now
        run = super().close(problem)
        self._announce(end)
        assert run.folder is not None
        (run.folder / SCENARIO).write_text(self._replay(end).to_yaml(), encoding="utf-8")
        return run

    def on_submitted(self, record: log.Submitted) -> None:
        self._changed[record.pod] = None
        if (order := self._pods_out.pop(record.pod, None)) is not None:
            self._history.append((order, record.at))

    def on_acted(self, record: log.Acted) -> None:
        for order in self._events_out:
            if order.timed[0][1] == record.action and order.event.at <= record.at:
                self._events_out.remove(order)
                self._history.append((order, record.at))
                # Only now is it known when a fault that lasts a while is to end.
                if ends := [(due, action) for due, action in order.timed if due > order.event.at]:
                    self._fleet.apply([action for _, action in ends], record.at + ends[0][0] - order.event.at)
                return

    def on_refused(self, record: log.Refused) -> None:
        self._changed[record.name] = None

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if record.name == record.pod:
            self._changed[record.pod] = None

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.role != "delegate" or record.node:
            self._changed[record.pod] = None

    def _pass_on_for(self, seconds: float) -> None:
        """Orders do not wait for the next step, or pods would arrive in clumps that their clients never sent."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _BATCH_INTERVAL))
            self._pass_on()

    def _pass_on(self) -> None:
        batch: list[Action] = []
        for _ in range(len(self._inbox.orders)):
            order = self._inbox.orders.popleft()
            if isinstance(order, PodOrder):
                self._pods_out[order.name] = order
                batch += order.actions
                continue
            self._events_out.append(order)
            self._fleet.apply(batch)
            self._fleet.apply([action for due, action in order.timed if due == order.event.at], order.event.at)
            batch = []
        if batch:
            self._fleet.apply(batch)

    def _announce(self, now: float) -> None:
        rows = self.recorder.pods.rows
        changed = [copy(rows[name]) for name in self._changed if name in rows]
        live = self.engine.live() if self.engine else None
        self._publish(Update(now, changed, self._history[self._published :], live or {}))
        self._changed, self._published = {}, len(self._history)

    def _replay(self, end: float) -> Scenario:
        """The scenario that does by itself what the clients did, at the times that the log shows."""
        scenario = self.plan.scenario
        workload = list(scenario.workload)
        events: list[Event] = list(scenario.events)
        for order, at in self._history:
            when = {"at": round(max(0.0, at), 6)}
            if isinstance(order, PodOrder):
                workload.append(order.entry.model_copy(update={"name": order.name, **when}))
            else:
                events.append(order.event.model_copy(update=when))
        return scenario.model_copy(update={"workload": workload, "events": events, "until": round(end, 6)})
