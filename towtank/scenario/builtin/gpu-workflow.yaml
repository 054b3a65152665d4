apiVersion: towtank/v1
name: gpu-workflow
description: A three-step workflow on GPU clusters that scale from zero. Every target adds nodes, and few are used.
until: 15m
remedy: {with: [hardened]}
targets:
  - name: gpu
    count: 3
    latency: 20ms
    nodes:
      - {name: system, allocatable: {cpu: 4, memory: 16Gi}}
      - name: a100
        allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4}
        taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
        autoscale: {min: 0, max: 4, provisioningTime: 30s}
workload:
  - {name: prepare, workflow: training, kind: Job, runFor: 5s, requests: {cpu: 1, memory: 2Gi}}
  - name: train
    workflow: training
    kind: Job
    after: [prepare]
    count: 2
    runFor: 20s
    requests: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 4}
    spec: {tolerations: [{key: nvidia.com/gpu, operator: Exists}]}
  - {name: evaluate, workflow: training, kind: Job, after: [train], runFor: 5s, requests: {cpu: 1, memory: 2Gi}}
