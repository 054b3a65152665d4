# Small jobs keep overtaking a large one.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 8}, localQueues: [a]}
workload:
  - {name: small, cluster: c, queue: a, runFor: 25s, requests: {nvidia.com/gpu: 1}, count: 8, every: 20s}
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 8}, at: 5s}
