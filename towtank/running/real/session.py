"""A run with real clusters."""

from contextlib import suppress
from pathlib import Path

from towtank.actors.real.engine import RealEngine
from towtank.errors import WriteError
from towtank.running.real.plan import plan_real
from towtank.running.run import Run
from towtank.running.session import Session
from towtank.scenario.fleet import Plan


class RealSession(Session):
    def __init__(
        self, plan: Plan, real: str, programs: Path, *, out: Path, shards: int | None = None, compress: bool = False
    ) -> None:
        """Raises InputError for what the real clusters cannot honour, and leaves `out` alone then."""
        self._real = plan_real(plan, real, programs, shards)
        super().__init__(plan, "real", out=out, compress=compress)

    def start(self) -> None:
        self.engine = self._real.start(self._out)

    def close(self, problem: str | None = None) -> Run:
        if problem is not None and isinstance(self.engine, RealEngine):
            # The folder has noted a failure to write, and the results are partial already.
            with suppress(WriteError):
                self._take(self.engine.catch_up(self.recorder.end))
        return super().close(problem)
