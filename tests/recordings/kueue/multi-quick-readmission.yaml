apiVersion: towtank/v1
name: multi-quick-readmission
description: A worker preempts a manager's job, and admits it again in another flavour before the manager has looked.
system: multikueue
until: 30s
sources: [{name: source, queues: [{name: main, quota: {cpu: 8}}]}]
targets:
  - name: w
    nodes: [{name: node, allocatable: {cpu: 16, memory: 64Gi}}]
    queues:
      - name: main
        flavors: [{name: large, quota: {cpu: 4}}, {name: small, quota: {cpu: 2}}]
        preemption: {withinClusterQueue: LowerPriority}
workload:
  - {name: low, queue: main, priority: 10, runFor: 10s, requests: {cpu: 2}}
  - {name: urgent, cluster: w, queue: main, at: 7s, priority: 1000, runFor: 5s, requests: {cpu: 4}}
