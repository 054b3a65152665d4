apiVersion: batch/v1
kind: Job
metadata: {name: report}
spec:
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations: {multicluster.admiralty.io/elect: ""}
    spec:
      restartPolicy: Never
      serviceAccountName: reporter
      containers:
        - {name: main, image: busybox, resources: {requests: {cpu: 2, memory: 4Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 8
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {multicluster.admiralty.io/elect: ""}
    spec:
      containers:
        - {name: main, image: nginx, resources: {requests: {cpu: 500m, memory: 1Gi}}}
