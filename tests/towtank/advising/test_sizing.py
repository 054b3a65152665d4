import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import run, scenario
from towtank.advising.nodes import pools_of
from towtank.advising.sizing.report import sizing_lines
from towtank.advising.sizing.search import find_size
from towtank.cli.advise import command
from towtank.running.batch import Workers
from towtank.scenario.fleet import plan

GPU = "nvidia.com/gpu"
NODE = "allocatable: {cpu: 16, nvidia.com/gpu: 4}"


def jobs(queue, count, gpus=2, more="cluster: c"):
    requests = f"requests: {{cpu: 1, {GPU}: {gpus}}}"
    return f"{{name: {queue}{gpus}, queue: {queue}, count: {count}, runFor: 100s, {requests}, {more}}}"


def queue(name, gpus, more=""):
    return f"{{name: {name}, quota: {{cpu: {4 * gpus}, {GPU}: {gpus}}}, {more}}}"


def cluster(queues, *work, nodes=f"{{name: n, count: 2, {NODE}}}"):
    return f"targets: [{{name: c, nodes: [{nodes}], queues: [{', '.join(queues)}]}}]\nworkload: [{', '.join(work)}]"


def sized(source, bound=30):
    return find_size(plan(scenario(source)), bound, 2, Workers(), lambda *_: None)


def quotas(sizing):
    changed = sizing.levers.quotas(sizing.after.size)
    return {f"{account.cluster.name}/{account.name}": quota for account, quota in changed.items()}


def nodes(sizing):
    return {pool.node.name: count for pool, count in sizing.after.size.by_pool.items()}


def text(sizing):
    return "\n".join(line for line, _ in sizing_lines(sizing, Path()))


def test_a_fleet_that_meets_the_bound_is_left_alone():
    sizing = sized(cluster([queue("a", 8)], jobs("a", 2)))
    assert (sizing.verdict, sizing.runs, quotas(sizing)) == ("already", 3, {})


def test_quota_moves_to_the_team_that_waits_and_takes_a_lending_limit_down_with_it():
    lender = queue("b", 4, f"cohort: other, lendingLimit: {{{GPU}: 4}}")
    sizing = sized(cluster([queue("a", 4), lender], jobs("a", 3), jobs("b", 1)))
    assert (nodes(sizing), quotas(sizing)) == ({}, {"c/a": {GPU: 6}, "c/b": {GPU: 2}})
    assert f"flavors[default].resources[{GPU}].lendingLimit: 4 -> 2" in text(sizing)


def test_quota_that_nobody_has_is_given_out_before_any_is_taken():
    sizing = sized(cluster([queue("a", 2), queue("b", 4)], jobs("a", 2), jobs("b", 1)))
    assert (nodes(sizing), quotas(sizing)) == ({}, {"c/a": {GPU: 4}})


def test_two_teams_share_one_new_node_where_each_needs_half_of_it():
    sizing = sized(cluster([queue("a", 4), queue("b", 4)], jobs("a", 3), jobs("b", 3)))
    assert nodes(sizing) == {"n": 1}
    assert [quota[GPU] for quota in quotas(sizing).values()] == [6, 6]


def test_a_manager_gets_the_quota_of_all_its_workers_new_nodes():
    sizing = sized(f"""
        system: multikueue
        sources: [{{name: m, queues: [{queue("a", 8)}]}}]
        targets: [{{name: w, count: 2, nodes: [{{name: n, {NODE}}}], queues: [{queue("a", 4)}]}}]
        workload: [{jobs("a", 4, 4, "every: 2s")}]
    """)
    assert nodes(sizing) == {"n": 1}
    assert quotas(sizing) == {"m/a": {"cpu": 64_000, GPU: 16}, "w/a": {"cpu": 32_000, GPU: 8}}


@pytest.mark.parametrize(
    ("price_of_small", "pods", "bought"), [(3, 6, {"small": 1}), (3, 9, {"big": 1}), (3, 10, {"big": 1, "small": 1})]
)
def test_the_cheapest_kind_of_node_depends_on_its_price_and_on_how_much_is_lacking(price_of_small, pods, bought):
    sizing = sized(f"""
        targets:
          - name: c
            nodes:
              - {{name: cpu, price: 0.1, allocatable: {{cpu: 64}}}}
              - {{name: big, price: 10, {NODE}}}
              - {{name: small, price: {price_of_small}, allocatable: {{cpu: 4, {GPU}: 1}}}}
        workload: [{{name: w, cluster: c, count: {pods}, runFor: 100s, requests: {{{GPU}: 1}}}}]
    """)
    assert nodes(sizing) == bought


