"""Starts and ends a load test, whether locust runs alone or as a master with workers.

Workers only submit. The master, or a lone locust, watches all of the test's pods and reports their latencies, so
each pod is counted once, even if its worker dies.
"""

import itertools
import secrets
import sys
import time
from collections import Counter
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import gevent
import grpc
from gevent.event import AsyncResult
from locust.env import Environment
from locust.runners import STATE_RUNNING, MasterRunner, WorkerRunner

from towtank.actors.generated import service_pb2 as pb
from towtank.errors import BAD_INPUT, RUN_FAILED, InputError
from towtank.load.chart import add_to_pages, chart
from towtank.load.client import FleetClock, Submitter, connect, logger, problem_of
from towtank.load.watcher import PodWatcher
from towtank.serving.access import VARIABLE

# Locust sends its options to the workers with each test. This extra option holds the pods' prefix and the speed.
_TEST_OPTION = "towtank_test"
_BEGIN, _DONE, _HALT, _HALTED = "towtank-begin", "towtank-done", "towtank-halt", "towtank-halted"
# A private method of locust's workers. pyproject.toml allows only the versions that are known to have it.
_SEND_STATS = "_send_stats"
# A pod is sent ahead with its time, so that it arrives on schedule however busy this process is. This is how far ahead,
# in wall seconds at the fleet's highest speed.
_LEAD = 1.0
# Wall seconds.
_START_TIMEOUT, _CALL_TIMEOUT, _STOP_TIMEOUT, _POLL_INTERVAL = 120.0, 10.0, 300.0, 0.1


