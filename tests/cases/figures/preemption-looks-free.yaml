# Right answer: with --set 'targets.w.queues.q.preemption={withinClusterQueue: LowerPriority}', `low` is evicted and waits 5 h for quota; that wait must count.
apiVersion: towtank/v1
system: multikueue
until: 12h
targets:
  - name: w
    nodes: [{name: n, allocatable: {cpu: 96, nvidia.com/gpu: 8}}]
    queues: [{name: q, quota: {nvidia.com/gpu: 8}}]
workload:
  - {name: low, queue: q, runFor: 1h, requests: {nvidia.com/gpu: 8}}
  - {name: high, queue: q, workloadPriority: 10, at: 59m, runFor: 5h, requests: {nvidia.com/gpu: 8}}
