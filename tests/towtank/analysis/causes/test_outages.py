"""Idle nodes that are out of service, and lost ones, are named, and nobody else is blamed for them."""

import pytest

from tests.support import checks_of, run, scenario
from towtank.advising.change import Evidence, applied
from towtank.advising.cordons import uncordon
from towtank.analysis.verdict import verdict
from towtank.scenario.fleet import plan

GPU = "nvidia.com/gpu"
SIZE = f"allocatable: {{cpu: 8, {GPU}: 8}}"
QUEUE = f"queues: [{{name: q, quota: {{{GPU}: 16}}}}]"


def tainted(key, value=""):
    return f"taints: [{{key: {key}, value: '{value}', effect: NoSchedule}}]"


def two_nodes(spare="", *, count=2, more=""):
    return f"""
        targets: [{{name: c, namespaces: [ml], nodes: [{{name: a, {SIZE}}}, {{name: b, {SIZE}, {spare}}}]}}]
        workload:
          - {{name: p, cluster: c, namespace: ml, count: {count}, every: 2s, runFor: 40s, requests: {{{GPU}: 8}}}}
          {more}
    """


def top(result):
    return result.summary["causes"][0]


@pytest.mark.parametrize(
    ("spare", "detail", "remedy"),
    [
        ("unschedulable: true", "cordoned", "uncordon the node b in c"),
        (tainted("node.kubernetes.io/not-ready"), "marked not-ready", "repair the node b in c"),
        (tainted("example.com/xid", "79"), "tainted example.com/xid", "return the node b in c to service"),
    ],
)
def test_an_idle_node_that_is_out_of_service_is_the_cause(spare, detail, remedy):
    cause = top(run(two_nodes(spare)))
    assert (cause["cause"], cause["detail"], cause["holders"]) == ("out-of-service", f"the node b is {detail}", [])
    assert cause["remedy"].startswith(remedy)
    assert cause["facts"] == [{"cluster": "c", "resource": GPU, "out_of_service": "b"}]


@pytest.mark.parametrize(("count", "says"), [("", "patch node b"), ("count: 2,", "uncordon` for the 2 cordoned nodes")])
def test_nothing_waits_once_the_advice_to_uncordon_is_followed(count, says):
    planned = plan(scenario(two_nodes(f"{count} unschedulable: true, {tainted('node.kubernetes.io/unschedulable')}")))
    [change] = uncordon(Evidence(planned, [run(planned.scenario)]))
    assert says in " ".join(change.edits[0].recipe())
    assert run(applied(planned.scenario, [change])).summary["wait"]["max"] < 2


@pytest.mark.parametrize(
    ("spare", "more"),
    [
        (tainted("dedicated", "asr"), ""),
        (tainted("team", "asr") + ", labels: {pool: asr}", ""),
        (tainted("dedicated", "asr") + ", unschedulable: true", ""),
        (tainted("asr"), "- {name: x, cluster: c, runFor: 1s, spec: {tolerations: [{key: asr, operator: Exists}]}}"),
    ],
)
def test_another_pool_is_not_offered_and_the_holder_has_its_team(spare, more):
    cause = top(run(two_nodes(spare, more=more)))
    assert cause["cause"] == "no-fit" and f"p-0 in c (8 {GPU} of ml)" in cause["text"]


def test_gpu_nodes_are_not_offered_to_a_pod_that_needs_only_cpus():
    text = two_nodes(tainted("accelerated")).replace(f"requests: {{{GPU}: 8}}", "requests: {cpu: 8}")
    assert top(run(text))["cause"] == "no-fit"


def test_one_cordoned_node_explains_the_wait_of_one_job_at_a_time():
    other = f"- {{name: other, cluster: c, at: 6s, runFor: 40s, requests: {{cpu: 1, {GPU}: 8}}}}"
    seconds = {
        each["cause"]: each["seconds"]
        for each in run(two_nodes("unschedulable: true", count=3, more=other)).summary["causes"]
    }
    # Three wait for about 40, 80 and 120 s, and at each moment one of them could have had the node.
    assert seconds["out-of-service"] == pytest.approx(120, abs=10)
    assert seconds["no-fit"] == pytest.approx(120, abs=10)


def after_a_loss(at, events=""):
    return f"""
        targets: [{{name: c, {QUEUE}, nodes: [{{name: n, count: 2, {SIZE}}}]}}]
        workload: [{{name: j, cluster: c, queue: q, gang: 2, at: {at}, runFor: 60s, requests: {{{GPU}: 8}}}}]
        events: [{{at: 10s, cluster: c, removeNodes: [n-1]}}, {events}]
    """


