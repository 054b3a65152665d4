"""Jobs in a cluster of two racks, from their annotations to the nodes that their pods run on.

Each rack has two nodes of four CPUs: x-0 and x-1, and y-0 and y-1. The queue has more quota than that.
"""

import pytest

from tests.clusters.systems.kueue.manifests import cluster_queue, local_queue, manifest
from tests.support import records, run
from towtank.clusters.kube.log import PodWritten
from towtank.clusters.systems.kueue.log import WorkloadEvicted, WorkloadWritten
from towtank.clusters.systems.kueue.topology.annotations import GROUP, PREFERRED, REQUIRED, TOPOLOGY_GATE
from towtank.errors import InputError

IN_RACK = f"annotations: {{{REQUIRED}: rack}}"
TOPOLOGY = manifest("Topology", "hall", "levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]")
FLAVOR = manifest("ResourceFlavor", "main", "nodeLabels: {pool: main}, topologyName: hall")


def rack(name, count=2):
    return f"{{name: {name}, count: {count}, allocatable: {{cpu: 4}}, labels: {{pool: main, rack: {name[0]}}}}}"


def job(name, pods, cpu, more=IN_RACK):
    return f"{{name: {name}, cluster: c, queue: q, gang: {pods}, requests: {{cpu: {cpu}}}, {more}}}"


def in_two_racks(*jobs, events="", queue="", topology=TOPOLOGY, system=""):
    manifests = filter(None, [topology, FLAVOR, cluster_queue(queue, main=100), local_queue()])
    return run(
        f"""
        {system}
        until: 2m
        targets: [{{name: c, nodes: [{rack("x")}, {rack("y")}], manifests: [{", ".join(manifests)}]}}]
        workload: [{", ".join(jobs)}]
        events: [{events}]
        """
    )


def bindings(result):
    """Each time that a pod got a node, in whole seconds."""
    binds = records(result, PodWritten, verb="bind")
    return sorted((round(write.at), write.pod, write.node) for write in binds)


def nodes(result, since=0):
    return {pod: node for at, pod, node in bindings(result) if at >= since}


def starts(result):
    return {pod.split("-")[0]: at for at, pod, _ in bindings(result)}


def evictions(result):
    return [(each.job, each.reason) for each in records(result, WorkloadEvicted)]


def test_pods_wait_a_second_at_the_gate_and_then_fill_one_rack_by_rank():
    result = in_two_racks(job("small", 1, 1, ""), job("train", 4, 2, f"at: 5s, {IN_RACK}"))
    assert bindings(result) == [
        (1, "small", "x-0"),
        (6, "train-0", "y-0"),
        (6, "train-1", "y-0"),
        (6, "train-2", "y-1"),
        (6, "train-3", "y-1"),
    ]
    assert {write.gates for write in records(result, PodWritten, verb="create")} == {(TOPOLOGY_GATE,)}
    assert result.findings == []


def scattered(more=""):
    """This leaves one whole node in each rack."""
    pinned = "{{name: {0}, cluster: c, requests: {{cpu: 1}}, spec: {{nodeSelector: {{rack: {0}}}}}, {1}}}"
    return [pinned.format(name, more) for name in "xy"]


def test_with_scattered_room_a_required_rack_waits_and_a_preferred_one_spreads():
    queued = scattered("queue: q, runFor: 20s")
    result = in_two_racks(*queued, job("train", 2, 4, f"at: 5s, {IN_RACK}"))
    [message] = {write.message for write in records(result, WorkloadWritten) if write.reasons}
    assert message == (
        'couldn\'t assign flavors to pod set main: topology "hall" allows to fit only 1 out of 2 pod(s). '
        'Total nodes: 4; excluded: resource "cpu": 2'
    )
    assert 22 <= starts(result)["train"] <= 25

    result = in_two_racks(*queued, job("train", 2, 4, f"at: 5s, annotations: {{{PREFERRED}: rack}}"))
    assert nodes(result, since=5) == {"train-0": "x-1", "train-1": "y-1"}


