"""The examples of docs/kueue.md and docs/multikueue.md do what the pages say."""

import re
from pathlib import Path

import yaml

import towtank

PAGE = Path(__file__).parents[4] / "docs" / "kueue.md"
GANGS, QUEUES = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL))


def test_the_first_runs_a_job_of_two_pod_sets_beside_the_gangs():
    run = towtank.run(GANGS)
    assert [job.finished is not None for job in run.jobs.values()] == [True] * 6
    assert {"train-0-0", "train-4-3", "torch-worker-0"} <= run.pods.keys() and len(run.pods) == 24


def test_multikueues_runs_five_jobs_of_four_pods():
    [example] = re.findall(r"```yaml\n(.*?)```", PAGE.with_name("multikueue.md").read_text(), re.DOTALL)
    run = towtank.run(yaml.safe_load(example))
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
