apiVersion: towtank/v1
name: self-target
description: A source is one of its own two targets, and has room for only some of the pods.
until: 1m
sources:
  - name: hub
    nodes: [{name: node, allocatable: {cpu: 8, memory: 32Gi}}]
    targets: [hub, burst]
targets:
  - name: burst
    nodes: [{name: node, allocatable: {cpu: 64, memory: 256Gi}}]
workload:
  - {name: web, count: 4, requests: {cpu: 1, memory: 1Gi}}
  - {name: large, at: 10s, count: 2, requests: {cpu: 12, memory: 1Gi}}
