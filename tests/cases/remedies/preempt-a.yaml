# An urgent job waits for one that is not.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 8}, localQueues: [a]}
workload:
  - {name: first, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 8}}
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 8}, at: 5s, workloadPriority: 10}
