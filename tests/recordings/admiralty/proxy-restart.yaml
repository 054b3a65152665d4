apiVersion: towtank/v1
name: proxy-restart
description: The proxy scheduler is down for ten seconds, and pods arrive before, meanwhile and afterwards.
until: 1m
targets:
  - name: t
    count: 2
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
workload:
  - {name: before, requests: {cpu: 1, memory: 1Gi}}
  - {name: during, at: 8s, count: 3, every: 1s, requests: {cpu: 1, memory: 1Gi}}
  - {name: after, at: 30s, requests: {cpu: 1, memory: 1Gi}}
events:
  - {at: 6s, cluster: source, restart: proxy-scheduler, for: 10s}
