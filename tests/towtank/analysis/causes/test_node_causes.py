"""A pod without a node is told apart by why it has none, and the cure that the words name helps."""

import random
from pathlib import Path

import pytest

from tests.support import checks_of, run
from towtank.analysis.analyzer import Analyzer
from towtank.analysis.causes.kinds import SHARED_KINDS, Causes
from towtank.analysis.causes.no_node import read_refusal
from towtank.analysis.causes.paragraph import Paragraph
from towtank.analysis.replay import fit
from towtank.analysis.stories.story import tell
from towtank.analysis.verdict import verdict
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod, PodSpec, PodTemplate

CASES = Path(__file__).parents[3] / "cases" / "causes"
GPU = "nvidia.com/gpu"
PACK = {"scoring-strategy": "MostAllocated"}
# Each gives the scenario's first lines, and what a pod needs in order to be placed that way.
WAYS = {
    "directly": ("", "cluster: c,"),
    "admiralty": ("with: [hardened]", ""),
    "central": ("system: central", ""),
}


def cause(result, kind):
    [found] = [each for each in result.summary["causes"] if each["cause"] == kind]
    return found


def top(result):
    return result.summary["causes"][0]


def halves_and_wholes(way="directly", *, half=f"cpu: 16, {GPU}: 4", wholes=1):
    head, where = WAYS[way]
    return f"""
        {head}
        targets: [{{name: c, nodes: [{{name: n, count: 2, allocatable: {{cpu: 64, {GPU}: 8}}}}]}}]
        workload:
          - {{name: half, {where} count: 2, every: 5s, runFor: 100s, requests: {{{half}}}}}
          - {{name: whole, {where} count: {wholes}, at: 20s, runFor: 5s, requests: {{cpu: 16, {GPU}: 8}}}}
    """


def test_an_admitted_job_on_fragmented_nodes_is_found_and_packing_starts_everything():
    result = run(CASES / "admitted-but-fragmented.yaml")
    fragmented = cause(result, "fragmented")
    assert fragmented["facts"] == [{"cluster": "c", "resource": GPU, "cure": "pack"}]
    assert f"half-0 and half-1 in c (each 4 {GPU} of default/" in fragmented["text"]
    assert "had admitted it" in fragmented["text"] and "add nodes" not in fragmented["remedy"]
    assert [(each.check, each.pod) for each in result.findings] == [("unusable-quota", "whole")]
    packed = run(CASES / "admitted-but-fragmented.yaml", settings=PACK)
    assert max(job.started for job in packed.jobs.values()) < 90
    assert packed.findings == []


@pytest.mark.parametrize("way", WAYS)
def test_scattered_room_is_cured_by_packing_under_every_system(way):
    spread = top(run(halves_and_wholes(way)))
    assert (spread["cause"], "MostAllocated" in spread["remedy"], spread["seconds"] > 75) == ("fragmented", True, True)
    assert run(halves_and_wholes(way), settings=PACK).summary["wait"]["max"] < 10


def test_the_same_scattered_room_is_not_promised_to_two_pods():
    result = run(halves_and_wholes(wholes=2))
    assert (cause(result, "fragmented")["seconds"], cause(result, "no-fit")["seconds"]) == pytest.approx(
        (83, 83), abs=8
    )


def test_gaps_that_no_packing_would_close_are_full_nodes():
    """Three GPUs are idle on each node, but two pods of five cannot share one."""
    text = halves_and_wholes(half=f"cpu: 16, {GPU}: 5").replace(f"cpu: 16, {GPU}: 8", f"cpu: 16, {GPU}: 4")
    assert top(run(text))["cause"] == "no-fit"


@pytest.mark.parametrize("way", [way for way in WAYS if way != "central"])
def test_pods_that_ask_only_for_gpus_are_packed_by_gpus(way):
    text = halves_and_wholes(way, half=f"cpu: 100m, {GPU}: 4")
    seed = next(seed for seed in range(1, 9) if run(text, seed=seed, settings=PACK).summary["wait"]["max"] > 75)
    weights = f"cpu=1,memory=1,{GPU}=10"
    assert f"scoring-resources={weights}" in top(run(text, seed=seed, settings=PACK))["remedy"]
    assert run(text, seed=seed, settings=PACK | {"scoring-resources": weights}).summary["wait"]["max"] < 10


