apiVersion: towtank/v1
name: admitted-but-gated
description: Kueue gives quota to two pods that stay gated, one by another gate and one by a webhook that refuses updates.
until: 2m
remedy: {with: [admit-after-other-gates, rollback-failed-ungate]}
targets:
  - name: cluster
    nodes: [{name: node, allocatable: {cpu: 16, memory: 64Gi}}]
    # One for each cause. Each has quota for one pod.
    queues:
      - {name: research, quota: {cpu: 4}}
      - {name: batch, quota: {cpu: 4}}
    webhooks:
      - {name: policy, operations: [update], matchLabels: {compliant: "no"}, message: the pod breaks a policy}
workload:
  - name: two-gates
    cluster: cluster
    runFor: 5s
    requests: {cpu: 4}
    labels: {kueue.x-k8s.io/queue-name: research}
    spec: {schedulingGates: [{name: example.com/data-ready}]}
  - name: refused
    cluster: cluster
    runFor: 5s
    requests: {cpu: 4}
    labels: {kueue.x-k8s.io/queue-name: batch, compliant: "no"}
  - {name: next-research, cluster: cluster, at: 5s, runFor: 5s, requests: {cpu: 4}, labels: {kueue.x-k8s.io/queue-name: research}}
  - {name: next-batch, cluster: cluster, at: 5s, runFor: 5s, requests: {cpu: 4}, labels: {kueue.x-k8s.io/queue-name: batch}}
events:
  - {at: 50s, removeGate: {pod: two-gates, gate: example.com/data-ready}}
  - {at: 50s, cluster: cluster, delete: {kind: ValidatingWebhook, name: policy}}
