# A job whose pod no node can take holds all the quota.
apiVersion: towtank/v1
until: 20m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 8}, localQueues: [a]}
workload:
  - {name: misfit, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 8}, spec: {nodeSelector: {gpu: none}}}
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 2}, at: 5s}
