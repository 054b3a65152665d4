apiVersion: towtank/v1
name: missing-status-patched
description: The fleet of missing-status, for an agent that marks a chaperon Unschedulable when its pod is forbidden.
until: 1m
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
