"""Runs the sides of a comparison on their seeds, and shows how far that has come."""

from towtank.analysis.comparison.sides import Side
from towtank.cli.interrupts import Interrupts
from towtank.cli.progress import StatusLine
from towtank.running.batch import start_workers
from towtank.sweeping.seeds import SeededRuns
from towtank.terminal import counted


def run_with_progress(runs: SeededRuns, ray_address: str | None, workers: int | None) -> list[Side]:
    with Interrupts(), start_workers(ray_address, workers) as pool, StatusLine() as status:
        status.postpone()

        def progress(done: int, total: int) -> None:
            if status.due:
                status.say(f"{done:,} of {counted(total, 'run')}")

        return runs.run(pool, progress)
