# b is idle, but lends nothing.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 2}, localQueues: [a], cohort: all}
      - {name: b, quota: {nvidia.com/gpu: 6}, localQueues: [b], cohort: all, lendingLimit: {nvidia.com/gpu: 0}}
workload:
  - {name: first, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}}
  - {name: late, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}, at: 5s}
