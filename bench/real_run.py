"""`towtank run --real`, for benchmarks."""

import shutil
import tempfile
from pathlib import Path

from towtank.errors import InputError
from towtank.running.real.session import RealSession
from towtank.running.run import Run
from towtank.running.session import complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario


def play(scenario: Scenario, real: str, programs: Path) -> Run:
    """The result folder is kept only if the run fails, and the error then names it."""
    folder = Path(tempfile.mkdtemp(prefix="towtank-real-"))
    try:
        run = complete(RealSession(plan(scenario), real, programs, out=folder))
    except InputError:
        shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)
    return run