@pytest.mark.parametrize(
    ("queue", "earliest", "latest"), [("", 22, 32), ("queueingStrategy: StrictFIFO", 21, 21)], ids=["best", "strict"]
)
def test_room_that_other_pods_free_is_noticed_within_ten_seconds_and_by_a_strict_queue_at_once(queue, earliest, latest):
    result = in_two_racks(*scattered("runFor: 20s"), job("train", 2, 4, f"at: 5s, {IN_RACK}"), queue=queue)
    assert earliest <= starts(result)["train"] <= latest


def test_a_new_node_wakes_a_job_that_no_rack_could_hold():
    result = in_two_racks(job("train", 3, 4), events=f"{{at: 10s, cluster: c, addNodes: [{rack('y-new', 1)}]}}")
    assert starts(result) == {"train": 13}
    assert {node[0] for node in nodes(result).values()} == {"y"}


def test_a_queue_waits_for_its_topology():
    result = in_two_racks(job("train", 2, 4), topology="", events=f"{{at: 10s, cluster: c, apply: [{TOPOLOGY}]}}")
    assert 11 <= starts(result)["train"] <= 13
    assert nodes(result) == {"train-0": "x-0", "train-1": "x-1"}


def test_a_job_with_quota_to_spare_preempts_only_what_clears_one_rack():
    result = in_two_racks(
        *scattered("queue: q"),
        job("train", 2, 4, f"at: 5s, workloadPriority: 9, {IN_RACK}"),
        queue="preemption: {withinClusterQueue: LowerPriority}",
    )
    [(victim, reason)] = evictions(result)
    assert reason == "Preempted"
    assert nodes(result, since=5) == {"train-0": f"{victim}-0", "train-1": f"{victim}-1"}


def test_a_leader_runs_in_its_workers_rack():
    pair = f"annotations: {{{REQUIRED}: rack, {GROUP}: pair}}"
    sets = "podSets: [{name: leader, requests: {cpu: 2}}, {name: worker, count: 3, requests: {cpu: 2}}]"
    result = in_two_racks(job("small", 1, 1, ""), f"{{name: lws, cluster: c, queue: q, at: 5s, {pair}, {sets}}}")
    assert sorted(nodes(result, since=5).values()) == ["y-0", "y-0", "y-1", "y-1"]


def test_partial_admission_shrinks_a_job_to_one_rack():
    shrinks = f"jobAnnotations: {{kueue.x-k8s.io/job-min-parallelism: '2'}}, {IN_RACK}"
    assert sorted(nodes(in_two_racks(job("train", 7, 2, shrinks))).values()) == ["x-0", "x-0", "x-1", "x-1"]


def test_later_turns_of_a_job_take_the_places_of_its_finished_pods():
    result = in_two_racks(job("sweep", 2, 4, f"completions: 5, runFor: 5s, {IN_RACK}"))
    assert len(nodes(result)) == 5
    assert set(nodes(result).values()) == {"x-0", "x-1"}
    assert result.jobs["sweep"].finished is not None


def test_plain_pods_get_their_domains_too():
    group = job("group", 2, 4, f"kind: PodGroup, at: 5s, {IN_RACK}")
    lone = "{name: lone, cluster: c, requests: {cpu: 1}, labels: {kueue.x-k8s.io/queue-name: q}}"
    found = nodes(in_two_racks(lone, group))
    assert (found.pop("lone"), sorted(found.values())) == ("x-0", ["y-0", "y-1"])


def test_a_manager_leaves_the_choice_of_domains_to_its_worker():
    train = f"{{name: train, queue: q, gang: 2, requests: {{cpu: 4}}, {IN_RACK}}}"
    result = in_two_racks(train, system="system: multikueue")
    admissions = records(result, WorkloadWritten, admitted=True)
    assert {(each.cluster, each.assignments[0].topology is not None) for each in admissions} == {
        ("source", False),
        ("c", True),
    }
    assert nodes(result) == {"train-0": "x-0", "train-1": "x-1"}


def removed(*names):
    return f"{{at: 10s, cluster: c, removeNodes: [{', '.join(names)}]}}"


def test_a_lost_node_is_replaced_while_the_other_pods_run_on():
    events = f"{{at: 5s, cluster: c, addNodes: [{rack('x-spare', 1)}]}}, {removed('x-1')}"
    result = in_two_racks(job("train", 2, 4), events=events)
    assert [node[:7] for node in nodes(result, since=10).values()] == ["x-spare"]
    assert evictions(result) == []


