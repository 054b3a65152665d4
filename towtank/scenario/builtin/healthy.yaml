apiVersion: towtank/v1
name: healthy
description: Three roomy targets, four pods and nothing wrong. A starting point for `towtank search`.
until: 2m
targets:
  - name: t
    count: 3
    nodes: [{name: node, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - {name: web, at: 5s, count: 2, every: 10s, requests: {cpu: 1, memory: 1Gi}}
  - {name: job, at: 20s, count: 2, runFor: 1m, requests: {cpu: 2, memory: 8Gi}}
