"""`towtank run`."""

from functools import partial
from pathlib import Path

import click

from towtank.analysis.figures import failed
from towtank.cli.options import compress_option, fresh_folder, out_option, takes_ray, takes_scenario
from towtank.cli.progress import Interrupts, StatusLine
from towtank.errors import InputError, RunError
from towtank.report.screen import show
from towtank.running.session import EngineName, RayOptions, Session, complete
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario

# While the clusters fill, little work finishes, and the pace says nothing of the rest.
_TELLING_SHARE = 0.1


@click.command("run")
@takes_scenario
@click.option("--engine", type=click.Choice(["virtual", "ray"]), help="virtual (the default) or ray.")
@takes_ray
@click.option("--real", metavar="CLUSTER,...|all", help="Run real programs for these clusters, and emulate the rest.")
@click.option("--programs", type=click.Path(path_type=Path), metavar="DIR", help="With --real: the programs' folder.")
@out_option("The result folder")
@compress_option
@click.option("--beside-fixed", is_flag=True, help="Also show what the same arrivals give with --fixed.")
@click.option("--strict", is_flag=True, help="Exit with status 1 if there are findings, or work is left undone.")
def command(
    scenario: Scenario,
    engine: EngineName | None,
    ray: RayOptions,
    real: str | None,
    programs: Path | None,
    out: Path | None,
    compress: bool | None,
    beside_fixed: bool,
    strict: bool,
) -> int:
    """Run SCENARIO, a file or a built-in name, and say how long pods waited and why."""
    if (real is None) != (programs is None):
        raise InputError("--real and --programs go together: name the real clusters, and the folder with the programs")
    if real is not None and (engine == "virtual" or ray.speed != 1 or ray.address):
        raise InputError("--real runs here and by the wall clock; remove --engine virtual, --speed and --ray-address")
    engine = engine or ("ray" if ray.address or real is not None else "virtual")
    if engine == "virtual" and (ray.address or ray.shards):
        raise InputError("--ray-address and --shards belong to the ray engine; add --engine ray")
    if beside_fixed and scenario.remedy is None:
        raise InputError(f"--beside-fixed: the scenario {scenario.name} declares no remedy; add `remedy`")
    planned = plan(scenario)
    fixed = _with_remedy(planned) if beside_fixed else None
    out = out or fresh_folder(scenario)
    if real is None or programs is None:
        session = Session(planned, engine, ray=ray, out=out, compress=compress)
    else:
        # Imported here to keep start-up fast: only this needs an HTTP server and TLS.
        from towtank.running.real.session import RealSession

        session = RealSession(planned, real, programs, out=out, shards=ray.shards, compress=compress)
    with Interrupts() as interrupts, StatusLine() as status:
        if real is not None:
            status.say("Starting the real programs, which takes some seconds for each cluster...")
        elif engine == "ray":
            status.say("Starting Ray and the actors...")

        def after_step(session: Session, stage: str = "") -> None:
            interrupts.defer()
            then = "the run with the remedy" if fixed is not None and not stage else ""
            if status.due:
                share = session.recorder.share_done(session.now)
                status.progress(stage, share if share >= _TELLING_SHARE else None, _counts(session), then=then)
            if interrupts.requested:
                raise RunError("interrupted")
            if session.over:
                status.progress("Writing the results", then=then)

        try:
            run = complete(session, after_step)
        except KeyboardInterrupt:
            raise RunError(f"interrupted; the results so far are in {out}, marked partial") from None
        remedied = None if fixed is None else complete(Session(fixed), partial(after_step, stage="With the remedy"))
    show(run, remedied)
    return 1 if strict and (run.findings or failed(run.summary["work"])) else 0


def _counts(session: Session) -> str:
    pods, until = session.recorder.pods, session.plan.scenario.until
    limit = "" if until is None else f" of at most {until:,.0f} s"
    return f"{session.now:,.0f} s{limit}: {len(pods.rows):,} submitted, {pods.waiting:,} waiting"


def _with_remedy(before: Plan) -> Plan | None:
    """The plan with the remedy, or None if that is in force already."""
    after = plan(before.scenario.changed(fixed=True))
    return None if before.fleet == after.fleet else after
