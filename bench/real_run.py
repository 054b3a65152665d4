"""`towtank run --real`, for benchmarks."""

import shutil
import tempfile
from pathlib import Path

from towtank.running.real.plan import plan_real
from towtank.running.run import Run
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario


def play(scenario: Scenario, real: str, programs: Path) -> Run:
    """The result folder is kept only if the run fails, and the error then names it."""
    planned = plan(scenario)
    start = plan_real(planned, real, programs).start
    folder = Path(tempfile.mkdtemp(prefix="towtank-real-"))
    run = complete(Session(planned, "real", out=folder, start_engine=start))
    shutil.rmtree(folder)
    return run
