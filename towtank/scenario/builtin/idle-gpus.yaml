apiVersion: towtank/v1
name: idle-gpus
description: The clusters of busy-fleet with no workload, for `make load`. One target lacks the account "trainer".
remedy: {with: [hardened]}
targets:
  - name: gpu
    count: 5
    latency: 10ms
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 4}}]
  - name: pool
    count: 44
    latency: 10ms
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
  - name: spare
    latency: 10ms
    nodes: [{name: node, count: 4, allocatable: {cpu: 16, memory: 64Gi}}]