class Coordinator:
    def __init__(self, environment: Environment, user_classes: list[Any]) -> None:
        assert environment.runner is not None
        if not hasattr(WorkerRunner, _SEND_STATS):
            logger.error(
                "towtank does not work with locust %s, which has no WorkerRunner.%s; "
                "install towtank again with pip, which picks a version of locust that it supports",
                version("locust"),
                _SEND_STATS,
            )
            sys.exit(RUN_FAILED)
        self._environment, self._runner, self._classes = environment, environment.runner, user_classes
        self.submitter: Submitter | None = None
        self._speed = 1.0
        self._began: AsyncResult[float] = AsyncResult()
        self.users = itertools.count()
        self._watcher: PodWatcher | None = None
        # The chart of the test that ended last.
        self._last_chart = chart([], [], 0.0)
        # For each worker, how many of its users have finished their schedule.
        self._done: Counter[str] = Counter()
        self._halted = 0
        events: Any = environment.events
        events.test_start.add_listener(self._start)
        events.test_stopping.add_listener(self._stop)
        self._runner.register_message(_BEGIN, lambda msg, **_: self._began.set(msg.data))
        if isinstance(self._runner, WorkerRunner):
            self._runner.register_message(_HALT, self._on_halt, concurrent=True)
        else:
            events.spawning_complete.add_listener(self._begin)
            self._runner.register_message(_DONE, self._on_done)
            self._runner.register_message(_HALTED, self._on_halted)
            add_to_pages(environment, self._draw)
            try:
                self._configure()
            except InputError as error:
                logger.error("%s", error)
                sys.exit(BAD_INPUT)

    @property
    def worker(self) -> int:
        return int(self._runner.worker_index) if isinstance(self._runner, WorkerRunner) else 0

    @property
    def lead(self) -> float:
        """How many model seconds before its time a pod is sent."""
        return _LEAD * self._speed

    def start_of_schedule(self, clock: FleetClock) -> float:
        """Locust starts users by the wall clock, which a faster fleet would leave far apart. So they begin together."""
        if self._speed > 1 and (began := self._began.get() or 0.0) > clock.read():
            return began
        return round(clock.read() + self.lead, 3)

    def user_done(self, drain: float) -> None:
        """When the last user's schedule is over, its pods get `drain` model seconds, and then the test ends."""
        self._runner.send_message(_DONE, drain)

    def _start(self, **_: object) -> None:
        environment = self._environment
        options = vars(environment.parsed_options)
        host = environment.host or self._classes[0].host
        self.users, self._done, self._began = itertools.count(), Counter(), AsyncResult()
        if not isinstance(self._runner, WorkerRunner):
            options[_TEST_OPTION] = None
            try:
                self._configure()
                options[_TEST_OPTION] = self._start_watching(host)
            except InputError as error:
                self._end(str(error), BAD_INPUT)
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.UNAUTHENTICATED:
                    self._end(f"the fleet at {host} needs its token; set {VARIABLE} as for `towtank serve`", BAD_INPUT)
                    return
                self._end(f"no fleet answers at {host}; start `towtank serve`, or correct --host ({error.code().name})")
        elif options.get(_TEST_OPTION):
            self._configure()
        if shared := options.get(_TEST_OPTION):
            self._speed = shared["speed"]
            if not isinstance(self._runner, MasterRunner):
                self.submitter = Submitter(environment, host, f"{shared['prefix']}{self.worker}-")

    def _begin(self, **_: object) -> None:
        if self._watcher is not None:
            self._runner.send_message(_BEGIN, round(self._stats().now + self.lead, 3))

    def _configure(self) -> None:
        for user_class in self._classes:
            user_class._prepare(self._environment.parsed_options)

    def _start_watching(self, host: str) -> dict[str, Any]:
        self._channel, self._stub = connect(host)
        stats = self._stub.GetStats(pb.GetStatsRequest(), timeout=_START_TIMEOUT)
        prefix = f"load-{secrets.token_hex(3)}-"
        logger.info(
            "Driving %r, with %d targets, at %s; pods are named %s*", stats.scenario, stats.targets, host, prefix
        )
        watcher = self._watcher = PodWatcher(self._environment.events, self._stub, prefix)
        watcher.watch.link(lambda _: self._on_watch_ended(watcher))
        return {"prefix": prefix, "speed": stats.speed}

    def _on_watch_ended(self, watcher: PodWatcher) -> None:
        if watcher is self._watcher:
            self._end(f"the fleet went away ({watcher.problem})" if watcher.problem else "the fleet was stopped")

    def _on_done(self, msg: Any, **_: object) -> None:
        if self._watcher is not None and not self._done:
            gevent.spawn(self._drain, self._watcher, msg.data)
        self._done[msg.node_id] += 1

    def _all_done(self) -> bool:
        runner = self._runner
        if runner.state != STATE_RUNNING:
            return False
        if isinstance(runner, MasterRunner):
            return all(self._done[worker.id] >= worker.user_count for worker in runner.clients.running)
        return self._done.total() >= runner.user_count

    def _drain(self, watcher: PodWatcher, seconds: float) -> None:
        while watcher is self._watcher and not self._all_done():
            gevent.sleep(_POLL_INTERVAL)
        if watcher is not self._watcher:
            return
        self._halt()
        # The watch may not have delivered the last submitted pods yet.
        watcher.catch_up()
        deadline = watcher.now + seconds
        while watcher is self._watcher and watcher.now < deadline and (watcher.waiting or self._work_goes_on()):
            gevent.sleep(_POLL_INTERVAL)
        if watcher is self._watcher:
            self._end()

    @property
    def _stops_fleet(self) -> bool:
        return any(user_class.stop_fleet for user_class in self._classes)

    def _work_goes_on(self) -> bool:
        """Stopping the fleet would cut off pods that still run, and leave their waits unknown."""
        return self._stops_fleet and self._stats().open_work > 0

    def _stats(self) -> pb.Stats:
        """They are empty if the fleet has gone, which the watch reports."""
        with suppress(grpc.RpcError):
            return self._stub.GetStats(pb.GetStatsRequest(), timeout=_CALL_TIMEOUT)
        return pb.Stats()

    def _draw(self) -> str:
        if (watcher := self._watcher) is None:
            return self._last_chart
        return chart(watcher.queue_latencies, self._stats().stalls, watcher.now)

    def _end(self, problem: str | None = None, status: int = RUN_FAILED) -> None:
        headless = getattr(self._environment.parsed_options, "headless", False)
        if problem is not None:
            logger.error("%s", problem)
            if headless:
                self._environment.process_exit_code = status
        gevent.spawn(self._runner.quit if headless else self._runner.stop)

    def _stop(self, **_: object) -> None:
        watcher, self._watcher = self._watcher, None
        self._halt()
        if watcher is None:
            return
        stats = pb.Stats()
        try:
            if watcher.watch.ready():
                return
            if self._stops_fleet:
                stats = self._stub.Stop(pb.StopRequest(), timeout=_STOP_TIMEOUT)
                watcher.watch.join(_CALL_TIMEOUT)
            else:
                stats = self._stub.GetStats(pb.GetStatsRequest(), timeout=_CALL_TIMEOUT)
            if not stats.trusted:
                logger.warning("NOT TRUSTED: the emulator ran %.0f ms behind its clock at p99", stats.lag_p99 * 1000)
        except grpc.RpcError as error:
            logger.error("the fleet did not answer at the end: %s", problem_of(error))
        finally:
            watcher.finish()
            self._last_chart = chart(watcher.queue_latencies, stats.stalls, watcher.now)
            self._channel.close()

    def _halt(self) -> None:
        """Stop submitting in every process, and wait until all submissions have been answered."""
        if self.submitter is not None:
            submitter, self.submitter = self.submitter, None
            submitter.close(_CALL_TIMEOUT)
        if isinstance(self._runner, MasterRunner):
            self._halted, deadline = 0, time.monotonic() + _CALL_TIMEOUT
            self._runner.send_message(_HALT)
            while self._halted < self._runner.worker_count and time.monotonic() < deadline:
                gevent.sleep(_POLL_INTERVAL)

    def _on_halt(self, **_: object) -> None:
        self._halt()
        # A master that quits waits only half a second for the last statistics, so they are sent now.
        getattr(self._runner, _SEND_STATS)()
        self._runner.send_message(_HALTED)

    def _on_halted(self, **_: object) -> None:
        self._halted += 1
