"""Counts how often Kueue's scheduler tries a Workload, which is what makes the rows `shapes` and `queues` quadratic.

`python -m bench.speed.nominations` prints the counts for two cases that are small enough to run on the real program.
"""

from unittest import mock

from bench.speed.fleets import Data
from towtank.clusters.systems.kueue.cycle import Cycle
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario


def _one_at_a_time(queues: list[Data], jobs: list[Data]) -> Data:
    nodes = [{"name": "n", "allocatable": {"cpu": 4}}]
    workload = [{"name": f"j{index}", "cluster": "c", "at": index / 100, **job} for index, job in enumerate(jobs)]
    return {"targets": [{"name": "c", "nodes": nodes, "queues": queues}], "workload": workload}


def shapes(count: int) -> Data:
    """So many jobs of distinct sizes wait in one queue."""
    jobs = [{"queue": "q", "runFor": 3, "requests": {"cpu": f"{1000 + index}m"}} for index in range(count)]
    return _one_at_a_time([{"name": "q", "quota": {"cpu": "1500m"}}], jobs)


def queues(count: int) -> Data:
    """So many queues have one job each, and borrow the one CPU of another."""
    quotas = {"lender": 1} | {f"q{index}": 0 for index in range(count)}
    jobs = [{"queue": f"q{index}", "runFor": 6, "requests": {"cpu": 1}} for index in range(count)]
    return _one_at_a_time(
        [{"name": name, "cohort": "all", "quota": {"cpu": cpu}} for name, cpu in quotas.items()], jobs
    )


def nominations(data: Data) -> int:
    with mock.patch.object(Cycle, "nominate", autospec=True, side_effect=Cycle.nominate) as nominate:
        complete(Session(plan(Scenario.parse({"apiVersion": "towtank/v1", **data}))))
    return nominate.call_count


if __name__ == "__main__":
    for make in (shapes, queues):
        for size in (10, 40):
            print(f"{size} {make.__name__}: {nominations(make(size)):,}")
