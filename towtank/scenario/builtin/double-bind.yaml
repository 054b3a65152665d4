apiVersion: towtank/v1
name: double-bind
description: After the prebind race the proxy allows a second target's candidate, while the first stays allowed.
until: 2m
remedy: {with: [one-allowed-candidate]}
targets:
  - name: pool
    count: 2
    nodes: [{name: small, allocatable: {cpu: 2, memory: 8Gi}}]
workload:
  - {name: big, requests: {cpu: 8, memory: 1Gi}}
events:
  - {at: 10s, cluster: pool, addNodes: [{name: large, allocatable: {cpu: 16, memory: 64Gi}}]}
  # Each of these changes a virtual node, which wakes the proxy pod. Any time after 40 s would do for the first;
  # while the candidate backs off, the race's window is wide enough for the ray engine at a high speed.
  - {at: 41.5s, cluster: pool-0, addNodes: [{name: extra-a, allocatable: {cpu: 1, memory: 4Gi}}]}
  - {at: 90s, cluster: pool-0, addNodes: [{name: extra-b, allocatable: {cpu: 1, memory: 4Gi}}]}
