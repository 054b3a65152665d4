"""Runs `towtank serve` as a process of its own, as its users do."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from towtank.errors import InputError, RunError

_TO_END = 120.0


@dataclass(frozen=True)
class Served:
    process: "subprocess.Popen[str]"
    address: str
    metrics: str

    def stop(self) -> str:
        """Returns its closing screen."""
        self.process.terminate()
        return self.wait()

    def wait(self) -> str:
        screen, _ = self.process.communicate(timeout=_TO_END)
        if self.process.returncode:
            raise RunError(f"towtank serve ended with status {self.process.returncode}")
        return screen


@contextmanager
def served(*arguments: str) -> Iterator[Served]:
    """On free ports. The block begins when the fleet is ready, and the fleet does not outlive it."""
    command = [sys.executable, "-m", "towtank", "serve", "--listen", "0", "--metrics", "0", *arguments]
    # In a session of its own, so that Ctrl-C in the terminal reaches it once, through us.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stdout is not None
        try:
            lines = [process.stdout.readline() for _ in range(3)]
            if not all(lines):
                raise (InputError if process.wait() == 2 else RunError)("the fleet did not start")
            yield Served(process, lines[0].split()[-1], lines[1].split()[-1])
        finally:
            if process.poll() is None:
                process.terminate()
                try:
                    process.communicate(timeout=_TO_END)
                finally:
                    process.kill()
