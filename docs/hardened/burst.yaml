apiVersion: towtank/v1
name: burst
description: A hundred pods at once on fifty roomy targets.
remedy: {with: [hardened]}
targets:
  - {name: t, count: 50, nodes: [{name: node, count: 2, allocatable: {cpu: 64, memory: 256Gi}}]}
workload:
  - {name: job, count: 100, at: 1s, requests: {cpu: 1, memory: 1Gi}}
