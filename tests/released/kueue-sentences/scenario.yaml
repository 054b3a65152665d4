apiVersion: towtank/v1
name: kueue-sentences
description: Each job or pod waits for another of Kueue's reasons.
seed: 1
until: 12s
settings: {heartbeat: never}
targets:
- name: c
  queues:
  - name: q
    flavors:
    - name: spot
      quota: {cpu: 2}
      nodeTaints:
      - {key: spot, effect: NoSchedule}
    - name: fixed
      quota: {cpu: 4}
      nodeLabels: {tier: fixed}
    preemption: {withinClusterQueue: LowerPriority}
  nodes:
  - name: node
    allocatable: {cpu: 64}
    labels: {tier: fixed}
workload:
- name: low
  requests: {cpu: 3}
  cluster: c
  queue: q
- name: urgent
  requests: {cpu: 2500m}
  priority: 1
  at: 2s
  cluster: c
  queue: q
- name: vast
  requests: {cpu: 8}
  cluster: c
  queue: q
- name: picky
  requests: {cpu: 1}
  spec:
    nodeSelector: {tier: none}
  cluster: c
  queue: q
- name: gpu
  requests: {nvidia.com/gpu: 1}
  cluster: c
  queue: q
- name: lone
  requests: {cpu: 2}
  labels: {kueue.x-k8s.io/queue-name: q}
  at: 1s
  cluster: c
- name: astray
  labels: {kueue.x-k8s.io/queue-name: other}
  cluster: c