@pytest.mark.parametrize(("bound", "scale"), [(30, {"min": 2, "max": 3}), (150, {"max": 2})])
def test_autoscaled_nodes_are_kept_running_only_if_they_come_too_late(bound, scale):
    source = f"""
        targets: [{{name: c, nodes: [{{name: n, {NODE}, autoscale: {{max: 1}}}}]}}]
        workload: [{{name: w, cluster: c, count: 2, runFor: 200s, requests: {{{GPU}: 4}}}}]
    """
    sizing = sized(source, bound)
    assert sizing.levers.scenario(sizing.after.size).to_data()["targets"][0]["nodes"][0]["autoscale"] == scale


def test_new_nodes_fill_the_racks_and_blocks_that_have_room_before_new_ones_of_the_same_size():
    racks = [("b1", "r1", 2), ("b1", "r2", 2), ("b2", "r3", 1)]
    groups = ", ".join(f"{{name: {r}, count: {n}, {NODE}, labels: {{block: {b}, rack: {r}}}}}" for b, r, n in racks)
    entry = scenario(cluster([], nodes=groups)).targets[0]
    [anywhere] = pools_of(entry, [], matters=lambda label: False)
    assert (len(anywhere.members), anywhere.node.labels) == (5, {})
    [pool] = pools_of(entry, [("block", "rack", "kubernetes.io/hostname")], matters=lambda label: True)
    assert pool.domains_for(4) == {("b2", "r3"): 1, ("b2", "added-1"): 2, ("added-1", "added-2"): 1}


@pytest.mark.parametrize(
    ("work", "more", "bound", "reason"),
    [
        (jobs("a", 1, 8), "", 30, "No kind of node can take a pod of a8-0 (cpu: 1, nvidia.com/gpu: 8)"),
        (jobs("missing", 1), "", 30, "1 undone (missing2-0)"),
        (jobs("a", 1), "", 0.01, "the bound is below the time that work takes to start"),
        (jobs("a", 1), "until: 50s", 30, "`until` ended the run"),
        (jobs("missing", 1), "events: [{at: 5s, cluster: c, delete: {kind: Job, name: missing2-0}}]", 30, "p95 ≥5.0"),
    ],
)
def test_it_says_why_no_size_can_meet_the_bound(work, more, bound, reason):
    sizing = sized(f"{cluster([queue('a', 8)], work)}\n{more}", bound)
    assert sizing.verdict == "impossible"
    assert reason in text(sizing)


def test_the_written_size_meets_the_bound_on_a_new_seed_and_one_node_fewer_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(scenario(cluster([queue("a", 8)], jobs("a", 2, 4))).to_yaml())
    flags = ["--p95-under", "30s", "--load", "2.5", "--seeds", "2", "--workers", "1", "--out", "o"]
    result = CliRunner().invoke(command, ["s.yaml", *flags])
    assert (
        "kubectl --context c patch clusterqueue.v1beta2.kueue.x-k8s.io a --type=json --patch-file=o/edits/2-"
        in result.output
    )
    index = json.loads(Path("o/advice.json").read_text())
    assert index["added"] == {"nodes": 3, "gpus": 12, "cpus": 48}
    assert (index["searchSeeds"], [each["seed"] for each in index["after"]]) == ([1], [2, 3])
    assert run(Path("o/best.yaml"), seed=77).wait(95) < 30 < run(Path("o/one-node-fewer.yaml"), seed=77).wait(95)


def test_a_queue_at_its_borrowing_limit_gets_its_cohorts_idle_quota_and_no_node():
    def kueue(kind, name, spec=""):
        return f"{{apiVersion: kueue.x-k8s.io/v1beta2, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}"

    def groups(fields):
        flavors = f"[{{name: f, resources: [{{name: {GPU}, {fields}}}]}}]"
        return f"resourceGroups: [{{coveredResources: [{GPU}], flavors: {flavors}}}]"

    limited = groups("nominalQuota: 0, borrowingLimit: 2")
    sizing = sized(f"""
        targets:
          - name: c
            nodes: [{{name: n, count: 2, {NODE}}}]
            manifests:
              - {kueue("ResourceFlavor", "f")}
              - {kueue("Cohort", "all", groups("nominalQuota: 8"))}
              - {kueue("ClusterQueue", "research", f"cohortName: all, namespaceSelector: {{}}, {limited}")}
              - {kueue("LocalQueue", "main", "clusterQueue: research")}
        workload: [{{name: j, cluster: c, queue: main, count: 2, runFor: 100s, requests: {{{GPU}: 2}}}}]
    """)
    assert (nodes(sizing), quotas(sizing)) == ({}, {"c/research": {GPU: 4}, "c/all": {GPU: 4}})
    assert "In c, patch the Cohort all:" in text(sizing)
