"""How many pods a second the real Admiralty schedules across emulated targets, beside the model's figure.

python -m bench.real_capacity --programs DIR [--targets 20 --targets 50 ...]

All pods are submitted at once, so the scheduler always has a backlog, and the rate at which it works that off is its
capacity. Run nothing else meanwhile.
"""

from pathlib import Path
from statistics import median

import click

import towtank
from bench.fidelity.admiralty import play
from towtank.errors import InputError, RunError
from towtank.scenario.model import Scenario

_SEEDS = (1, 2, 3)


def backlog(targets: int, pods: int) -> Scenario:
    nodes = [{"name": "node", "count": 4, "allocatable": {"cpu": 64, "memory": "256Gi"}}]
    return Scenario.parse(
        {
            "apiVersion": "towtank/v1",
            "name": "backlog",
            "settings": {"settle": "1s"},
            "targets": [{"name": "pool", "count": targets, "latency": "10ms", "nodes": nodes}],
            "workload": [{"name": "web", "count": pods, "requests": {"cpu": "500m", "memory": "1Gi"}}],
        }
    )


def pods_per_second(run: towtank.Run) -> float:
    """From the first pod that is scheduled to the last."""
    times = sorted(pod.scheduled for pod in run.pods.values() if pod.scheduled is not None)
    if len(times) < len(run.pods):
        raise RunError(f"only {len(times)} of {len(run.pods)} pods were scheduled")
    return (len(times) - 1) / (times[-1] - times[0])


@click.command(help=__doc__)
@click.option("--programs", type=Path, required=True, help="As for `towtank run --real`.")
@click.option("--targets", "sizes", type=click.IntRange(1), multiple=True, default=(20, 50, 100), show_default=True)
@click.option("--pods", type=click.IntRange(2), default=10, show_default=True)
def main(programs: Path, sizes: tuple[int, ...], pods: int) -> None:
    for targets in sizes:
        scenario = backlog(targets, pods)
        try:
            real = play(scenario, "source", programs)
            measured = pods_per_second(real)
        except (InputError, RunError) as error:
            raise click.ClickException(str(error)) from None
        live = real.summary["live"]
        same_uptime = {"uptime": live["real"]["uptime"]}
        modelled = median(pods_per_second(towtank.run(scenario, seed=seed, settings=same_uptime)) for seed in _SEEDS)
        click.echo(
            f"{targets} targets: real {measured:.3f} pods a second, model {modelled:.3f} "
            f"({modelled / measured - 1:+.1%}); p99 lag {live['lagP99'] * 1000:.0f} ms, "
            f"{'trusted' if live['trusted'] else 'NOT TRUSTED'}; {real.summary['wallSeconds']:.0f} s"
        )


if __name__ == "__main__":
    main()
