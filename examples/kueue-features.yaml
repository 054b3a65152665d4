apiVersion: towtank/v1
name: kueue-features
description: One cluster that uses most of Kueue at once, with two departments under fair sharing. A start for `search`.
until: 6m
search: {recovery: 4m}
targets:
  - name: gpus
    namespaces: [vision, speech, ads]
    nodes:
      - {name: a, count: 2, allocatable: {cpu: 32, nvidia.com/gpu: 4}, labels: {gpu: h100, rack: a}}
      - {name: b, count: 2, allocatable: {cpu: 32, nvidia.com/gpu: 4}, labels: {gpu: h100, rack: b}}
      - {name: l4, allocatable: {cpu: 32, nvidia.com/gpu: 4}, labels: {gpu: l4}, autoscale: {max: 2, provisioningTime: 10s}}
    manifests:
      - apiVersion: config.kueue.x-k8s.io/v1beta2
        kind: Configuration
        integrations: {frameworks: [batch/job, jobset.x-k8s.io/jobset]}
        controller: {groupKindConcurrency: {Job.batch: 5, Workload.kueue.x-k8s.io: 10}}
        fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}
        admissionFairSharing: {usageHalfLifeTime: 1m, usageSamplingInterval: 10s}
        waitForPodsReady: {timeout: 40s, requeuingStrategy: {backoffBaseSeconds: 5, backoffLimitCount: 3}}
        resources: {excludeResourcePrefixes: [cpu]}
      - {kind: Topology, metadata: {name: racks}, spec: {levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]}}
      - {kind: ResourceFlavor, metadata: {name: h100}, spec: {nodeLabels: {gpu: h100}, topologyName: racks}}
      - {kind: ResourceFlavor, metadata: {name: l4}, spec: {nodeLabels: {gpu: l4}}}
      - {kind: WorkloadPriorityClass, metadata: {name: urgent}, value: 100}
      - kind: ProvisioningRequestConfig
        metadata: {name: at-once}
        spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io, retryStrategy: {backoffBaseSeconds: 5}}
      - kind: AdmissionCheck
        metadata: {name: new-nodes}
        spec:
          controllerName: kueue.x-k8s.io/provisioning-request
          parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: at-once}
      - kind: Cohort
        metadata: {name: company}
        spec: {resourceGroups: [{flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}]}]}
      - kind: Cohort
        metadata: {name: research}
        spec:
          parentName: company
          fairSharing: {weight: 2}
          resourceGroups:
            - flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 0, borrowingLimit: 6, lendingLimit: 6}]}]
      - kind: ClusterQueue
        metadata: {name: vision}
        spec:
          cohortName: research
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}
          resourceGroups: [{flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 4, lendingLimit: 3}]}]}]
      - kind: ClusterQueue
        metadata: {name: speech}
        spec:
          cohortName: research
          namespaceSelector: {}
          queueingStrategy: StrictFIFO
          preemption: {reclaimWithinCohort: Any}
          resourceGroups: [{flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 4, borrowingLimit: 4}]}]}]
      - kind: ClusterQueue
        metadata: {name: product}
        spec:
          cohortName: company
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ads}}
          admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}
          flavorFungibility: {whenCanBorrow: TryNextFlavor}
          admissionChecksStrategy: {admissionChecks: [{name: new-nodes, onFlavors: [l4]}]}
          preemption: {reclaimWithinCohort: Any}
          resourceGroups:
            - flavors:
                - {name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
                - {name: l4, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
      - {kind: LocalQueue, metadata: {name: main, namespace: vision}, spec: {clusterQueue: vision}}
      - {kind: LocalQueue, metadata: {name: default, namespace: ads}, spec: {clusterQueue: product}}
      - {kind: LocalQueue, metadata: {name: reports, namespace: ads}, spec: {clusterQueue: product}}
      - &speech {kind: LocalQueue, metadata: {name: main, namespace: speech}, spec: {clusterQueue: speech}}
workload:
  - name: train
    count: 2
    every: 3s
    cluster: gpus
    namespace: vision
    queue: main
    runFor: 20s
    podSets:
      - {name: leader, requests: {cpu: 1, nvidia.com/gpu: 1}}
      - {name: worker, count: 2, requests: {nvidia.com/gpu: 2}, annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
  - name: tune
    cluster: gpus
    at: 4s
    namespace: speech
    queue: main
    gang: 4
    completions: 6
    jobAnnotations: {kueue.x-k8s.io/job-min-parallelism: "2"}
    runFor: 8s
    requests: {nvidia.com/gpu: 2}
  - {name: rank, count: 3, at: 6s, every: 2s, cluster: gpus, namespace: ads, gang: 2, runFor: 12s, requests: {nvidia.com/gpu: 2}}
  - name: report
    cluster: gpus
    at: 9s
    namespace: ads
    queue: reports
    jobLabels: {kueue.x-k8s.io/max-exec-time-seconds: "60"}
    runFor: 10s
    requests: {nvidia.com/gpu: 1}
  - name: demo
    cluster: gpus
    at: 12s
    namespace: vision
    queue: main
    jobLabels: {kueue.x-k8s.io/priority-class: urgent}
    runFor: 6s
    requests: {nvidia.com/gpu: 4}
events:
  - at: 20s
    cluster: gpus
    apply: [{kind: LocalQueue, metadata: {name: main, namespace: speech}, spec: {clusterQueue: speech, stopPolicy: HoldAndDrain}}]
  - {at: 30s, cluster: gpus, apply: [*speech]}
