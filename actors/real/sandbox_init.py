"""The first process of a sandbox. It is run as a script, and imports nothing of towtank.

It enters new network, mount and PID namespaces, and then does as it is told over the socket on its standard input.
When that socket closes, however towtank ended, this process ends. The kernel then kills every other process of the
PID namespace, and frees the network and the file system.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

# Every Linux has this folder, so a file system of the sandbox's own can be mounted there without making one.
HOME = "/dev/shm"
LONGEST_MESSAGE = 1 << 17

_NEW_MOUNTS, _NEW_USERS, _NEW_PIDS, _NEW_NETWORK = 0x20000, 0x10000000, 0x20000000, 0x40000000
_RECURSIVE_AND_PRIVATE, _BIND = 0x4000 | 0x40000, 0x1000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1
_SET_PARENT_DEATH_SIGNAL = 1


def _libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _isolate() -> None:
    user, group = os.getuid(), os.getgid()
    # Root needs no user namespace, and inside one it would lose the right to read other users' files.
    try:
        _libc("unshare", _NEW_MOUNTS | _NEW_PIDS | _NEW_NETWORK)
    except PermissionError:
        _libc("unshare", _NEW_USERS | _NEW_MOUNTS | _NEW_PIDS | _NEW_NETWORK)
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    _libc("mount", None, b"/", None, ctypes.c_ulong(_RECURSIVE_AND_PRIVATE), None)
    _libc("mount", b"towtank", HOME.encode(), b"tmpfs", ctypes.c_ulong(0), b"mode=0700")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


class _Orders:
    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def write(self, name: str, text: str) -> None:
        path = Path(HOME, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def cover(self, folder: str, name: str) -> None:
        _libc("mount", f"{HOME}/{name}".encode(), folder.encode(), None, ctypes.c_ulong(_BIND), None)

    def spawn(self, name: str, program: str, arguments: list[str], variables: dict[str, str], *output: int) -> None:
        self._processes[name] = subprocess.Popen(
            [name, *arguments],
            executable=program,
            stdin=subprocess.DEVNULL,
            stdout=output[0],
            stderr=output[1],
            cwd=HOME,
            env={"HOME": HOME, "TMPDIR": HOME, "TZ": "UTC", **variables},
        )

    def kill(self, name: str) -> None:
        if (process := self._processes.pop(name, None)) is not None:
            process.kill()
            process.wait()

    def ended(self) -> dict[str, int]:
        return {name: process.returncode for name, process in self._processes.items() if process.poll() is not None}


def _obey(line: socket.socket) -> None:
    orders = _Orders()
    line.send(b"{}")
    while True:
        message, files, _, _ = socket.recv_fds(line, LONGEST_MESSAGE, 2)
        if not message:
            return
        order, *arguments = json.loads(message)
        answer: dict[str, Any] = {}
        made = []
        try:
            if order == "socket":
                made.append(socket.socket().detach())
            else:
                answer["result"] = getattr(orders, order)(*arguments, *files)
        except OSError as error:
            answer["error"] = str(error)
        socket.send_fds(line, [json.dumps(answer).encode()], made)
        for file in files + made:
            os.close(file)


def main() -> None:
    line = socket.socket(fileno=sys.stdin.fileno())
    try:
        _isolate()
    except OSError as error:
        line.send(json.dumps({"error": str(error)}).encode())
        return
    # Only children enter a new PID namespace.
    if child := os.fork():
        line.close()
        os.waitpid(child, 0)
    else:
        _libc("prctl", _SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
        _obey(line)


if __name__ == "__main__":
    main()
