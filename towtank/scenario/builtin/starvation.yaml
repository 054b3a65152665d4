apiVersion: towtank/v1
name: starvation
description: On a full fleet, waiting candidates hold the free room in turn, and nothing wakes their proxy pods.
until: 6m
remedy: {with: [watch-chaperons, filter-trusts-reservation, release-deleted-candidate, prebind-ignores-stale]}
targets:
  - name: pool
    count: 2
    nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]
workload:
  # A node holds one job at a time, so three rounds of 25 s would do.
  - {name: job, count: 6, every: 3s, runFor: 25s, requests: {cpu: 3, memory: 1Gi}, spec: {restartPolicy: Never}}
