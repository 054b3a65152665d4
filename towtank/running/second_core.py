"""The virtual engine in a child process, so that the log is analysed and written on another core while the model runs.

The child never waits to be told how far it may go. It works out the end of the run from the log, as its parent does.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec
from msgspec.structs import replace

from towtank.analysis.jobs import JobTable
from towtank.analysis.observer import Dispatcher
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.engine import VirtualEngine
from towtank.clusters.fleet.log import Record
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.scope import ComponentError, describe_failure
from towtank.running.ending import Ending
from towtank.scenario.fleet import Plan

# The child sends its records when it has this many, or after this many wall seconds.
_BATCH, _LONGEST_SILENCE = 500, 0.1
# How long a run that is broken off waits for the child to count its API calls, in wall seconds.
_PATIENCE = 2.0


class _Batch(msgspec.Struct, array_like=True):
    # The log is complete up to this model time.
    now: float
    records: list[Record]
    # The fleet has stopped, and these records count its API calls.
    is_last: bool = False
    failure: str = ""


def can_use_second_core(plan: Plan) -> bool:
    """A fork is safe only on Linux, and without threads. Users' code stays where it can be watched and debugged."""
    alone = threading.active_count() == 1 and not plan.fleet.extensions
    return alone and sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1


class SecondCoreEngine:
    def __init__(self, plan: Plan) -> None:
        self.now = plan.fleet.start
        self._decode = msgspec.msgpack.Decoder(_Batch).decode
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._child = context.Process(target=_run_model, args=(plan, theirs), daemon=True)
        self._child.start()
        theirs.close()
        # The records that came with a failure.
        self._kept: list[Record] = []

    def advance(self, limit: float) -> list[Record]:
        if (batch := self._receive(_LONGEST_SILENCE)) is None:
            return []
        self.now = batch.now
        if batch.failure:
            self._kept = batch.records
            raise ComponentError(batch.failure)
        return batch.records

    def apply(self, actions: Sequence[Action], at: float = 0.0) -> None:
        raise EngineError("a fleet that runs ahead of its log takes only the events of its scenario")

    def finish(self) -> list[Record]:
        """If the run was broken off, the child is a little ahead. Only its counts of calls are taken from that part."""
        try:
            with suppress(OSError):
                self._pipe.send_bytes(b"stop")
            # An interrupt may have come in the middle of a batch, after which nothing can be read.
            with suppress(EngineError, msgspec.DecodeError):
                while (batch := self._receive(_PATIENCE)) is not None:
                    if batch.is_last:
                        return self._kept + [replace(record, at=self.now) for record in batch.records]
            return self._kept
        finally:
            self._child.kill()
            self._child.join()
            self._pipe.close()

    def live(self) -> None:
        return None

    def _receive(self, patience: float) -> _Batch | None:
        try:
            return self._decode(self._pipe.recv_bytes()) if self._pipe.poll(patience) else None
        except (EOFError, OSError):
            self._child.join()
            killed = self._child.exitcode == -signal.SIGKILL
            why = "was killed, perhaps for lack of memory" if killed else f"ended with status {self._child.exitcode}"
            raise EngineError(f"the process that runs the model {why}") from None


def _run_model(plan: Plan, pipe: Connection) -> None:
    # The parent decides when to stop. This process must not keep the result folder's lock, or the parent's end of the
    # pipe, whose closing tells it that the parent has died.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    os.closerange(3, pipe.fileno())
    os.closerange(pipe.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    with suppress(OSError):
        _send_log(plan, pipe)
        pipe.poll(None)
    # Unwinding the tasks of a wide fleet would take seconds, and nobody would see the result.
    os._exit(0)


def _send_log(plan: Plan, pipe: Connection) -> None:
    pods, jobs, encode = PodTable(), JobTable(), msgspec.msgpack.Encoder().encode
    ending = Ending(plan, pods, jobs)
    # What is built now lives to the end, so looking for cycles in it is wasted.
    gc.disable()
    observers, engine = Dispatcher([pods, jobs, ending]), VirtualEngine(plan.fleet)
    gc.freeze()
    gc.enable()
    batch, send_at = _Batch(engine.now, []), 0.0
    try:
        while engine.now < (end := ending.at):
            records = engine.advance(end)
            observers.feed(records)
            batch.now = engine.now
            batch.records += records
            if len(batch.records) >= _BATCH or time.monotonic() >= send_at:
                pipe.send_bytes(encode(batch))
                batch, send_at = _Batch(engine.now, []), time.monotonic() + _LONGEST_SILENCE
                if pipe.poll():
                    break
    except OSError:
        raise
    except Exception as error:
        if not isinstance(error, ComponentError):
            traceback.print_exc()
        batch.failure = describe_failure(error)
        batch.records += engine.take_records()
        batch.now = engine.now
    pipe.send_bytes(encode(batch))
    pipe.send_bytes(encode(_Batch(engine.now, engine.count_calls(), is_last=True)))
