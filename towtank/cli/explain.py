"""`towtank explain`."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click

from towtank.analysis.reader import SavedRun
from towtank.analysis.stories.job import slowest_of_job
from towtank.analysis.stories.story import tell, unknown_pod
from towtank.cli.options import warn
from towtank.cli.progress import StatusLine
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.switches import SWITCHES
from towtank.errors import InputError
from towtank.report.story import story_lines
from towtank.terminal import console, printer


@click.command("explain")
@click.argument("folder", metavar="RUN", type=click.Path(path_type=Path))
@click.argument("pod", required=False)
@click.option("--attempts", is_flag=True, help="Show every attempt, with its verdicts and scores.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole story as JSON.")
@click.option("--trust-code", is_flag=True, expose_value=False, help="Not needed: explain runs no code.")
def command(folder: Path, pod: str | None, attempts: bool, as_json: bool) -> None:
    """Tell why POD, or a job of that name, waited in the result folder RUN. By default, take the slowest pod."""
    run = SavedRun(folder)
    if run.observed:
        raise InputError(f"{folder} is an observed incident, which has no event log; explain a run of its scenario")
    if run.warning:
        warn(run.warning)
    switches = [name for name in run.switches if name in SWITCHES]
    with StatusLine() as status:
        pod = _chosen(run, pod, run.records(partial(status.progress, "Finding the pod")))
        records = run.records(partial(status.progress, "Reading the log"))
        story = tell(records, pod, switches=switches, findings=run.findings, end=run.end)
    if as_json:
        click.echo(json.dumps(story, indent=2))
        return
    out = console()
    say = printer(out)
    for line in story_lines(story, attempts=attempts, width=max(60, min(out.width, 120))):
        say(line.text, line.style)


def _chosen(run: SavedRun, name: str | None, records: Iterable[Record]) -> str:
    """The pod of that name, or the slowest of that job or of the whole run."""
    if name is None:
        if (row := run.slowest_pod()) is None:
            raise InputError(f"{run.path} has no pods to explain")
        return (row.work != row.name and slowest_of_job(row.work, records, run.end)) or row.name
    if run.killed:
        return slowest_of_job(name, records, run.end) or name
    if name in run.pods:
        return name
    if (slowest := slowest_of_job(name, records, run.end)) is None:
        raise unknown_pod(name, run.pods)
    return slowest
