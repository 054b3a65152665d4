"""The two examples of docs/kueue.md do what the page says."""

import re
from pathlib import Path

import yaml

import towtank

PAGE = Path(__file__).parents[4] / "docs" / "kueue.md"
GANGS, QUEUES = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL))


def test_the_first_runs_five_jobs_of_four_pods():
    run = towtank.run(GANGS)
    assert [job.finished is not None for job in run.jobs.values()] == [True] * 5
    assert {"train-0-0", "train-4-3"} <= run.pods.keys() and len(run.pods) == 20


def test_the_second_tries_its_flavours_in_order():
    size = {"cpu": 32, "memory": "128Gi", "nvidia.com/gpu": 8}
    nodes = [{"name": gpu, "labels": {"gpu": gpu}, "allocatable": size} for gpu in ("h100", "l4")]
    jobs = {"name": "job", "cluster": "c", "namespace": "ml", "queue": "team", "count": 2, "every": "2s"}
    run = towtank.run(
        {
            "targets": [{"name": "c", "namespaces": ["ml"], "nodes": nodes, **QUEUES}],
            "workload": [{**jobs, "requests": {"cpu": 1, "nvidia.com/gpu": 8}}],
        }
    )
    assert [pod.node for pod in run.pods.values()] == ["h100", "l4"]
