"""`towtank export`."""

from pathlib import Path

import click

from towtank.cli.options import fresh_folder, out_option, takes_scenario
from towtank.exporting.export import EXPORT, INDEX, PAGE, export
from towtank.files.atomic import write_json, write_text
from towtank.files.output import OutputFolder
from towtank.scenario.model import Scenario
from towtank.terminal import printable


@click.command("export")
@takes_scenario
@out_option("The folder")
def command(scenario: Scenario, out: Path | None) -> None:
    """Write SCENARIO as plain manifests and timed kubectl steps, with the expected and the wrong outcome."""
    run, files = export(scenario)
    checks = list(dict.fromkeys(finding.check for finding in run.findings))
    with OutputFolder(out or fresh_folder(scenario, "-export"), EXPORT) as folder:
        folder.clear()
        write_json(folder.path / INDEX, {"format": 1, "exported": scenario.name, "findings": checks})
        for path, text in files.items():
            write_text(folder.path / path, text)
    shows = f"It shows {', '.join(checks)}." if checks else "No check finds anything wrong in it."
    click.echo(printable(f"Wrote {scenario.name} to {folder.path}; start with {PAGE}. {shows}"))
