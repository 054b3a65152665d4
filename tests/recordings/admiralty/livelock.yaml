apiVersion: towtank/v1
name: livelock
description: One Filter worker takes over 30 s to ask 31 targets. The best one for web is asked first, and the only one for train last.
until: 190s
# The short backoff lets web go through all targets in a minute.
settings: {parallelism: 1, max-backoff: 1s}
remedy: {settings: {parallelism: 32}}
targets:
  - name: large
    nodes: [{name: node, allocatable: {cpu: 64, memory: 256Gi}}]
  - name: small
    count: 29
    nodes: [{name: node, allocatable: {cpu: 8, memory: 32Gi}}]
  - name: with-gpus
    nodes: [{name: node, allocatable: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}]
workload:
  - {name: web, requests: {cpu: 2, memory: 8Gi}}
  - {name: train, at: 1s, requests: {cpu: 2, memory: 8Gi, nvidia.com/gpu: 1}}
