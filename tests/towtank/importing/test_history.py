"""A history's files give the observed facts, and scenarios that have each job's shape, arrival and run time."""

import gzip
import io
import json
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

import pytest
import yaml

from bench import histories
from tests.support import run
from tests.towtank.importing.objects import PREFIX, configuration, files, job, kueue, node, queues, template, thing
from towtank.errors import InputError
from towtank.files import json_reader, text
from towtank.importing.history import HistoryRequest, ObservedJob
from towtank.importing.replayable import read_history
from towtank.importing.run_times import RunTimes
from towtank.scenario.model import Scenario

ZERO = 1_750_000_000
CLUSTER = (node("a"), node("b"), *queues(cpu=4), configuration())


def at(seconds):
    return datetime.fromtimestamp(ZERO + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def holds(kind, seconds, reason="", status="True"):
    return {"type": kind, "status": status, "reason": reason, "lastTransitionTime": at(seconds)}


def workload(name, created, admitted=None, ready=None, finished=None, *, cpu=4, count=1, given=None, **more):
    conditions = [holds("QuotaReserved", created, "Pending", "False") | {"message": "no quota"}]
    status = {"conditions": conditions, **more.pop("status", {})}
    if admitted is not None:
        conditions[:] = [holds("QuotaReserved", admitted), holds("Admitted", admitted)]
        usage = {"count": given or count, "resourceUsage": {"cpu": cpu * (given or count)}}
        sets = [{"name": "main", "flavors": {"cpu": "plain"}, **usage}]
        status["admission"] = {"clusterQueue": "pool", "podSetAssignments": sets}
    conditions += [holds("PodsReady", ready)] if ready is not None else []
    conditions += [holds("Finished", finished, more.pop("reason", "Succeeded"))] if finished is not None else []
    conditions += more.pop("conditions", [])
    pods = {"name": "main", "count": count, "template": template(cpu, restartPolicy="Never"), **more.pop("pods", {})}
    metadata = {"uid": name, "creationTimestamp": at(created), "labels": {PREFIX + "job-uid": f"of-{name}"}}
    metadata |= {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": name}], **more.pop("meta", {})}
    return kueue("Workload", f"job-{name}", {"queueName": "team", "podSets": [pods], **more}, status=status, **metadata)


def version(number, workload):
    return workload | {"metadata": workload["metadata"] | {"resourceVersion": str(number)}}


def stream(*events):
    return "".join(json.dumps({"type": kind, "object": each}, indent=4) + "\n" for kind, each in events)


@pytest.fixture
def history(tmp_path, monkeypatch):
    """Reads a dump of the objects and of CLUSTER. `more_json="..."` first writes that text to more.json."""
    monkeypatch.chdir(tmp_path)

    def read(*objects, cluster=CLUSTER, source=("dump.json",), since=None, **flags):
        Path("dump.json").write_text(files(*cluster, *objects))
        for name in [name for name in flags if "_" in name]:
            Path(name.replace("_", ".")).write_text(flags.pop(name))
        return read_history(HistoryRequest("h", source, since=since and ZERO + since, **flags))

    return read


def facts(replayable, *fields):
    return {each.name: tuple(getattr(each, field) for field in fields) for each in replayable.history.jobs}


def entries(scenario):
    return {entry.name: entry for entry in scenario.workload}


def run_time(entry):
    return round(entry.run_for.quantile(0.5), 1)


def test_what_became_of_each_job(history):
    evicted = {"accumulatedPastExecutionTimeSeconds": 10, "schedulingStats": {"evictions": [{"count": 2}]}}
    off = {"status": {"accumulatedPastExecutionTimeSeconds": 15}, "conditions": [holds("Evicted", 120, "Deactivated")]}
    found = history(
        workload("done", 0, 0, 1, 31),
        workload("evicted", 1, 40, 41, 61, status=evicted),
        workload("failed", 2, 62, 63, 70, reason="Failed"),
        workload("off", 3, active=False, **off),
        workload("withdrawn", 4, meta={"deletionTimestamp": at(50)}),
        workload("runs", 5, 121, 122),
        workload("waits", 150),
    )
    assert facts(found, "outcome", "waited", "evictions", "run_time") == {
        "done": ("finished", 1, 0, 30),
        "evicted": ("finished", 41 - 1 - 10, 2, 20),
        "failed": ("failed", 63 - 2, 0, 7),
        "off": ("deactivated", 120 - 3 - 15, 1, None),
        "withdrawn": ("deleted", 50 - 4, 0, None),
        "runs": ("running", 122 - 5, 0, None),
        "waits": ("waiting", 0, 0, None),
    }
    assert (found.history.length, found.history.impossible) == (150, [])
    assert {name: row.outcome for name, row in run(found.scenario).jobs.items() if row.outcome != "finished"} == {
        "withdrawn": "deleted"
    }
    # The job has run for 28 s, so it needs no less, in the past as in the present.
    assert min(entries(each)["runs"].run_for.quantile(0) for each in (found.scenario, found.present)) == 28
    assert {name: bool(entry.running) for name, entry in entries(found.present).items()} == {
        "runs": True,
        "waits": False,
    }


def test_the_older_api_version_gives_the_same_history(history):
    def evicted(key):
        return workload("a", 0, 20, 21, 50, status={key: 10, "schedulingStats": {"evictions": [{"count": 1}]}})

    older = evicted("accumulatedPastExexcutionTimeSeconds") | {"apiVersion": PREFIX + "v1beta1"}
    assert history(older).history == history(evicted("accumulatedPastExecutionTimeSeconds")).history


def test_admissions_do_not_reach_the_scenario(history):
    early, late = (history(workload("a", 0, wait, wait + 1, wait + 31)).scenario for wait in (0, 500))
    assert early.workload == late.workload


def test_each_seed_draws_the_fractions_and_the_file_keeps_that(history):
    scenario = history(workload("a", 0, 0, 1, 31)).scenario
    again = Scenario.parse(yaml.safe_load(scenario.to_yaml()))
    drawn = [entries(again)["a"].build("source", seed).arrivals[0] for seed in range(1, 21)]
    assert drawn[0] == scenario.workload[0].build("source", 1).arrivals[0]
    times = [each.template.spec.run_for for each in drawn]
    assert len({each.at for each in drawn if 0 <= each.at < 1}) == len(set(times)) == 20
    assert mean(times) == pytest.approx(30, abs=0.3)


@pytest.mark.parametrize(
    ("written", "spec", "expected"),
    [
        ({"ready": 1}, None, {"runFor": 99}),
        # Without PodsReady, the Job controller's last second comes out of the time from the admission.
        ({}, None, {"runFor": 99}),
        ({"ready": 41}, None, {"runFor": 59, "startsIn": 40}),
        # There are four turns, and a second between each two.
        ({"ready": 1, "cpu": 2, "count": 2}, {"completions": 8}, {"runFor": (99 - 3) / 4}),
        ({"ready": 1, "cpu": 2, "count": 4, "given": 2, "pods": {"minCount": 1}}, None, {"runFor": (99 - 1) / 2}),
        ({"ready": 1, "cpu": 2, "count": 4, "given": 2, "pods": {"minCount": 1}}, {}, {"runFor": 99}),
    ],
)
def test_a_replayed_job_holds_its_quota_as_long_as_the_real_one(history, written, spec, expected):
    owner = [] if spec is None else [thing("batch/v1", "Job", "a", spec, uid="of-a")]
    scenario = history(workload("a", 0, 0, finished=100, **written), *owner).scenario
    [entry], [row] = scenario.workload, run(scenario).jobs.values()
    assert (run_time(entry), entry.starts_in) == (expected["runFor"], expected.get("startsIn", 0))
    assert row.finished - row.admitted == pytest.approx(100, abs=2.5)


def test_a_wait_for_a_node_is_not_taken_for_a_slow_start(history):
    quick = [workload(f"quick{index}", index, index, index + 1, 50, cpu=1) for index in range(3)]
    found = history(*quick, workload("shut-out", 5, 5, 50, 80, cpu=1), workload("pulls", 90, 90, 121, 130))
    assert {name: entry.starts_in for name, entry in entries(found.scenario).items() if entry.starts_in} == {
        "pulls": 30
    }


def test_a_window_starts_with_jobs_running_and_waiting(history):
    found = history(
        workload("over", 0, 0, 1, 10), workload("runs", 5, 11, 12, 60), workload("waits", 6, 61, 62, 70), since=30
    )
    assert facts(found, "created", "waited") == {"runs": (-25, 0), "waits": (-24, 32)}
    rows = run(found.scenario).jobs
    assert (rows["runs"].finished, rows["waits"].admitted) == (pytest.approx(30, abs=2), pytest.approx(31, abs=2))
    with pytest.raises(InputError, match=f"--since: no job ran or waited after that; the files go from {at(0)}"):
        history(workload("over", 0, 0, 1, 10), since=30)


def test_running_jobs_get_nodes_with_the_largest_first(history):
    small = [workload(f"small{index}", 0, 0, 1, cpu=1) for index in range(2)]
    found = history(*small, workload("large", 0, 0, 1, cpu=8), cluster=(node("a"), node("b"), *queues(cpu=16)))
    assert [entry.running.nodes for entry in found.present.workload] == [["b"], ["b"], ["a"]]


def test_a_stream_is_joined_by_uid_and_orders_a_second(history):
    def new(name):
        return workload(name, 0) | {"status": {}}

    events = stream(
        ("ADDED", version(1, new("z"))),
        ("ADDED", version(2, new("a"))),
        ("MODIFIED", version(3, workload("z", 0, 0, 1))),
        ("BOOKMARK", {"kind": "Workload", "metadata": {"resourceVersion": "4"}}),
        ("MODIFIED", version(5, workload("z", 0, 0, 1, 20))),
        ("DELETED", version(6, workload("a", 0))),
        ("DELETED", version(7, workload("z", 0, 0, 1, 20))),
    )
    cut = events + stream(("ADDED", new("half")))[:300]
    found = history(version(3, workload("z", 0, 0, 1)), source=("watch.json", "dump.json"), watch_json=cut)
    assert facts(found, "outcome", "ended") == {"z": ("finished", 20), "a": ("deleted", 20)}
    assert [(entry.name, entry.at, entry.at_within) for entry in found.scenario.workload] == [
        ("z", 0, 0.5),
        ("a", 0.5, 0.5),
    ]
    assert "ends in the middle of an event" in found.warnings[0]
    with pytest.raises(InputError, match=f"watch.json:{len(events.splitlines()) + 1}: not valid JSON"):
        history(source=("watch.json",), watch_json=f"{events}error: connection lost\n{events}")


def test_a_job_that_vanishes_between_two_dumps_ended_in_between(history):
    earlier = files(version(1, node("a")), node("gone"), workload("lost", 0, 0, 1), version(1, workload("b", 20)))
    later = (version(2, node("a")), *queues(), version(9, workload("b", 20, 50, 51, 90)))
    found = history(cluster=later, source=("dump.json", "earlier.json"), earlier_json=earlier)
    assert facts(found, "outcome", "ended", "lasted") == {"lost": ("deleted", None, 19), "b": ("finished", 90, 39)}
    lost = entries(found.scenario)["lost"].run_for
    assert (lost.values[0], lost.values[-1]) == (19, 89)
    assert [group.count or 1 for group in found.scenario.sources[0].nodes] == [1]


def test_a_manager_s_workload_and_its_copies_are_one_job(history):
    origin = {"labels": {PREFIX + "multikueue-origin": "m"}, "uid": "copy"}
    manager = (*queues(), kueue("MultiKueueCluster", "w"))
    jobs = (
        workload("done", 0, 1, 2, 30, status={"clusterName": "w"}),
        workload("runs", 5, 32, status={"clusterName": "w"}),
    )
    worker = files(*CLUSTER, workload("runs", 5, 32, 34, meta=origin))
    found = history(*jobs, cluster=manager, targets={"w": ["w.json"]}, w_json=worker, since=10)
    assert facts(found, "outcome", "cluster", "started") == {
        "done": ("finished", "w", -8),
        "runs": ("running", "w", 24),
    }
    assert [
        entries(each)[name].running.worker for each, name in ((found.scenario, "done"), (found.present, "runs"))
    ] == ["w", "w"]
    assert run(found.scenario).jobs["runs"].admitted == pytest.approx(22, abs=3)
    held = files(*queues(stopPolicy="Hold"))
    found = history(*jobs, cluster=manager, targets={"w": ["w.json"]}, apply=["w=held.json"], held_json=held)
    assert [(edit.cluster, edit.name) for edit in found.edits if edit.action == "changed"] == [("w", "pool")]
    assert "Hold" in str(found.changed.targets[0].manifests)
    assert "Hold" not in str(found.changed.sources[0].manifests)


def test_an_incident_is_a_history_too(dumps):
    targets = {"eu": [str(dumps / "eu.yaml")], "us": [str(dumps / "us.json")]}
    found = read_history(HistoryRequest("h", [str(dumps / "source.yaml")], targets))
    assert facts(found, "outcome", "cluster") == {
        "done": ("finished", "us"),
        "twice": ("running", "us"),
        "stuck": ("waiting", ""),
    }
    assert list(entries(found.scenario)) == ["done", "twice", "stuck"]
    assert list(entries(found.present)) == ["stuck"]
    assert "hunter2" not in found.scenario.to_yaml() + found.present.to_yaml()


CHANGE = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: unrelated}
spec: {template: {spec: {containers: [{name: web, image: web}]}}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: team, namespace: default}
spec:
  clusterQueue: pool
  stopPolicy: Hold
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kueue-manager-config}
data:
  controller_manager_config.yaml: |
    apiVersion: config.kueue.x-k8s.io/v1beta2
    kind: Configuration
    manageJobsWithoutQueueName: false
    fairSharing:
      preemptionStrategies: [LessThanInitialShare]
