apiVersion: towtank/v1
name: failed-proxy-bind
description: The delegate is bound, the proxy pod's own bind fails, and the next attempt allows the other target.
remedy: {with: [one-allowed-candidate]}
targets:
  - {name: t, count: 2, nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]}
workload:
  - {name: web, requests: {cpu: 1}}
events:
  - {cluster: source, failBinds: 1}
