"""A private network with only a loopback interface, a file system in memory, and the programs that run there.

Nothing inside can reach the host, and nothing on the host can reach inside. A socket belongs to the network in which
it was made, whichever process holds it. So towtank asks the sandbox for sockets, and listens or connects with those.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from towtank.actors.real import sandbox_init
from towtank.clusters.sim.errors import EngineError

LOOPBACK = "127.0.0.1"
_CHUNK = 1 << 20


class Output:
    """What a program writes. The file has no name, so it cannot be left behind."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115

    def follow(self, *, from_now: bool = False) -> "Follower":
        return Follower(self.file.fileno(), os.fstat(self.file.fileno()).st_size if from_now else 0)

    def save(self, path: Path) -> None:
        with path.open("wb") as copy:
            self.file.seek(0)
            shutil.copyfileobj(self.file, copy)


class Follower:
    def __init__(self, file: int, offset: int) -> None:
        self._file, self._offset, self._unfinished = file, offset, b""

    def new_lines(self) -> list[str]:
        chunks = [self._unfinished]
        while chunk := os.pread(self._file, _CHUNK, self._offset):
            chunks.append(chunk)
            self._offset += len(chunk)
        *lines, self._unfinished = b"".join(chunks).split(b"\n")
        return [line.decode(errors="replace") for line in lines]


class Sandbox:
    """Any thread may use a sandbox."""

    def __init__(self) -> None:
        """Raises EngineError if the kernel does not allow it."""
        # Each program's log, by its name. A restarted program goes on in the same log.
        self.logs: dict[str, Output] = {}
        self._lock = threading.Lock()
        self._line, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            # In a session of its own, Ctrl-C does not reach the programs before towtank has read their logs.
            self._init = subprocess.Popen(
                [sys.executable, "-I", "-S", sandbox_init.__file__], stdin=theirs.fileno(), start_new_session=True
            )
        try:
            self._answer()
        except EngineError as error:
            self.close()
            raise EngineError(
                f"real programs run in private namespaces, which this system refuses ({error}); "
                "allow unprivileged user namespaces, or run as root"
            ) from None

    def socket(self) -> socket.socket:
        """A new TCP socket in the sandbox's network."""
        made = socket.socket(fileno=self._ask("socket")[1][0])
        made.set_inheritable(False)
        return made

    def write(self, name: str, text: str) -> str:
        """Returns the file's path, as the programs see it."""
        self._ask("write", name, text)
        return f"{sandbox_init.HOME}/{name}"

    def cover(self, folder: str, name: str) -> None:
        """From now on, the programs see the written folder `name` in place of the host's `folder`."""
        self._ask("cover", folder, name)

    def spawn(
        self,
        name: str,
        program: Path,
        arguments: Sequence[str],
        variables: Mapping[str, str] = {},
        stdout: Output | None = None,
    ) -> None:
        """The program is told that it is called `name`, which a Kubernetes client then sends as its User-Agent."""
        log = self.logs[name] = self.logs.get(name) or Output()
        files = [(stdout or log).file.fileno(), log.file.fileno()]
        self._ask("spawn", name, str(program), arguments, variables, files=files)

    def kill(self, name: str) -> None:
        self._ask("kill", name)

    def ended(self) -> dict[str, int]:
        """The exit status of each program that has ended without being killed by `kill`."""
        statuses: dict[str, int] = self._ask("ended")[0]
        return statuses

    def stop(self) -> None:
        """Returns when all its processes are gone. The logs can still be read."""
        with self._lock:
            self._line.close()
        self._init.wait()

    def close(self) -> None:
        self.stop()
        for log in self.logs.values():
            log.file.close()

    def _ask(self, *order: object, files: Sequence[int] = ()) -> tuple[Any, list[int]]:
        with self._lock:
            try:
                socket.send_fds(self._line, [json.dumps(order).encode()], files)
                return self._answer()
            except OSError as error:
                raise EngineError(f"the sandbox of the real programs is gone: {error.strerror}") from None

    def _answer(self) -> tuple[Any, list[int]]:
        message, files, _, _ = socket.recv_fds(self._line, sandbox_init.LONGEST_MESSAGE, 1)
        answer = json.loads(message) if message else {"error": "the sandbox of the real programs is gone"}
        if "error" in answer:
            raise EngineError(answer["error"])
        return answer.get("result"), files
