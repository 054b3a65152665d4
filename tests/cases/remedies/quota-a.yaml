# The queue has 2 of the node's 8 GPUs.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 2}, localQueues: [a]}
workload:
  - {name: first, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}}
  - {name: late, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 2}, at: 5s}
