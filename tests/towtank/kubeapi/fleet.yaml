apiVersion: towtank/v1
name: kubectl
targets:
  - name: pool
    count: 2
    latency: 10ms
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}, labels: {zone: a}}]
  # These two take no pods from the source, so that tests can do as they like there.
  - name: plain
    nodes: [{name: node, allocatable: {cpu: 4, memory: 8Gi}}]
    quotas: [{namespace: tight, hard: {pods: 0}}]
    queues: [{name: team, quota: {cpu: 1}}]
  - {name: shaky, nodes: [{name: node, allocatable: {cpu: 4, memory: 8Gi}}]}
sources:
  - {name: source, targets: [pool]}
