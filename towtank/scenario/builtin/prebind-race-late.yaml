apiVersion: towtank/v1
name: prebind-race-late
description: The race's other form. An Unschedulable condition reaches the chaperon late, between Filter and PreBind.
until: 2m
remedy: {with: [prebind-ignores-stale]}
targets:
  - name: pool
    nodes: [{name: small, allocatable: {cpu: 2, memory: 8Gi}}]
workload:
  - {name: big, at: 2s, requests: {cpu: 8, memory: 1Gi}}
events:
  # The candidate is first tried at 8 s. By then the chaperon controller hears of pods 15 s late.
  - {at: 0s, cluster: pool, restart: candidate-scheduler, for: 8s}
  - {at: 5s, cluster: pool, for: 15s, fault: {effect: slow-watch, delay: 15s, resources: [pods], components: [admiralty-agent]}}
  - {at: 12s, cluster: pool, addNodes: [{name: large, allocatable: {cpu: 16, memory: 64Gi}}]}
