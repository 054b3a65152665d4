# An urgent job preempts one that is nearly done.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 8}, localQueues: [a], preemption: {withinClusterQueue: LowerPriority}}
workload:
  - {name: late, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 8}}
  - {name: urgent, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 8}, at: 90s, workloadPriority: 10}
