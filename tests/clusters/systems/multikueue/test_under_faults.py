"""Whatever goes wrong, a job gets quota for all of its pods or for none, and no quota is exceeded."""

import random
from collections import Counter

import pytest

import towtank
from towtank import log

CLUSTERS = ("manager", "w-0", "w-1")
QUOTA, BORROWING_LIMIT, LENDING_LIMIT = 6, 2, 3


def troubled_fleet(seed):
    draw = random.Random(seed)
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    shared = {"cohort": "all", "quota": {"cpu": QUOTA}, "preemption": preemption}
    queues = [
        {"name": "a", "borrowingLimit": {"cpu": BORROWING_LIMIT}, **shared},
        {"name": "b", "lendingLimit": {"cpu": LENDING_LIMIT}, "strategy": "StrictFIFO", **shared},
    ]
    workload = [
        {
            "name": f"job{index}",
            "kind": draw.choice(["Job", "Job", "PodGroup"]),
            "gang": draw.randint(1, 3),
            "queue": draw.choice("ab"),
            "workloadPriority": draw.randint(0, 2),
            "at": draw.uniform(0, 25),
            "runFor": draw.randint(2, 12),
            "requests": {"cpu": draw.randint(1, 2)},
            **draw.choice([{}, {}, {"cluster": draw.choice(CLUSTERS[1:])}]),
        }
        for index in range(12)
    ]
    troubles = [
        {"restart": "kueue"},
        {"apiServer": "down"},
        {"apiServer": "hung"},
        {"fault": {"effect": "error", "share": 0.4}},
        {"fault": {"effect": "lost-reply", "share": 0.4}},
        {"fault": {"effect": "delay", "delay": 2, "share": 0.4}},
        {"fault": {"effect": "slow-watch", "delay": 3, "resources": [draw.choice(["workloads", "jobs", "pods"])]}},
    ]
    events = [
        {"at": draw.uniform(0, 30), "for": draw.uniform(1, 15), "cluster": draw.choice(CLUSTERS), **trouble}
        for trouble in draw.choices(troubles, k=5)
    ]
    return {
        "system": "multikueue",
        "seed": seed,
        "until": 100,
        "settings": {"worker-lost-timeout": "10s"},
        "sources": [{"name": "manager", "queues": queues}],
        "targets": [{"name": "w", "count": 2, "queues": queues, "nodes": [{"name": "n", "allocatable": {"cpu": 64}}]}],
        "workload": workload,
        "events": events,
    }


def violations(scenario, records):
    sizes = {job["name"]: job["gang"] * job["requests"]["cpu"] * 1000 for job in scenario["workload"]}
    held, admitted = {}, set()
    for record in records:
        key = (record.cluster, getattr(record, "job", ""))
        if isinstance(record, log.QuotaReclaimed):
            held[key] = (held[key][0], record.requests["cpu"])
        elif isinstance(record, log.WorkloadWritten):
            held.pop(key, None)
            if record.cluster_queue and not record.gone:
                held[key] = (record.cluster_queue, record.requests["cpu"])
                if record.requests["cpu"] != sizes[record.job] and not has_finished_pods(records, record):
                    yield f"{record.job} got quota for only some of its pods"
            if record.admitted:
                admitted.add(key)
            used = Counter()
            for (cluster, _), (queue, cpu) in held.items():
                used[queue] += cpu / 1000 * (cluster == record.cluster)
            kept = QUOTA - LENDING_LIMIT
            if used["a"] > QUOTA + BORROWING_LIMIT or used["a"] + max(used["b"], kept) > 2 * QUOTA:
                yield f"{record.cluster} had given out {dict(used)} at {record.at}"
        elif isinstance(record, log.PodWritten) and record.verb == "bind":
            job = record.pod.partition("-")[0]
            if (record.cluster, job) not in admitted:
                yield f"{record.pod} was bound in {record.cluster}, which had not admitted its job"


def has_finished_pods(records, workload):
    """Such pods need no quota when their job is admitted again."""
    return any(
        isinstance(each, log.PodWritten) and each.phase == "Succeeded" and each.pod.partition("-")[0] == workload.job
        for each in records
        if each.at <= workload.at
    )


@pytest.mark.parametrize("seed", [*range(5), 34, 85])
def test_jobs_are_admitted_whole_and_within_quota(seed):
    scenario = troubled_fleet(seed)
    run = towtank.run(scenario)
    assert list(violations(scenario, run.records)) == []
    assert sum(job.runs for job in run.jobs.values()) >= 4


def test_the_check_notices_a_quota_that_is_larger_than_it_thinks():
    scenario = troubled_fleet(0)
    scenario["events"] = [{"cluster": "w", "patch": {"kind": "ClusterQueue", "name": "b", "quota": {"cpu": 99}}}]
    scenario["workload"] = [{**job, "queue": "b", "cluster": "w-0", "at": 1} for job in scenario["workload"]]
    assert list(violations(scenario, towtank.run(scenario).records))
