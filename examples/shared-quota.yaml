apiVersion: towtank/v1
name: shared-quota
description: Two MultiKueue workers whose queues borrow and preempt. A small start for `towtank search`.
system: multikueue
until: 5m
settings: {worker-lost-timeout: 30s}
search: {recovery: 3m}
sources:
  - name: manager
    queues: [{name: a, quota: {cpu: 100}}, {name: b, quota: {cpu: 100}}]
targets:
  - name: worker
    count: 2
    nodes: [{name: node, allocatable: {cpu: 16}}]
    queues:
      - name: a
        cohort: all
        quota: {cpu: 2}
        borrowingLimit: {cpu: 2}
        preemption: {withinClusterQueue: LowerPriority}
      - {name: b, cohort: all, quota: {cpu: 2}, preemption: {reclaimWithinCohort: Any}}
workload:
  - {name: wide, queue: a, gang: 3, count: 2, runFor: 8s, requests: {cpu: 1}}
  - {name: owner, queue: b, gang: 2, at: 3s, runFor: 4s, requests: {cpu: 1}}
  - {name: urgent, queue: a, workloadPriority: 10, at: 5s, runFor: 4s, requests: {cpu: 2}}