@pytest.mark.parametrize("lost", [["x-1"], ["x-0", "x-1"]], ids=["no spare node", "two nodes"])
def test_a_job_whose_nodes_cannot_be_replaced_starts_again_in_another_rack(lost):
    result = in_two_racks(job("train", 2, 4), events=removed(*lost))
    assert evictions(result) == [("train", "NodeFailures")]
    assert sorted(nodes(result, since=10).values()) == ["y-0", "y-1"]


def test_a_replacement_preempts_nobody():
    """The job is evicted first. Back in its queue, it then preempts as any other would."""
    result = in_two_racks(
        job("train", 2, 4, f"workloadPriority: 9, {IN_RACK}"),
        job("filler", 3, 4, "at: 6s"),
        events=f"{{at: 3s, cluster: c, addNodes: [{rack('x-spare', 1)}]}}, {removed('x-1')}",
        queue="preemption: {withinClusterQueue: LowerPriority}",
    )
    assert evictions(result) == [("train", "NodeFailures"), ("filler", "Preempted")]


def test_a_pod_that_was_sent_to_a_node_that_is_gone_stays_there_and_is_no_missed_wakeup():
    """Kueue looks for stray pods only on nodes that exist. It is left to the timeout for pods that are not ready."""
    away = "{at: 0s, for: 15s, cluster: c, restart: default-scheduler}"
    result = in_two_racks(job("train", 1, 4), events=f"{away}, {removed('x-0')}")
    last = records(result, WorkloadWritten, admitted=True)[-1]
    assert last.assignments[0].topology.domains[0].values == ("x-1",)
    assert (bindings(result), result.findings) == ([], [])


def cordoned(at):
    return f"{{at: {at}, cluster: c, patch: {{kind: Node, name: x-0, unschedulable: true}}}}"


def test_a_cordoned_node_is_kept_until_it_is_drained():
    result = in_two_racks(job("train", 1, 4), events=f"{cordoned('10s')}, {{at: 30s, deletePod: train}}")
    [first, second] = bindings(result)
    assert (first, second[2], evictions(result)) == ((1, "train", "x-0"), "x-1", [])
    assert 30 < second[0] < 45


def test_a_node_that_opens_again_before_the_second_pass_is_kept():
    """The second pass would come a second after the pod's deletion."""
    opened = "{at: 20.6s, cluster: c, patch: {kind: Node, name: x-0, unschedulable: false}}"
    result = in_two_racks(job("train", 2, 4), events=f"{cordoned('10s')}, {{at: 20s, deletePod: train-0}}, {opened}")
    assert (list(nodes(result, since=20).values()), evictions(result)) == (["x-0"], [])


def test_a_pod_that_was_sent_to_a_node_that_closed_is_made_again_elsewhere():
    """The scheduler is away while the pod passes the gate."""
    away = "{at: 0s, for: 10s, cluster: c, restart: default-scheduler}"
    result = in_two_racks(job("train", 1, 4), events=f"{away}, {cordoned('5s')}")
    assert (list(nodes(result).values()), evictions(result)) == (["x-1"], [])


@pytest.mark.parametrize(
    "trouble",
    [
        "at: 0.5s, restart: kueue",
        "for: 20s, fault: {effect: slow-watch, delay: 3s, components: [kueue], resources: [pods]}",
        "for: 20s, fault: {effect: lost-reply, share: 0.5, components: [kueue]}",
    ],
)
def test_trouble_gives_no_room_away_twice(trouble):
    result = in_two_racks(job("a", 4, 2), job("b", 4, 2), job("c", 4, 2), events=f"{{cluster: c, {trouble}}}")
    assert sorted(nodes(result).values()) == ["x-0", "x-0", "x-1", "x-1", "y-0", "y-0", "y-1", "y-1"]
    assert len({write.job for write in records(result, WorkloadWritten, admitted=True)}) == 2


def test_a_scenario_with_annotations_that_kueue_would_refuse_is_refused():
    with pytest.raises(InputError, match="cannot both be set"):
        in_two_racks(job("train", 2, 4, f"annotations: {{{REQUIRED}: rack, {PREFERRED}: rack}}"))
