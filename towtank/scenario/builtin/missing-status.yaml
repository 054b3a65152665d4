apiVersion: towtank/v1
name: missing-status
description: One target lacks an urgent pod's service account and never answers for it; five pods queue behind.
until: 4m
remedy: {with: [chaperon-failure-status]}
targets:
  - name: good
    count: 2
    serviceAccounts: [trainer]
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
  - name: bare
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - {name: urgent, priority: 1000, requests: {cpu: 1, memory: 1Gi}, spec: {serviceAccountName: trainer}}
  - {name: web, at: 1s, count: 5, every: 1s, requests: {cpu: 1, memory: 1Gi}}
