apiVersion: towtank/v1
name: practice
description: Three clusters to practise docs/tutorial.md on. One target lacks the service account of the reports.
sources:
  - {name: hub, serviceAccounts: [reporter]}
targets:
  - name: eu
    serviceAccounts: [reporter]
    nodes: [{name: node, count: 3, allocatable: {cpu: 16, memory: 64Gi}}]
  - name: us
    nodes: [{name: node, count: 2, allocatable: {cpu: 16, memory: 64Gi}}]
