"""The model against what Kueue and MultiKueue really did, by the rule in tests/recordings/kueue/README.md."""

import pytest

from bench.kueue_recordings import RECORDINGS, differences, disagreements
from tests.support import run
from towtank import log


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_most_seeds_agree_with_the_recording(path):
    assert sum(not disagreements(path, seed) for seed in (1, 2, 3)) >= 2


def test_an_api_server_takes_in_a_burst_of_jobs_no_faster_than_its_write_rate():
    def last_workload_created(rate):
        result = run(RECORDINGS / "multi-burst.yaml", settings={"job-write-rate": rate})
        return result.log(log.WorkloadWritten, cluster="source", verb="create")[-1].at

    # Each of the 120 needs a Job and a Workload, and the later writes for the first ones come in between.
    assert last_workload_created(100) > 240 / 100 > last_workload_created(10_000)


def test_the_rule_tells_another_rate_limit_from_the_recorded_one():
    path = RECORDINGS / "multi-healthy.yaml"
    assert differences(path, run(path, settings={"remote-qps": 50}))


def test_kueues_own_benchmark_admits_as_many_workloads_a_second_as_was_published():
    jobs = run(RECORDINGS.parents[2] / "examples" / "multikueue-benchmark.yaml").jobs.values()
    assert len(jobs) / max(job.admitted for job in jobs) == pytest.approx(1.31, rel=0.15)
