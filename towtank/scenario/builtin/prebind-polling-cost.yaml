apiVersion: towtank/v1
name: prebind-polling-cost
description: What prebind-keeps-polling costs a no-reservation pod whose two best-scoring targets cannot take it.
until: 3m
with: [prebind-keeps-polling]
remedy: {with: [prebind-ignores-stale], without: [prebind-keeps-polling]}
targets:
  # They have the most room in sum, and no node that is large enough.
  - name: fragmented
    count: 2
    nodes: [{name: node, count: 20, allocatable: {cpu: 4, memory: 16Gi}}]
  - name: solid
    nodes: [{name: node, allocatable: {cpu: 16, memory: 32Gi}}]
workload:
  - {name: big, requests: {cpu: 8, memory: 16Gi}, annotations: {multicluster.admiralty.io/no-reservation: ""}}
