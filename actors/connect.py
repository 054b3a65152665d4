"""Starts a local Ray that uses only loopback, or joins the cluster that the user named."""

import ipaddress
import logging
import os
import pkgutil
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

from towtank.actors.ray_folder import ray_folder
from towtank.clusters.sim.errors import EngineError

_RAY_SETTINGS = {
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
    with mock.patch.dict(os.environ, _RAY_SETTINGS | (_LOOPBACK_ONLY if local else {})):
        # Ray reads these variables when it is imported, which also takes a second. So it is imported only here.
        import ray

        if ray.is_initialized():
            yield str(ray.get_runtime_context().gcs_address)
            return
        with ExitStack() as stack:
            stack.enter_context(sealed_off() if local else ExitStack())
            stack.enter_context(_join(address) if address else _start_local())
            yield str(ray.get_runtime_context().gcs_address)


@contextmanager
def sealed_off() -> Iterator[None]:
    """Ray nodes that are started inside this block listen on loopback, contact nothing outside, and stop with us."""
    with (
        mock.patch.dict(os.environ, _RAY_SETTINGS | _LOOPBACK_ONLY),
        # Ray reads the variable when it is imported, which may have been earlier.
        _patch_ray("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage statistics off, Ray starts the dashboard's process, and that
        # asks three cloud metadata services where it runs. No option prevents it.
        _patch_ray("ray._private.services.start_api_server", lambda *_, **__: ("", None)),
        # Nothing here scales Ray or reads its workers' output, and each of these processes takes a second to start.
        _patch_ray("ray._private.node.Node.start_monitor", lambda _: None),
        _patch_ray("ray._private.node.Node.start_log_monitor", lambda _: None),
        # A SIGTERM to our whole process group must not stop Ray before the run has fetched its results.
        _patch_ray("ray._private.services.ConsolePopen", partial(subprocess.Popen, process_group=0)),
    ):
        yield


def _patch_ray(name: str, replacement: object) -> AbstractContextManager[object]:
    """Replace a private name of Ray's. pyproject.toml allows only the versions that are known to have these."""
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        raise EngineError(
            f"towtank does not work with Ray {version('ray')}, which has no {name}; "
            "install towtank again with pip, which picks a version of Ray that it supports"
        ) from None
    return mock.patch(name, replacement)


def _join(address: str) -> ExitStack:
    """Connect to a cluster. Closing the result disconnects."""
    with ExitStack() as stack:
        try:
            _connect(stack, {"address": address})
        except Exception as error:
            raise EngineError(f"could not join Ray at {address}: {error}") from error
        return stack.pop_all()


def _start_local(tries: int = _START_TRIES) -> ExitStack:
    """Start a local Ray. Closing the result stops it."""
    with ExitStack() as stack:
        try:
            _connect(stack, _local_options(stack))
            return stack.pop_all()
        except Exception as error:
            if "timed out" not in str(error):
                raise EngineError(f"could not start Ray: {error}") from error
            if tries == 1:
                raise EngineError(f"could not start Ray in {_START_TRIES} tries: {error}") from error
    return _start_local(tries - 1)


def _connect(stack: ExitStack, options: dict[str, Any]) -> None:
    import ray

    stack.callback(ray.shutdown)
    with _deferring_signals():
        ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)


def _local_options(stack: ExitStack) -> dict[str, Any]:
    import ray

    folder = stack.enter_context(ray_folder(Path(ray.__file__).parent))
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


@contextmanager
def _deferring_signals() -> Iterator[None]:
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
        with _patch_ray("ray._private.utils.set_sigterm_handler", lambda *_: None):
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
