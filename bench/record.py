"""Turn the result folder of `towtank run --real` into a recording, as tests/recordings/README.md describes it.

python -m bench.record FOLDER --system TEXT [--with SWITCH] > NAME.json
"""

import json
from pathlib import Path
from typing import Any

import click

from towtank import log
from towtank.analysis.reader import SavedRun
from towtank.errors import InputError


def recorded_pods(run: SavedRun) -> dict[str, Any]:
    pods: dict[str, Any] = {
        name: {
            "created": pod.created,
            "scheduled": pod.scheduled,
            "cluster": pod.cluster,
            "running": pod.running,
            "binds": [],
            "attempts": [],
        }
        for name, pod in run.pods.items()
    }
    for record in run.records():
        match record:
            case log.CycleStarted(scheduler="proxy" | "default") if record.name in pods:
                pods[record.name]["attempts"].append(round(record.at, 3))
            # The log has a pod's template beside its node only at the moment of its bind to a real node.
            case log.PodWritten() if record.pod in pods and record.node and record.template is not None:
                bind = {"at": round(record.at, 3), "cluster": record.cluster, "node": record.node}
                pods[record.pod]["binds"].append(bind)
    return pods


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--system", required=True, help="The programs that ran, with their versions and any patch.")
@click.option("--with", "switches", multiple=True, help="A switch that stands for that patch in the model.")
def main(folder: Path, system: str, switches: tuple[str, ...]) -> None:
    try:
        run = SavedRun(folder)
        if run.summary["engine"] != "real":
            raise InputError(f"{folder} is not of a run with --real")
        if run.warning:
            raise InputError(run.warning)
        pods = recorded_pods(run)
    except InputError as error:
        raise click.ClickException(str(error)) from None
    real = run.summary["live"]["real"]
    head = {"system": system, "with": switches, "real": real["clusters"], "ended": run.end, "uptime": real["uptime"]}
    click.echo(json.dumps(head | {"pods": pods}))


if __name__ == "__main__":
    main()
