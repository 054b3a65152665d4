apiVersion: towtank/v1
name: idle
description: A fleet with no workload, for `towtank serve` and locust. One target lacks the account "trainer".
remedy: {with: [chaperon-failure-status, prebind-ignores-stale]}
targets:
  - name: pool
    count: 2
    latency: 10ms
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
  - name: spare
    latency: 10ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
