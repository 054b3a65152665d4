# A job that has no node keeps all others from being admitted.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 16}, localQueues: [a]}
    manifests:
      - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, waitForPodsReady: {timeout: 10m, blockAdmission: true}}
workload:
  - {name: first, cluster: c, queue: a, runFor: 100s, requests: {nvidia.com/gpu: 6}}
  - {name: second, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 6}, at: 2s}
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 2}, at: 5s}
