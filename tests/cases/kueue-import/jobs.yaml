# Jobs for cluster.yaml, each of which uses one of Kueue's rules.
---
apiVersion: batch/v1
kind: Job
metadata: {name: unlabelled, labels: {}, annotations: {}}
spec:
  parallelism: 8
  completions: 8
  template:
    metadata: {annotations: {}}
    spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: closed, labels: {kueue.x-k8s.io/queue-name: closed}, annotations: {}}
spec:
  parallelism: 1
  completions: 1
  template:
    metadata: {annotations: {}}
    spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: held, labels: {kueue.x-k8s.io/queue-name: held}, annotations: {}}
spec:
  parallelism: 1
  completions: 1
  template:
    metadata: {annotations: {}}
    spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: partial, labels: {kueue.x-k8s.io/queue-name: open}, annotations: {kueue.x-k8s.io/job-min-parallelism: '2'}}
spec:
  parallelism: 8
  completions: 8
  template:
    metadata: {annotations: {}}
    spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: timed, labels: {kueue.x-k8s.io/queue-name: open, kueue.x-k8s.io/max-exec-time-seconds: '10'}, annotations: {}}
spec:
  parallelism: 1
  completions: 1
  template:
    metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
    spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: gated, labels: {kueue.x-k8s.io/queue-name: open}, annotations: {kueue.x-k8s.io/admission-gated-by: example.com/x}}
spec:
  parallelism: 1
  completions: 1
  template:
    metadata: {annotations: {}}
    spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: torch, labels: {kueue.x-k8s.io/queue-name: open}}
spec:
  runPolicy: {activeDeadlineSeconds: 10, schedulingPolicy: {priorityClass: high}}
  pytorchReplicaSpecs: {Worker: {replicas: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}}}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: train, labels: {kueue.x-k8s.io/queue-name: open}}
spec: {runtimeRef: {name: torch-distributed}, trainer: {numNodes: 4, resourcesPerNode: {requests: {cpu: 1}}}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: ray}
spec:
  rayClusterSpec:
    headGroupSpec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}}}
    workerGroupSpecs: [{groupName: w, minReplicas: 4, maxReplicas: 8, template: {spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}}}]
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: set}
spec:
  replicatedJobs:
    - {name: a, template: {spec: {parallelism: 1, completions: 5, template: {spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}}}}}
    - {name: b, dependsOn: [{name: a, status: Complete}], template: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: x, resources: {requests: {cpu: 1}}}]}}}}}
