# The Job is admitted with 6 of its 12 pods at a time.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: std}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: team}
spec:
  namespaceSelector: {}
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 6}]}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: team, namespace: default}
spec: {clusterQueue: team}
---
apiVersion: batch/v1
kind: Job
metadata: {name: sweep, namespace: default, labels: {kueue.x-k8s.io/queue-name: team}, annotations: {kueue.x-k8s.io/job-min-parallelism: "4"}}
spec: {parallelism: 12, completions: 12, suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: m, image: x, resources: {requests: {cpu: "1"}}}]}}}
