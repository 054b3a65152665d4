"""`towtank run`."""

from pathlib import Path

import click

from towtank.cli.interrupts import Interrupts
from towtank.cli.options import compress_option, fresh_folder, takes_ray, takes_scenario
from towtank.cli.progress import RunProgress
from towtank.errors import InputError, RunError
from towtank.report.screen import show
from towtank.running.session import EngineName, RayOptions, Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario


@click.command("run")
@takes_scenario
@click.option("--engine", type=click.Choice(["virtual", "ray"]), help="virtual (the default) or ray.")
@takes_ray
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="The result folder; by default under runs/."
)
@compress_option
@click.option("--strict", is_flag=True, help="Exit with status 1 if there are findings.")
def command(
    scenario: Scenario, engine: EngineName | None, ray: RayOptions, out: Path | None, compress: bool, strict: bool
) -> int:
    """Run SCENARIO, a file or a built-in name, and say how long pods waited and why."""
    engine = engine or ("ray" if ray.address else "virtual")
    if engine == "virtual" and (ray.address or ray.shards):
        raise InputError("--ray-address and --shards belong to the ray engine; add --engine ray")
    out = out or fresh_folder(scenario)
    session = Session(plan(scenario), engine, ray=ray, out=out, compress=compress)
    with Interrupts() as interrupts, RunProgress(session) as progress:

        def after_step(session: Session) -> None:
            interrupts.defer()
            progress.update()
            if interrupts.requested:
                raise RunError("interrupted")

        try:
            run = complete(session, after_step)
        except KeyboardInterrupt:
            raise RunError(f"interrupted; the results so far are in {out}, marked partial") from None
    show(run)
    return 1 if strict and run.findings else 0
