"""Interrupts a user's plugin that never returns, since model time cannot advance while it runs.

Both engines use it. It can only fail a run, so it never changes the results of one that completes.
"""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType

from towtank.clusters.fleet.extensions.guard import CALLS, Call, Overdue

_TICK = 0.25
# How many times a call is interrupted, once a tick, before it is reported as blocked.
_ATTEMPTS = 8
# SIGURG is rarely used, and ignored by default. Unlike an injected exception, a signal also ends a blocking call.
_SIGNAL = getattr(signal, "SIGURG", None)
_DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydevd_bundle")


class Watchdog:
    def __init__(self) -> None:
        # Called on the watchdog's thread with a message about a call that cannot be interrupted.
        self.on_blocked: Callable[[str], object] = lambda message: print(f"towtank: {message}", file=sys.stderr)
        self._thread: threading.Thread | None = None
        self._has_signal = False
        self._overdue: Call | None = None

    def start(self) -> None:
        if _SIGNAL and not self._has_signal and threading.current_thread() is threading.main_thread():
            signal.signal(_SIGNAL, self._on_signal)
            self._has_signal = True
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._watch, name="towtank-watchdog", daemon=True)
            self._thread.start()

    def _watch(self) -> None:
        # Ticks are counted instead of seconds, so that time for which the process was suspended does not count.
        ticks: dict[int, tuple[Call | None, int]] = {}
        pause = threading.Event()
        while not pause.wait(_TICK):
            for thread, call in CALLS.copy().items():
                before, count = ticks.get(thread, (None, 0))
                count = count + 1 if call is not None and call is before and not _is_debugged(thread) else 0
                ticks[thread] = (call, count)
                if call is not None and (late := count - round(Overdue.after * call.patience / _TICK)) >= 0:
                    self._interrupt(thread, call)
                    if late == _ATTEMPTS:
                        self.on_blocked(call.overdue())

    def _interrupt(self, thread: int, call: Call) -> None:
        if _SIGNAL and self._has_signal and thread == threading.main_thread().ident:
            self._overdue = call
            signal.pthread_kill(thread, _SIGNAL)
        elif CALLS[thread] is call:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Overdue))

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._overdue is not None and CALLS.get(threading.get_ident()) is self._overdue:
            raise Overdue


def _is_debugged(thread: int) -> bool:
    """Whether the thread stands at a breakpoint."""
    frame = sys._current_frames().get(thread)
    while frame is not None and str(frame.f_globals.get("__name__")).partition(".")[0] not in _DEBUGGERS:
        frame = frame.f_back
    return frame is not None


WATCHDOG = Watchdog()
