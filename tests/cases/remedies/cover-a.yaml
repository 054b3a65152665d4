# The queue has no quota for two of the resources that the job asks for.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {cpu: 8, memory: 8Gi, nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 2}, localQueues: [a]}
workload:
  - {name: late, cluster: c, queue: a, runFor: 100s, requests: {cpu: 1, memory: 1Gi, nvidia.com/gpu: 2}}
