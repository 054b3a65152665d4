apiVersion: towtank/v1
name: double-bind-timeout
description: A double bind without the race. The chosen target binds its candidate, but cannot say so in time.
until: 3m
with: [prebind-ignores-stale]
remedy: {with: [one-allowed-candidate]}
targets:
  - name: first
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
  - name: second
    nodes: [{name: node, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - {name: big, at: 2s, requests: {cpu: 8, memory: 1Gi}}
events:
  # The chaperon controller makes the candidate, and is then down for longer than the proxy's PreBind waits.
  - {at: 0s, cluster: first, restart: candidate-scheduler, for: 8s}
  - {at: 5s, cluster: first, restart: admiralty-agent, for: 90s}
