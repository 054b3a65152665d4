# b has borrowed all of a's quota.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 4}, localQueues: [a], cohort: all}
      - {name: b, quota: {nvidia.com/gpu: 4}, localQueues: [b], cohort: all}
workload:
  - {name: borrower, cluster: c, queue: b, runFor: 100s, requests: {nvidia.com/gpu: 4}, count: 2}
  - {name: late, cluster: c, queue: a, runFor: 20s, requests: {nvidia.com/gpu: 4}, at: 5s}
