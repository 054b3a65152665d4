"""The user classes that a locustfile builds on."""

import time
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
from towtank.serving.address import LOOPBACK, SERVICE_PORT

# A user that is this many wall seconds behind its schedule logs a warning.
_MAX_DELAY = 1.0

_coordinators: WeakKeyDictionary[Environment, Coordinator] = WeakKeyDictionary()


class FleetUser(User):
    """Its tasks call `submit`. Locust then shows `submit`, `queue` and `schedule` rows for each kind of pod."""

    abstract = True
    host = f"{LOOPBACK}:{SERVICE_PORT}"
    # Stop the fleet with the test, so that the result folder and locust's statistics end at the same instant.
    stop_fleet: ClassVar[bool] = False

    @classmethod
    def configure(cls, options: Namespace) -> None:
        """Called in every process as a test starts. Override it to set the class's attributes from your own flags."""

    def submit(self, kind: str, **pod: Any) -> None:
        """Send a pod, written as in a scenario's workload, and return at once. `kind` names its rows."""
        if (submitter := _coordinators[self.environment].submitter) is not None:
            submitter.submit(pod_message(kind, pod))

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
    # When every schedule is over, the test ends as soon as no pod waits, or after this long.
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
            began, warned = time.monotonic(), False
            for at, pod in self._schedule.pods(coordinator.worker, next(coordinator.users)):
                # Counted from the start, so that one late pod does not shift the rest.
                early = began + at / coordinator.speed - time.monotonic()
                gevent.sleep(max(0.0, early))
                if early < -_MAX_DELAY and not warned:
                    warned = True
                    logger.warning("This process is %.1f s behind its schedule; add workers", -early)
                submitter.submit(pod)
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
