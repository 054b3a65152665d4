from pathlib import Path

import pytest

from bench.job_invariants import PROMISES, findings_on
from tests.support import scenario
from towtank.searching.runner import run_baseline
from towtank.searching.vary import variant

SHARED_QUOTA = Path(__file__).parents[3] / "examples" / "shared-quota.yaml"


@pytest.mark.parametrize("system", ["admiralty", "multikueue", "central"])
def test_faults_break_no_promise_about_jobs(system):
    baseline = run_baseline(scenario(SHARED_QUOTA).changed(system=system))
    assert not {name for seed in range(1, 4) for name in findings_on(baseline, seed)} & set(PROMISES)


def test_faults_hit_the_kinds_of_the_system_that_runs():
    baseline = run_baseline(scenario(SHARED_QUOTA))
    faults = [event.fault for seed in range(40) for event in variant(baseline, seed).events if event.fault]
    assert {kind for fault in faults for kind in fault.resources} == {"Pod", "Node", "Workload", "Job"}