@pytest.mark.parametrize("at", ["0s", "20s"], ids=["it ran there", "it came later"])
def test_a_lost_node_is_why_an_admitted_job_fits_nowhere(at):
    result = run(after_a_loss(at))
    assert verdict(result.summary).text.startswith("Lost node")
    assert top(result)["remedy"].startswith("replace the node n-1 in c")
    replaced = run(after_a_loss(at, f"{{at: 11s, cluster: c, addNodes: [{{name: new, {SIZE}}}]}}"))
    assert replaced.summary["wait"]["max"] < result.summary["wait"]["max"] / 2


def test_an_admitted_job_is_told_which_flavour_lacks_nodes():
    def two_flavors(quota):
        return f"""
            targets:
              - name: c
                nodes: [{{name: h, {SIZE}, labels: {{gpu: h}}}}, {{name: l, {SIZE}, labels: {{gpu: l}}}}]
                queues:
                  - name: q
                    flavors:
                      - {{name: h100, quota: {{{GPU}: {quota}}}, nodeLabels: {{gpu: h}}}}
                      - {{name: l4, quota: {{{GPU}: 8}}, nodeLabels: {{gpu: l}}}}
            workload: [{{name: j, cluster: c, queue: q, count: 2, runFor: 40s, requests: {{{GPU}: 8}}}}]
        """

    assert "add nodes of the flavour h100 to c, or lower its quota" in top(run(two_flavors(16)))["remedy"]
    assert run(two_flavors(8)).summary["wait"]["max"] < 5


def node_pool(most):
    pool = "labels: {karpenter.sh/nodepool: gpu}"
    return f"""
        targets:
          - name: c
            {QUEUE}
            nodes:
              - {{name: old, {SIZE}, {pool}}}
              - {{name: gpu-p5, {SIZE}, {pool}, autoscale: {{max: {most}, consolidateAfter: 0s}}}}
        workload: [{{name: j, cluster: c, queue: q, count: 2, runFor: 6m, requests: {{{GPU}: 8}}}}]
    """


def test_a_node_pool_counts_the_nodes_that_it_had_and_a_wait_for_them_is_no_finding():
    result = run(node_pool(0))
    assert (top(result)["detail"], checks_of(result)) == ("the NodePool gpu, at 1 node", set())
    assert run(node_pool(1)).summary["wait"]["max"] < 300


def test_more_quota_needs_the_cordoned_node_and_no_new_one():
    def queued(quota, spare):
        text = two_nodes(spare).replace("namespaces: [ml]", QUEUE.replace("16", quota))
        return run(text.replace("namespace: ml", "queue: q"))

    remedy = top(queued("8", "unschedulable: true"))["remedy"]
    assert "uncordon the node b in c" in remedy and "raise the quota" in remedy and "add nodes" not in remedy
    assert queued("16", "").summary["wait"]["max"] < 5


@pytest.mark.parametrize(("rack", "is_named"), [("x", True), ("y", False)])
def test_a_cordoned_node_is_named_if_it_would_complete_a_domain(rack, is_named):
    def racked(cordoned):
        return run(f"""
            until: 20s
            targets:
              - name: c
                nodes:
                  - {{name: a, {SIZE}, labels: {{gpu: h, rack: x}}}}
                  - {{name: b, {SIZE}, labels: {{gpu: h, rack: {rack}}}, unschedulable: {cordoned}}}
                manifests:
                  - {{kind: Topology, metadata: {{name: t}}, spec: {{levels: [{{nodeLabel: rack}}]}}}}
                  - kind: ResourceFlavor
                    metadata: {{name: h}}
                    spec: {{nodeLabels: {{gpu: h}}, topologyName: t}}
                  - kind: ClusterQueue
                    metadata: {{name: q}}
                    spec:
                      namespaceSelector: {{}}
                      resourceGroups:
                        - coveredResources: [{GPU}]
                          flavors: [{{name: h, resources: [{{name: {GPU}, nominalQuota: 16}}]}}]
                  - {{kind: LocalQueue, metadata: {{name: q, namespace: default}}, spec: {{clusterQueue: q}}}}
            workload:
              - name: j
                cluster: c
                queue: q
                gang: 2
                runFor: 5s
                requests: {{{GPU}: 8}}
                annotations: {{kueue.x-k8s.io/podset-required-topology: rack}}
        """)

    assert top(racked("true"))["remedy"].startswith("uncordon the node b in c") == is_named
    assert (racked("false").jobs["j"].outcome == "finished") == is_named
