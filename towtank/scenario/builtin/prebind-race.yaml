apiVersion: towtank/v1
name: prebind-race
description: After a scale-up, the proxy's PreBind gives up on the error that a timed-out reservation left behind.
until: 2m
remedy: {with: [prebind-ignores-stale]}
targets:
  - name: pool
    nodes: [{name: small, allocatable: {cpu: 2, memory: 8Gi}}]
workload:
  - {name: big, requests: {cpu: 8, memory: 1Gi}}
events:
  # The candidate reserves this node, but Filter still reads its old refusal. The reservation runs out at 40 s.
  - {at: 10s, cluster: pool, addNodes: [{name: large, allocatable: {cpu: 16, memory: 64Gi}}]}
  # Each of these changes the virtual node, which wakes the proxy pod. Any time after 40 s would do for the first;
  # while the candidate backs off, the race's window is wide enough for the ray engine at a high speed.
  - {at: 41.5s, cluster: pool, addNodes: [{name: extra-a, allocatable: {cpu: 1, memory: 4Gi}}]}
  - {at: 90s, cluster: pool, addNodes: [{name: extra-b, allocatable: {cpu: 1, memory: 4Gi}}]}