---
apiVersion: v1
kind: Node
metadata: {name: a}
spec: {unschedulable: true}
"""


def test_edits_name_their_lines(history):
    found = history(workload("a", 0, 0, 1, 9), apply=["change.yaml"], delete=["no/b"], change_yaml=CHANGE)
    assert [(edit.action, edit.kind, edit.file, edit.line, edit.fields) for edit in found.edits] == [
        ("changed", "LocalQueue", "change.yaml", 6, {"spec.stopPolicy": 11}),
        (
            "changed",
            "Configuration",
            "change.yaml",
            18,
            {"manageJobsWithoutQueueName": 20, "fairSharing.preemptionStrategies[0]": 22},
        ),
        ("changed", "Node", "change.yaml", 24, {"spec.unschedulable": 27}),
        ("deleted", "Node", "", 0, {}),
    ]
    [source] = found.changed.sources
    assert [(group.unschedulable, group.count or 1) for group in source.nodes] == [(True, 1)]
    assert ("Hold" in str(source.manifests), "Hold" in str(found.scenario.sources[0].manifests)) == (True, False)
    assert (found.submitted, found.present_changed.workload) == ([], [])


def test_the_defaults_that_a_server_filled_in_are_no_difference(history):
    dumped = (node("a"), *queues(stopPolicy="None", queueingStrategy="BestEffortFIFO", cohortName="all"))
    found = history(workload("a", 0), cluster=dumped, apply=["q.json"], q_json=files(*queues()))
    assert [(edit.action, list(edit.fields)) for edit in found.edits] == [
        ("unchanged", []),
        ("changed", ["spec.cohortName"]),
        ("unchanged", []),
    ]


def test_manifests_come_from_a_folder_or_from_standard_input(history, monkeypatch):
    Path("queues").mkdir()
    Path("queues/change.yaml").write_text(CHANGE)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(files(node("c")).encode())))
    edits = history(workload("a", 0), apply=["queues", "-"]).edits
    assert [(edit.action, edit.name, edit.file) for edit in edits[-2:]] == [
        ("changed", "a", "queues/change.yaml"),
        ("added", "c", "standard input"),
    ]


def test_jobs_follow_their_priority_class(history):
    def urgent(value):
        return kueue("WorkloadPriorityClass", "urgent", top={"value": value})

    named = {"priority": 5, "priorityClassRef": {"kind": "WorkloadPriorityClass", "name": "urgent"}}
    jobs = workload("first", 0, 0, 1, 9), workload("classed", 2, **named), workload("plain", 4), urgent(5)
    found = history(*jobs, apply=["c.json"], c_json=files(urgent(-5)))
    rows = run(found.changed).jobs
    assert rows["plain"].admitted < rows["classed"].admitted
    assert run(history(*jobs, delete=["workloadpriorityclass/urgent"]).changed).jobs["classed"].admitted is None


def test_a_job_under_apply_is_submitted_in_the_present(history):
    jobs = workload("done", 0, 0, 1, 20), workload("runs", 9, 21, 22)
    found = history(*jobs, apply=["j.json"], j_json=files(job("done", template(4, restartPolicy="Never"))))
    assert (found.submitted, found.changed) == (["done-new"], None)
    rows = run(found.present_changed).jobs
    assert rows["done-new"].admitted > rows["runs"].finished


def test_what_is_not_modelled_stops_it_by_name(history):
    change = {"apply": ["q.json"], "q_json": files(*queues(novelty=True))}
    with pytest.raises(InputError, match="--ignore novelty"):
        history(workload("a", 0), **change)
    found = history(workload("a", 0), ignore=["novelty"], **change)
    assert (found.scenario.ignored, list(found.present_changed.ignored)) == ({}, ["novelty"])


def lender(cpu, **limits):
    quota = [{"name": "plain", "resources": [{"name": "cpu", "nominalQuota": cpu, **limits}]}]
    spec = {"cohortName": "all", "resourceGroups": [{"coveredResources": ["cpu"], "flavors": quota}]}
    return kueue("ClusterQueue", "lender", spec)


@pytest.mark.parametrize(
    ("cluster", "admitted", "cause"),
    [
        # The first job ends within the second 10.
        (queues(), 10, ""),
        (queues(), 9, "that took the ClusterQueue pool over what it may use of cpu in plain, by 4."),
        ([*queues(cohortName="all"), lender(4)], 9, ""),
        (
            [*queues(cohortName="all"), lender(4, lendingLimit=3)],
            9,
            "the cohort all over what it may use of cpu in plain, by 1.",
        ),
        (queues(stopPolicy="Hold"), 10, "is stopped. The same rules out 1 later admission."),
        (queues(local="other"), 10, "no LocalQueue default/team"),
        (queues(flavors=("other",)), 10, "has no cpu in the flavour plain"),
    ],
)
def test_admissions_that_the_quotas_rule_out(history, cluster, admitted, cause):
    found = history(workload("a", 0, 0, 1, 10), workload("b", 1, admitted, 11), cluster=[node("n"), *cluster])
    assert [cause in sentence for sentence in found.history.impossible] == [True] * bool(cause)


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        (CLUSTER, "no Workloads.*kubectl get -A -o json workloads"),
        ((node("a"), workload("a", 0)), "no ClusterQueue and no LocalQueue.*kubectl get -A -o json clusterqueues"),
        ((*queues(), workload("a", 0)), "no nodes.*kubectl get -o json nodes"),
        ((node("a"), *queues()[1:], workload("a", 0, 0)), "no ResourceFlavor"),
        ((node("a"),), "no jobs and no queues.*kubectl get -A -o json no,"),
    ],
)
def test_a_partial_dump_names_the_command(history, objects, words):
    with pytest.raises(InputError, match=f"(?s){words}"):
        history(cluster=objects)


def test_a_missing_configuration_is_a_limit(history):
    limits = history(workload("a", 0), cluster=CLUSTER[:-1]).history.limits
    assert sum("kubectl get -n kueue-system -o json configmap" in each for each in limits) == 1


def test_a_long_dump_is_read_in_pieces(history, monkeypatch):
    jobs = [workload(f"job{index}", index, cpu=index + 1) for index in range(9)]
    whole, shares = history(*jobs).scenario.workload, []
    monkeypatch.setattr(text, "_PIECE", 100)
    monkeypatch.setattr(json_reader, "_AHEAD", 50)
    written = json.dumps(json.loads(Path("dump.json").read_text()), indent=4).replace("\n", "\r\n")
    Path("d.json.gz").write_bytes(gzip.compress(written.encode("utf-16")))
    found = read_history(HistoryRequest("h", ["d.json.gz"]), lambda _, share: shares.append(share))
    assert (found.scenario.workload, shares[-1]) == (whole, 1)
    Path("cut.json").write_text(cut := written[: len(written) // 2], newline="")
    with pytest.raises(InputError, match=rf"(?s)cut.json:{len(cut.splitlines())}: .*cut short.*kubectl get -A"):
        read_history(HistoryRequest("h", ["cut.json"]))


def lasting(seconds, team="t", *, has_ended=True):
    ended = seconds if has_ended else None
    return ObservedJob(
        "", "", "", team, 0, 0, "finished" if has_ended else "running", started=0, ended=ended, lasted=seconds
    )


def test_unknown_run_times_do_not_flatter():
    short = [lasting(seconds) for seconds in range(10, 100, 10)]
    others = [lasting(500, "other")] * 9
    assert RunTimes([*short, *others]).of("t")[9] == 50
    # The jobs that are still running show that half of all last longer than any that has finished.
    assert RunTimes([*short, *[lasting(1000, has_ended=False)] * 9]).of("t")[12] > 1000
    # The team has no job that ran for so long, so the others' count.
    assert RunTimes([*short, *others]).of("t", 200)[:11] == [200, *[500] * 10]
    # With nothing to go by, it runs as long again on average.
    assert mean(RunTimes([]).of("t", 100)) == pytest.approx(200, rel=0.1)
    assert mean(RunTimes([]).of("t")) == pytest.approx(3600, rel=0.2)


@pytest.mark.parametrize(("case", "seeds"), [("flat", 3), ("flat+reclaim", 1)])
def test_a_recorded_history_replays_within_the_rule(case, seeds):
    assert histories.misses(*histories.play(case, seeds)) == []
