"""Starts a local Ray that keeps to loopback and calls nobody, or joins the cluster that the user named."""

import ipaddress
import logging
import os
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from towtank.clusters.sim.errors import EngineError

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DISABLE_IMPORT_WARNING": "1",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    # Ray's default lets any other program on the machine push the actors aside, which shows as lag.
    "RAY_worker_niceness": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "GRPC_VERBOSITY": "NONE",
}
# Despite its name, this is Ray's one way to bind loopback and not the machine's address.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# A Unix socket's path may have 107 bytes, and Ray adds about 70 to that of its folder.
_LONGEST_TEMP_PATH = 24
_OBJECT_STORE_BYTES = 200 * 2**20
_CONNECT_SECONDS = 5.0
# Ray gives its node a fixed 30 s to come up, and does not start it again if it has died meanwhile.
_START_TRIES = 3


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def ray_connection(address: str | None) -> Iterator[str]:
    """Gives the cluster's address. If this process is connected to Ray already, that is used and left open."""
    if address is not None:
        _check_reachable(address)
    local = address is None or _is_loopback(address)
    with mock.patch.dict(os.environ, _QUIET | (_LOOPBACK_ONLY if local else {})):
        import ray

        if ray.is_initialized():
            yield str(ray.get_runtime_context().gcs_address)
            return
        with ExitStack() as stack:
            stack.enter_context(sealed_off() if local else ExitStack())
            stack.enter_context(_joined(address) if address else _started())
            yield str(ray.get_runtime_context().gcs_address)


@contextmanager
def sealed_off() -> Iterator[None]:
    """Ray nodes that are started inside this block listen on loopback, and contact nothing outside."""
    with (
        mock.patch.dict(os.environ, _QUIET | _LOOPBACK_ONLY),
        # Ray reads the variable when it is imported, which may have been earlier.
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage statistics off, Ray starts the dashboard's process, and that
        # asks three cloud metadata services where it runs. No option prevents it.
        mock.patch("ray._private.services.start_api_server", return_value=("", None)),
    ):
        yield


def _joined(address: str) -> ExitStack:
    """Closing what this returns disconnects."""
    with ExitStack() as stack:
        try:
            _connect(stack, {"address": address})
        except Exception as error:
            raise EngineError(f"could not join Ray at {address}: {error}") from error
        return stack.pop_all()


def _started(tries: int = _START_TRIES) -> ExitStack:
    """Closing what this returns ends that Ray."""
    with ExitStack() as stack:
        try:
            _connect(stack, _local_options(stack))
            return stack.pop_all()
        except Exception as error:
            if "timed out" not in str(error):
                raise EngineError(f"could not start Ray: {error}") from error
            if tries == 1:
                raise EngineError(f"could not start Ray in {_START_TRIES} tries: {error}") from error
    return _started(tries - 1)


def _connect(stack: ExitStack, options: dict[str, Any]) -> None:
    import ray

    stack.callback(ray.shutdown)
    with _holding_signals():
        ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)


def _local_options(stack: ExitStack) -> dict[str, Any]:
    base = tempfile.gettempdir()
    folder = Path(tempfile.mkdtemp(prefix="tt-", dir=base if len(base) <= _LONGEST_TEMP_PATH else "/tmp"))
    stack.callback(shutil.rmtree, folder, ignore_errors=True)
    stack.callback(_end_stragglers, folder, {child.pid for child in psutil.Process().children(recursive=True)})
    return {
        "address": "local",
        "num_cpus": usable_cores(),
        # Looking for accelerators is slow, and for a TPU means asking a metadata service.
        "num_gpus": 0,
        "resources": {"TPU": 0},
        "include_dashboard": False,
        "object_store_memory": _OBJECT_STORE_BYTES,
        "_temp_dir": str(folder),
    }


def _end_stragglers(folder: Path, older: set[int]) -> None:
    """End what is left of our own Ray, as after an interrupted start. Its processes all name its folder."""
    ours = []
    for process in psutil.process_iter(["cmdline"]):
        if process.pid not in older and any(f"{folder}/" in word for word in process.info["cmdline"] or ()):
            with suppress(psutil.Error):
                ours += [process, *process.children(recursive=True)]
    for process in ours:
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def _holding_signals() -> Iterator[None]:
    """Ray crashes if it is interrupted while it connects, so the first signal waits until it has.

    Ray is also kept from installing its SIGTERM handler, which would exit without our results.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []

    def hold(number: int, frame: object) -> None:
        if held:
            raise KeyboardInterrupt
        held.append(number)

    before = {number: signal.signal(number, hold) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with mock.patch("ray._private.utils.set_sigterm_handler"):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for pending in held:
            signal.raise_signal(pending)


def _split(address: str) -> tuple[str, str]:
    host, _, port = address.rpartition("://")[2].rpartition(":")
    return host.strip("[]"), port


def _is_loopback(address: str) -> bool:
    host = _split(address)[0]
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    if address == "auto":
        return
    host, port = _split(address)
    if not host or not port.isdigit() or int(port) > 65535:
        raise EngineError(f"{address!r} is not the address of a Ray cluster; write it as HOST:PORT, or auto")
    try:
        socket.create_connection((host, int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise EngineError(f"no Ray cluster answers at {address}: {error.strerror or error}") from None
