"""`towtank systems`."""

import json

import click

from towtank.analysis.comparison.side_by_side import SideBySide
from towtank.cli.compare import run_with_progress, show_table
from towtank.cli.options import ray_address_option, takes_scenario, warn, workers_option
from towtank.errors import InputError
from towtank.report.markdown import section
from towtank.scenario.model import Scenario
from towtank.scenario.systems import system_names
from towtank.sweeping.seeds import SeededRuns
from towtank.terminal import console, counted, printer


@click.command("systems")
@takes_scenario
@click.option("--seeds", type=click.IntRange(2, 10_000), default=5, metavar="N", help="Seeds for each; by default 5.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@workers_option
@ray_address_option
def command(
    scenario: Scenario, seeds: int, as_markdown: bool, as_json: bool, workers: int | None, ray_address: str | None
) -> None:
    """Run SCENARIO under each system that can place its work, and set the results side by side."""
    if as_markdown and as_json:
        raise InputError("--markdown and --json are two formats; choose one")
    named = [(name, scenario.changed(system=name)) for name in dict.fromkeys((scenario.system, *system_names()))]
    runs = SeededRuns(named, seeds)
    for warning in dict.fromkeys(warning for planned in runs.plans for warning in planned.warnings):
        warn(warning)
    result = SideBySide(run_with_progress(runs, ray_address, workers))
    tables = [table for table in result.tables() if table.rows]
    if as_json:
        click.echo(json.dumps(result.to_data(), indent=2))
    elif as_markdown:
        click.echo("\n\n".join(map(section, tables)))
    else:
        out = console()
        printer(out)(f"{scenario.name}: {counted(runs.plans[0].targets, 'target')}", "bold")
        for table in tables:
            show_table(out, table)