@pytest.mark.parametrize("requests", [f"cpu: 16, {GPU}: 4", f"{GPU}: 4"])
def test_the_scoring_strategy_is_not_offered_for_pods_that_ran_from_the_start(requests):
    running, words = f"[{{name: r, requests: {{{requests}}}}}]", "evict the holders"
    text = f"""
        until: 1m
        targets: [{{name: c, nodes: [{{name: n, count: 2, allocatable: {{cpu: 64, {GPU}: 8}}, running: {running}}}]}}]
        workload: [{{name: whole, cluster: c, requests: {{{GPU}: 8}}}}]
    """
    found = top(run(text))
    assert (found["cause"], found["facts"][0]["cure"], words in found["remedy"]) == ("fragmented", "nodes", True)
    assert run(text, settings=PACK).waiting


def autoscaled(way, most, more=""):
    head, where = WAYS[way]
    scale = f"{{min: 0, max: {most}, provisioningTime: 30s{more}}}"
    return f"""
        {head}
        targets: [{{name: c, nodes: [{{name: g, allocatable: {{cpu: 4}}, autoscale: {scale}}}]}}]
        workload: [{{name: p, {where} count: 3, runFor: 100s, requests: {{cpu: 4}}}}]
    """


@pytest.mark.parametrize("way", WAYS)
def test_a_node_group_at_its_limit_is_named_with_its_running_holders(way):
    result = run(autoscaled(way, 1))
    capped = top(result)
    assert (capped["cause"], capped["detail"]) == ("group-limit", "the node group g, at 1 node")
    assert capped["remedy"].startswith("raise the maximum of the node group g in c")
    assert {(each["note"], each["amount"]) for each in capped["holders"]} == {("", 4000)}
    assert cause(result, "scale-up")["facts"] == [{"cluster": "c", "group": "g", "group_kind": "NodeGroup"}]
    assert run(autoscaled(way, 3)).summary["waited"]["seconds"] < result.summary["waited"]["seconds"] / 2


def test_a_node_pool_is_advised_in_its_own_terms():
    result = run(autoscaled("directly", 1, ", consolidateAfter: 30s"))
    assert top(result)["remedy"].startswith("raise the limits of the NodePool g")
    assert "consolidateAfter" in cause(result, "scale-up")["remedy"]


def test_a_pod_that_sleeps_through_a_cleared_nomination_is_found_and_a_shorter_sleep_helps():
    result = run(CASES / "nomination-cleared.yaml")
    [finding] = result.findings
    assert (finding.check, finding.pod, round(finding.at)) == ("missed-wakeup", "low2", 6)
    assert "kept for mid" in finding.detail
    first = tell(result.records, "low2")["causes"][0]
    assert (first["cause"], first["remedy"]) == (
        "nominated",
        "lower the setting unschedulable-timeout (no patch needed)",
    )
    assert run(CASES / "nomination-cleared.yaml", settings={"unschedulable-timeout": "10s"}).pods["low2"].scheduled < 50


def test_room_that_the_nominee_takes_is_simply_full():
    text = (CASES / "nomination-cleared.yaml").read_text()
    result = run("\n".join(line for line in text.splitlines() if "high" not in line))
    assert tell(result.records, "low2")["causes"][0]["cause"] == "no-fit"
    assert tell(result.records, "mid")["causes"][0]["cause"] == "victims"
    assert checks_of(result) == set()


