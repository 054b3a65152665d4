apiVersion: towtank/v1
name: prebind-race
description: After a scale-up, the proxy's PreBind gives up on the error that a timed-out reservation left behind.
seed: 1
until: 2m
settings: {heartbeat: never}
remedy:
  with: [prebind-ignores-stale]
targets:
- name: pool
  nodes:
  - name: small
    allocatable: {cpu: 2, memory: 8Gi}
workload:
- name: big
  requests: {cpu: 8, memory: 1Gi}
events:
- at: 10s
  cluster: pool
  addNodes:
  - name: large
    allocatable: {cpu: 16, memory: 64Gi}
- at: 41.5s
  cluster: pool
  addNodes:
  - name: extra-a
    allocatable: {cpu: 1, memory: 4Gi}
- at: 90s
  cluster: pool
  addNodes:
  - name: extra-b
    allocatable: {cpu: 1, memory: 4Gi}
