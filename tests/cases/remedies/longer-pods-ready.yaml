# The job is evicted just before its node arrives.
apiVersion: towtank/v1
until: 30m
targets:
  - name: c
    nodes:
      - {name: n, allocatable: {nvidia.com/gpu: 8}, autoscale: {max: 1, provisioningTime: 60s}}
    queues:
      - {name: a, quota: {nvidia.com/gpu: 8}, localQueues: [a]}
    manifests:
      - {apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, waitForPodsReady: {timeout: 50s, requeuingStrategy: {backoffBaseSeconds: 300}}}
workload:
  - {name: late, cluster: c, queue: a, runFor: 10s, requests: {nvidia.com/gpu: 8}}
