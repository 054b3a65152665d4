"""`towtank explain`."""

import json
from pathlib import Path

import click

from towtank.analysis.reader import SavedRun
from towtank.analysis.stories.story import tell, unknown_pod
from towtank.cli.options import warn
from towtank.clusters.fleet.switches import SWITCHES
from towtank.errors import InputError
from towtank.report.story import story_lines
from towtank.terminal import console, printer


@click.command("explain")
@click.argument("folder", metavar="RUN", type=click.Path(path_type=Path))
@click.argument("pod", required=False)
@click.option("--attempts", is_flag=True, help="Show every attempt, with its verdicts and scores.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole story as JSON.")
def command(folder: Path, pod: str | None, attempts: bool, as_json: bool) -> None:
    """Tell why POD waited in the result folder RUN. Without POD, take the one that waited longest."""
    run = SavedRun(folder)
    if run.observed:
        raise InputError(f"{folder} is an observed incident, which has no event log; explain a run of its scenario")
    if run.warning:
        warn(run.warning)
    if pod is None:
        if (pod := run.slowest_pod()) is None:
            raise InputError(f"{folder} has no pods to explain")
    elif not run.killed and pod not in run.pods:
        raise unknown_pod(pod, run.pods)
    switches = [name for name in run.switches if name in SWITCHES]
    story = tell(run.records(), pod, switches=switches, findings=run.findings, end=run.end)
    if as_json:
        click.echo(json.dumps(story, indent=2))
        return
    out = console()
    say = printer(out)
    for line in story_lines(story, attempts=attempts, width=max(60, min(out.width, 120))):
        say(line.text, line.style)
