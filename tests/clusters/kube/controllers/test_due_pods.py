"""Which of a Job's pods the controller creates next."""

import pytest

from towtank.clusters.kube.controllers.job import due_pods
from towtank.clusters.kube.objects.job import Job, JobPodSet


@pytest.mark.parametrize(
    ("succeeded", "active", "due"),
    [
        ((), set(), [0, 1, 2]),
        ((0, 1, 2, 4), {3}, [5, 6]),
        ((1, 2, 6), {0, 2}, [3, 4]),
        ((0, 1, 2, 3, 4, 5, 6), set(), [7]),
    ],
)
def test_the_lowest_numbers_that_have_not_succeeded_fill_the_parallelism(succeeded, active, due):
    job = Job(name="j", pod_sets=(JobPodSet(count=3, completions=8),))
    assert [each.number for each in due_pods(job, succeeded, active)] == due
