"""Details that differ only in a name are told once."""

from tests.support import run


def test_two_queues_with_one_trouble_share_a_sentence_and_a_remedy():
    result = run("""
        targets:
          - name: c
            nodes: [{name: n, allocatable: {cpu: 64}}]
            queues: [{name: a, quota: {cpu: 1}}, {name: b, quota: {cpu: 1}}]
        workload:
          - {name: long, cluster: c, queue: a, gang: 1, count: 2, runFor: 300s, requests: {cpu: 1}}
          - {name: short, cluster: c, queue: b, gang: 1, count: 2, runFor: 100s, requests: {cpu: 1}}
    """)
    top = result.summary["causes"][0]
    assert "the quota of the queue a (75%) or b (25%) for cpu is in use" in top["text"]
    assert top["remedy"].startswith("raise the quota of the queues a and b for cpu in c")
