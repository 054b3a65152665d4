apiVersion: towtank/v1
name: unnoticed-deletion
description: With a ClusterTarget a proxy pod has no finalizer, and feedback does not hear of its deletion.
remedy: {with: [finalize-chosen-target]}
settings: {settle: 1m}
sources:
  - {name: source, targets: [{cluster: t, kind: ClusterTarget}]}
targets:
  - {name: t, nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]}
workload:
  - {name: web, requests: {cpu: 1}}
events:
  - {at: 10s, deletePod: web}
