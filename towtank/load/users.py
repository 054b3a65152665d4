"""The user classes that a locustfile builds on."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import gevent
from gevent.event import Event
from locust import User, events, task
from locust.env import Environment

from towtank.load.client import logger, pod_message
from towtank.load.coordinator import Coordinator
from towtank.load.schedule import Schedule
from towtank.serving.access import LOOPBACK, SERVICE_PORT

_coordinators: WeakKeyDictionary[Environment, Coordinator] = WeakKeyDictionary()


class FleetUser(User):
    """Its tasks call `submit`. Locust then shows `submit`, `queue` and `schedule` rows for each kind of pod."""

    abstract = True
    host = f"{LOOPBACK}:{SERVICE_PORT}"
    # Stop the fleet with the test, so that the result folder and locust's statistics end at the same instant.
    stop_fleet: ClassVar[bool] = False
    # The model time at which its last `sleep` ends. It wakes a little sooner, and its pods are sent with this time.
    _awake_at = 0.0

    @classmethod
    def configure(cls, options: Namespace) -> None:
        """Called in every process as a test starts. Override it to set the class's attributes from your own flags."""

    def submit(self, kind: str, **pod: Any) -> None:
        """Send a pod, written as in a scenario's workload, and return at once. `kind` names its rows."""
        if (submitter := _coordinators[self.environment].submitter) is not None:
            submitter.submit(pod_message(kind, pod), self._awake_at)

    def sleep(self, seconds: float) -> None:
        """Wait by the fleet's clock. Locust's own `wait_time` is by the wall clock."""
        coordinator = _coordinators[self.environment]
        if (submitter := coordinator.submitter) is not None:
            self._awake_at = round(max(self._awake_at, submitter.clock.read()) + seconds, 6)
            gevent.sleep(0)
            submitter.clock.sleep_until(self._awake_at - coordinator.lead)

    @classmethod
    def _prepare(cls, options: Namespace) -> None:
        cls.configure(options)


class ScheduledUser(FleetUser):
    """Submits on a schedule, however long the queue is. The rate applies to each user."""

    abstract = True
    # As in a scenario's workload, in model time. Without `for`, it goes on until locust stops.
    arrivals: ClassVar[Mapping[str, Any]] = {"rate": 1}
    mix: ClassVar[Sequence[Mapping[str, Any]]] = [{"name": "ordinary"}]
    seed: ClassVar[int] = 1
    # When every schedule is over, the test ends as soon as no pod waits, or after this long. With `stop_fleet`
    # it also waits for the pods to finish.
    drain: ClassVar[str | float] = "30s"

    _schedule: ClassVar[Schedule]

    @classmethod
    def _prepare(cls, options: Namespace) -> None:
        cls.configure(options)
        cls._schedule = Schedule.parse(cls.arrivals, cls.mix, cls.seed, cls.drain)

    @task
    def _follow_schedule(self) -> None:
        coordinator = _coordinators[self.environment]
        if (submitter := coordinator.submitter) is not None:
            clock, lead = submitter.clock, coordinator.lead
            began = due = coordinator.start_of_schedule(clock)
            warned = False
            for at, pod in self._schedule.pods(coordinator.worker, next(coordinator.users)):
                due = began + at
                clock.sleep_until(due - lead)
                if clock.now > due and not warned:
                    warned = True
                    logger.warning("This process is %.1f s behind its schedule; add workers", clock.now - due)
                submitter.submit(pod, due)
                # The clock and the answers are read by other greenlets.
                gevent.sleep(0)
            clock.sleep_until(due)
            coordinator.user_done(self._schedule.drain)
        Event().wait()


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def _keep_to_loopback(parser: ArgumentParser) -> None:
    """By default locust listens on every interface. Its own flags can still override this."""
    parser.set_defaults(web_host=LOOPBACK, master_bind_host=LOOPBACK)


@events.init.add_listener  # type: ignore[untyped-decorator]
def _attach(environment: Environment, **_: object) -> None:
    if classes := [each for each in environment.user_classes if issubclass(each, FleetUser)]:
        _coordinators[environment] = Coordinator(environment, classes)
        # gevent last read the clock before our imports, so the time that they took would count towards --run-time.
        gevent.get_hub().loop.update_now()
