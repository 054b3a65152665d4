"""Runs the scenarios that `towtank search` makes, and counts broken promises about jobs, and all other findings.

python -m bench.job_invariants [SCENARIO] [--seeds 2000]

A job is admitted whole or not at all, no quota is exceeded, and each pod's causes add up to its wait.
"""

from collections import Counter
from functools import partial

import click

from towtank.analysis.figures import one_row_each
from towtank.running.batch import start_workers
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.load import load_scenario
from towtank.searching.runner import run_baseline
from towtank.searching.vary import Baseline, variant

_UNEXPLAINED = "causes do not add up"
PROMISES = ("partial-admission", "quota-exceeded", _UNEXPLAINED)


def findings_on(baseline: Baseline, seed: int) -> set[str]:
    run = complete(Session(plan(variant(baseline, seed))))
    found, causes = {finding.check for finding in run.findings}, run.summary["causes"]
    waited = sum(pod.waited or 0.0 for pod in one_row_each(run.pods.values()))
    # Time for which no pod has a record would go to the cause "lost".
    if abs(waited - sum(each["seconds"] for each in causes if each["cause"] != "lost")) > 1e-3:
        found.add(_UNEXPLAINED)
    return found


@click.command(help=__doc__)
@click.argument("scenario", default="examples/shared-quota.yaml")
@click.option("--seeds", type=click.IntRange(1), default=2000, show_default=True)
@click.option("--workers", type=click.IntRange(1))
def main(scenario: str, seeds: int, workers: int | None) -> None:
    counts: Counter[str] = Counter()
    first: dict[str, int] = {}
    task = partial(findings_on, run_baseline(load_scenario(scenario)))
    with start_workers(count=workers) as pool:
        for index, found in pool.map(task, range(1, seeds + 1)):
            counts.update(found)
            first |= {name: min(index + 1, first.get(name, seeds)) for name in found}
    for name in dict.fromkeys((*PROMISES, *sorted(counts))):
        click.echo(f"{name}: {counts[name]} of {seeds} seeds" + (f", first {first[name]}" if name in first else ""))
    if any(counts[name] for name in PROMISES):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
