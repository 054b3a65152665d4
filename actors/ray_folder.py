"""The temporary folder of a local Ray, and what removes that Ray if the process that started it is killed.

Ray's agent processes outlive a driver that gets SIGKILL. So the owner of a folder holds an flock on it, which the
kernel drops however the owner ends, and a small cleaner process waits for that lock. If the cleaner is killed too,
the next local Ray to start finds the folder unlocked and removes it.

The cleaner runs this file as a script, so it imports nothing from towtank.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

_PREFIX = "tt-"
# It is created only after the folder is locked, so a folder that has it and is not locked has lost its owner.
_MARKER = "made-by-towtank"
# A Unix socket's path may have 107 bytes, and Ray adds about 70 to that of its folder.
_MAX_PARENT_LENGTH = 24
_KILL_ROUNDS, _EXIT_TIMEOUT = 3, 0.2


@contextmanager
def ray_folder(ray_package: Path) -> Iterator[Path]:
    """A new folder. When the block or this process ends, it is removed along with the Ray processes that use it."""
    parent = Path(tempfile.gettempdir())
    if len(str(parent)) > _MAX_PARENT_LENGTH:
        parent = Path("/tmp")
    for other in parent.glob(f"{_PREFIX}*"):
        _remove_if_abandoned(other, ray_package, wait=False)
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.enter_context(_locked(folder, wait=True))
        (folder / _MARKER).touch()
        # In its own session, so that a signal to our process group does not reach it.
        cleaner = subprocess.Popen(
            [sys.executable, "-P", __file__, folder, ray_package],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.callback(cleaner.wait)
        stack.callback(cleaner.kill)
        stack.callback(_remove, folder, ray_package)
        yield folder


def _remove_if_abandoned(folder: Path, ray_package: Path, *, wait: bool) -> None:
    with suppress(OSError):
        if folder.lstat().st_uid == os.getuid() and (folder / _MARKER).exists():
            with _locked(folder, wait=wait):
                _remove(folder, ray_package)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path, ray_package: Path) -> None:
    # A process may start another just before it is killed, so look again.
    for _ in range(_KILL_ROUNDS):
        if not (processes := _ray_processes(folder, ray_package)):
            break
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, _EXIT_TIMEOUT)
    shutil.rmtree(folder, ignore_errors=True)


def _ray_processes(folder: Path, ray_package: Path) -> list[psutil.Process]:
    """Ray's own programs that use the folder, and their children. Someone's `tail` of a log there is not one."""
    inside = (f"{folder}/", f"{folder.resolve()}/")
    found = []
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or ()
        # Agents and workers replace their command line with a title. They still have their log files open.
        if process.pid != os.getpid() and any(word.startswith(("ray::", f"{ray_package}/")) for word in words):
            with suppress(psutil.Error):
                uses = [*words, *(file.path for file in process.open_files())]
                if any(prefix in text for text in uses for prefix in inside):
                    found += [process, *process.children(recursive=True)]
    return found


if __name__ == "__main__":
    _remove_if_abandoned(Path(sys.argv[1]), Path(sys.argv[2]), wait=True)
