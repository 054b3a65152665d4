# Right answer: with queues.big 24 and queues.small 8 (16/16 today), team small waits far longer, so a per-team gate must fail.
apiVersion: towtank/v1
system: multikueue
until: 12h
targets:
  - name: w
    nodes: [{name: n, count: 4, allocatable: {cpu: 96, nvidia.com/gpu: 8}}]
    queues:
      - {name: big, quota: {nvidia.com/gpu: 16}}
      - {name: small, quota: {nvidia.com/gpu: 16}}
workload:
  - {name: big, queue: big, count: 24, every: 4m, runFor: 14m, requests: {nvidia.com/gpu: 8}}
  - {name: small, queue: small, count: 6, every: 10m, runFor: 18m, requests: {nvidia.com/gpu: 8}}
