# A small job would fit, but the large one before it does not.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 8}, localQueues: [a], strategy: StrictFIFO}
workload:
  - {name: first, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 4}}
  - {name: large, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 8}, at: 2s}
  - {name: late, cluster: c, queue: a, runFor: 20s, requests: {nvidia.com/gpu: 2}, at: 5s}
