"""How often `compare --seeds` raises a false alarm, and how often it catches a true change: python -m bench.noise

Each trial is the real command, on seeds that no other trial uses.
"""

import io
import json
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from towtank.cli.compare import command as compare

SCENARIO = """
apiVersion: towtank/v1
name: small
targets: [{name: eu, nodes: [{name: node, allocatable: {cpu: 4}}]}]
workload:
  - {name: job, count: 12, cluster: eu, requests: {cpu: 1}, runFor: {distribution: uniform, min: 30s, max: 70s}}
  - {name: web, count: 3, every: 5s}
"""
# Twelve jobs queue for four CPUs, so jobs that run a fifth longer make the others wait a fifth longer.
SLOWER = ("--set", "workload.job.runFor.min=36s", "--set", "workload.job.runFor.max=84s")
METRIC = "scheduling-p99"


def run_trials(folder: Path, trials: range, seeds: int, *flags: str) -> list[dict[str, Any]]:
    """What `--json` printed in each trial."""
    path = folder / "small.yaml"
    path.write_text(SCENARIO, encoding="utf-8")
    outcomes = []
    for trial in trials:
        words = [str(path), "--seeds", str(seeds), "--seed", str(1 + 2 * seeds * trial), "--workers", "1", "--json"]
        with redirect_stdout(io.StringIO()) as printed:
            compare.main([*words, *flags], standalone_mode=False)
        outcomes.append(json.loads(printed.getvalue()))
    return outcomes


@click.command()
@click.option("--trials", default=100)
@click.option("--seeds", default=10)
@click.argument("cases", nargs=-1, type=click.Choice(["same", "paired", "independent"]))
def main(trials: int, seeds: int, cases: tuple[str, ...]) -> None:
    flags = {
        "same": ("--independent", "--threshold", "0"),
        "paired": (*SLOWER, "--threshold", "10"),
        "independent": (*SLOWER, "--independent", "--threshold", "10"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for case in cases or flags:
            outcomes = run_trials(Path(folder), range(trials), seeds, *flags[case])
            failed = sum(bool(outcome["regressions"]) for outcome in outcomes)
            marked = sum(
                any(each.get("verdict") for each in (*outcome["metrics"].values(), *outcome["causes"]))
                for outcome in outcomes
            )
            caught = sum(outcome["metrics"][METRIC]["verdict"] == "worse" for outcome in outcomes)
            a, b = (fmean(outcome["metrics"][METRIC][side] for outcome in outcomes) for side in "ab")
            click.echo(
                f"{' '.join(flags[case])}: {failed} of {trials} failed, and {marked} had a row marked better or worse. "
                f"{METRIC} moved by {b / a - 1:+.1%} over all trials, and was marked worse in {caught}."
            )


if __name__ == "__main__":
    main()
