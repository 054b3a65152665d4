"""`towtank advise`."""

from pathlib import Path

import click

from towtank.advising.advice import advise
from towtank.advising.folder import ADVICE, BEST, INDEX, write_advice
from towtank.advising.text import advice_lines
from towtank.cli.options import fresh_folder, out_option, ray_address_option, takes_scenario, workers_option
from towtank.cli.progress import Interrupts, StatusLine
from towtank.files.output import OutputFolder
from towtank.running.batch import start_workers
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.terminal import console, printer


@click.command("advise")
@takes_scenario
@click.option(
    "--seeds", type=click.IntRange(2, 1000), default=5, metavar="N", help="Seeds for each change; by default 5."
)
@click.option("--patches", is_flag=True, help="Also try the switches, which need a patch upstream.")
@workers_option
@ray_address_option
@out_option("The folder")
def command(
    scenario: Scenario, seeds: int, patches: bool, workers: int | None, ray_address: str | None, out: Path | None
) -> None:
    """Find the changes that would shorten SCENARIO's waits, test each on the same seeds, and rank them."""
    # A mistake in the scenario should not have to wait for Ray to start.
    planned = plan(scenario)
    with OutputFolder(out or fresh_folder(scenario, "-advice"), ADVICE) as folder:
        with Interrupts(), start_workers(ray_address, workers) as pool, StatusLine() as status:

            def progress(stage: str, done: int, total: int) -> None:
                status.count_runs(done, total, f"{stage}: ")

            advice = advise(planned, seeds, pool, progress, with_patches=patches)
        folder.clear()
        write_advice(folder.path, advice)
    say = printer(console())
    for line, style in advice_lines(advice):
        say(line, style)
    say(f"\nBest scenario: {folder.path / BEST}\nAll figures:   {folder.path / INDEX}")