@pytest.mark.parametrize(
    ("trouble", "kind"),
    [
        ("events: [{at: 10s, cluster: c, removeNodes: [n-0]}]", "node-lost"),
        ("  - {name: urgent, cluster: c, at: 10s, priority: 9, runFor: 1m, requests: {cpu: 4}}", "pod-preempted"),
    ],
)
def test_the_wait_after_a_loss_says_what_was_lost_and_a_spare_node_helps(trouble, kind):
    text = f"""
        until: 3m
        targets: [{{name: c, nodes: [{{name: n, count: 2, allocatable: {{cpu: 4}}}}]}}]
        workload:
          - {{name: web, kind: Deployment, cluster: c, count: 2, requests: {{cpu: 4}}}}
        {trouble}
    """
    before = top(run(text))
    assert (before["cause"], before["seconds"] > 50) == (kind, True)
    assert run(text.replace("name: n, count: 2", "name: n, count: 3")).summary["wait"]["max"] < 5


def test_a_cause_with_hundreds_of_details_is_one_paragraph_that_names_the_largest():
    causes = Causes(SHARED_KINDS)
    lengths = {causes.get("gated", f"gate-{index}", advice=f"lift gate-{index}"): 1 for index in range(400)}
    lengths |= {causes.get("gated", "gate-398"): 402, causes.get("gated", "gate-399"): 200}
    [alike] = causes.by_paragraph(lengths)
    paragraph = Paragraph(causes, lengths)
    assert len(alike) == 400
    assert paragraph.describe("") == "the pod had a scheduling gate (40%: gate-398; 20%: gate-399; and 398 more)"
    assert paragraph.remedy([]) == "lift gate-398 and gate-399 (no patch needed)"


def test_ten_minutes_for_one_job_outrank_half_a_second_for_each_of_thousands():
    def entry(kind, title, seconds, longest):
        return {
            "cause": kind,
            "title": title,
            "seconds": seconds,
            "share": seconds / 5600,
            "longest": {"name": "j", "seconds": longest},
        }

    summary = {
        "work": dict.fromkeys(("unfinished", "neverSubmitted", "deleted", "refused", "lost", "stuck"), 0),
        "wait": {"max": 600},
        "causes": [entry("admission", "Admission", 5000, 0.5), entry("queue-quota", "Queue quota", 600, 600)],
        "findings": [],
    }
    assert verdict(summary).text == "Queue quota: 11% of all waiting, up to 10 min for j"
    summary["findings"] = [{"check": "stranded-job", "pod": "j", "seconds": 600}]
    assert verdict(summary).text.endswith("offered to no other worker for over a minute: j (10 min)")


def test_an_exceeded_resource_quota_names_the_limits_that_were_in_the_way():
    message = (
        'pods "p" is forbidden: exceeded quota: q, requested: pods=1,requests.cpu=2, used: pods=3, limited: pods=3'
    )
    assert read_refusal(message, "c", "team").facts[0]["limits"] == "pods,requests.cpu"


def test_the_index_of_idle_room_agrees_with_a_look_at_every_node():
    chance, analyzer = random.Random(1), Analyzer()
    nodes, no_node, placed = analyzer.replay.nodes, analyzer.attribution.obstacles.no_node, []

    def spec():
        return PodSpec(requests={"cpu": chance.randint(1, 6), GPU: chance.randint(0, 3)})

    for step in range(600):
        node, draw = f"n{chance.randrange(8)}", chance.random()
        if draw < 0.1:
            size = Node(name=node, allocatable={"cpu": chance.choice([4, 16]), GPU: chance.choice([0, 8]), "pods": 4})
            analyzer.observers.feed([log.NodeWritten(step, "c", "", "update", size, gone=draw < 0.02)])
        elif draw < 0.6:
            placed.append(name := f"p{step}")
            written = log.PodWritten(
                step, "c", "", "create", name, name, "resident", 1, node, template=PodTemplate("", spec())
            )
            analyzer.observers.feed([written])
        elif placed:
            nodes.release("c", placed.pop(chance.randrange(len(placed))), step)
        pod, count = Pod(name="", spec=spec()), chance.randint(1, 4)
        assert no_node.has_room(pod, "c", count) == (fit.how_many_fit(pod, nodes.of("c").values()) >= count)
