apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-25T07:26:04Z"
    labels:
      example.com/machine: m0
      kubernetes.io/hostname: eu-worker-0
      topology.kubernetes.io/region: eu
      version: "1.30"
    name: eu-worker-0
    resourceVersion: "621"
    uid: 3c8041f6-c680-47bf-84ec-3d37197fa2b1
  spec: {}
  status:
    allocatable:
      cpu: "4"
      hugepages-2Mi: "0"
      memory: 16393244Ki
      pods: "110"
    capacity:
      cpu: "4"
      hugepages-2Mi: "0"
      memory: 16393244Ki
      pods: "110"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-25T07:26:04Z"
    labels:
      example.com/machine: m1
      kubernetes.io/hostname: eu-worker-1
      topology.kubernetes.io/region: eu
      version: "1.30"
    name: eu-worker-1
    resourceVersion: "622"
    uid: cd9e2d8b-50b3-4913-bfa4-18a1ca194ee3
  spec: {}
  status:
    allocatable:
      cpu: "4"
      hugepages-2Mi: "0"
      memory: 16393236Ki
      pods: "110"
    capacity:
      cpu: "4"
      hugepages-2Mi: "0"
      memory: 16393236Ki
      pods: "110"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-25T07:26:04Z"
    labels:
      example.com/machine: m2
      kubernetes.io/hostname: eu-worker-2
      topology.kubernetes.io/region: eu
      version: "1.30"
    name: eu-worker-2
    resourceVersion: "623"
    uid: 46227e43-1816-47b6-9af2-a40a3c64aae3
  spec: {}
  status:
    allocatable:
      cpu: "4"
      hugepages-2Mi: "0"
      memory: 16393244Ki
      pods: "110"
    capacity:
      cpu: "4"
      hugepages-2Mi: "0"
      memory: 16393244Ki
      pods: "110"
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:25:55Z"
    labels:
      kubernetes.io/metadata.name: default
    name: default
    resourceVersion: "175"
    uid: dd943425-0f66-4cd9-bee5-5206edf9b784
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:25:55Z"
    labels:
      kubernetes.io/metadata.name: kube-node-lease
    name: kube-node-lease
    resourceVersion: "169"
    uid: ace7f901-47db-44a4-8e3b-15787358b7a0
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:25:54Z"
    labels:
      kubernetes.io/metadata.name: kube-public
    name: kube-public
    resourceVersion: "149"
    uid: 565910f8-42e9-44b3-9ec4-c6e3dc77b4da
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:25:54Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    name: kube-system
    resourceVersion: "134"
    uid: b7d254a3-fdbd-4fed-81cc-1a21cf83f127
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:26:03Z"
    labels:
      kubernetes.io/metadata.name: ml
      multicluster-scheduler: enabled
    name: ml
    resourceVersion: "564"
    uid: 3654b16b-e9d3-4321-928e-f5cfd6c9a9f0
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T07:26:03Z"
    name: default
    namespace: ml
    resourceVersion: "568"
    uid: 68ed1e95-0af7-4f06-9b27-5f26b66bd57b
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T07:26:03Z"
    name: trainer
    namespace: ml
    resourceVersion: "570"
    uid: 1c79c235-dd2c-46c3-8301-e9f9a45ab8b2
- apiVersion: scheduling.k8s.io/v1
  description: Used for system critical pods that must run in the cluster, but can
    be moved to another node if necessary.
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-25T07:25:55Z"
    generation: 1
    name: system-cluster-critical
    resourceVersion: "160"
    uid: f0246324-6695-4ad1-9dce-9aacde8a4259
  preemptionPolicy: PreemptLowerPriority
  value: 2000000000
- apiVersion: scheduling.k8s.io/v1
  description: Used for system critical pods that must not be moved from their current
    node.
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-25T07:25:54Z"
    generation: 1
    name: system-node-critical
    resourceVersion: "142"
    uid: 6870a8de-bcac-4da5-a8ec-bf54c76d349d
  preemptionPolicy: PreemptLowerPriority
  value: 2000001000
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-25T07:26:03Z"
    generation: 1
    name: urgent
    resourceVersion: "574"
    uid: d121298b-142c-416d-92be-7e33b97f640b
  preemptionPolicy: PreemptLowerPriority
  value: 1000
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    creationTimestamp: "2026-12-25T07:26:12Z"
    name: team
    namespace: ml
    resourceVersion: "651"
    uid: 0a7fdad0-28bd-4708-bbe3-31f25fb25498
  spec:
    hard:
      requests.cpu: "20"
      services: "5"
  status: {}
- apiVersion: v1
  kind: LimitRange
  metadata:
    creationTimestamp: "2026-12-25T07:26:12Z"
    name: defaults
    namespace: ml
    resourceVersion: "652"
    uid: 6c984877-d6a5-4422-9ecc-8448d0a74a12
  spec:
    limits:
    - defaultRequest:
        cpu: 100m
      type: Container
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T07:26:04Z"
    name: backup
    namespace: ml
    resourceVersion: "628"
    uid: d7aba42d-5557-4b0e-b209-8eab8207c270
  spec:
    containers:
    - command:
      - train
      - --password=hunter2
      env:
      - name: TOKEN
        value: hunter2
      image: example.com/hunter2
      imagePullPolicy: Always
      name: main
      resources:
        limits:
          cpu: "4"
          memory: 1Gi
        requests:
          cpu: "4"
          memory: 1Gi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-88n6f
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: eu-worker-0
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-88n6f
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T07:26:04Z"
      status: "True"
      type: PodScheduled
    containerStatuses:
    - image: ""
      imageID: ""
      lastState: {}
      name: main
      ready: false
      restartCount: 0
      state:
        terminated:
          exitCode: 0
          finishedAt: "2026-12-25T07:26:05Z"
          startedAt: "2026-12-25T07:26:04Z"
    phase: Succeeded
    qosClass: Guaranteed
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T07:26:04Z"
    name: database
    namespace: ml
    resourceVersion: "626"
    uid: 204b0c8d-21eb-4bba-b8b8-a31ce9fee6a1
  spec:
    containers:
    - command:
      - train
      - --password=hunter2
      env:
      - name: TOKEN
        value: hunter2
      image: example.com/hunter2
      imagePullPolicy: Always
      name: main
      resources:
        limits:
          cpu: "3"
          memory: 1Gi
        requests:
          cpu: "3"
          memory: 1Gi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-pk7sd
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: eu-worker-2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-pk7sd
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    phase: Pending
    qosClass: Guaranteed
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T07:26:12Z"
    labels:
      multicluster.admiralty.io/app: stuck
      multicluster.admiralty.io/parent-uid: bc141ddf-ef5e-4f57-9f7e-675b75cb5574
    name: stuck-eux7k
    namespace: ml
    resourceVersion: "649"
    uid: a1f3be0e-68b6-454b-82c3-1f35b5241d8e
  spec:
    containers:
    - command:
      - train
      - --password=hunter2
      env:
      - name: TOKEN
        value: hunter2
      image: example.com/hunter2
      imagePullPolicy: Always
      name: main
      resources:
        limits:
          cpu: "8"
          memory: 1Gi
        requests:
          cpu: "8"
          memory: 1Gi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-lhtgp
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 1000
    priorityClassName: urgent
    restartPolicy: Never
    schedulerName: admiralty-candidate
    securityContext: {}
    serviceAccount: trainer
    serviceAccountName: trainer
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-lhtgp
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T07:26:12Z"
      message: 0/3 nodes are available
      status: "False"
      type: PodScheduled
    phase: Pending
    qosClass: Guaranteed
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-25T07:26:09Z"
    labels:
      multicluster.admiralty.io/app: twice
      multicluster.admiralty.io/parent-uid: f6c28474-04cd-4225-b9cc-a5a331dfabdb
    name: twice-eux7k
    namespace: ml
    resourceVersion: "639"
    uid: 55b4f084-3816-4692-a3ea-206022e9a089
  spec:
    containers:
    - command:
      - train
      - --password=hunter2
      env:
      - name: TOKEN
        value: hunter2
      image: example.com/hunter2
      imagePullPolicy: Always
      name: main
      resources:
        limits:
          cpu: 500m
          memory: 1Gi
        requests:
          cpu: 500m
          memory: 1Gi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-96wxz
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: eu-worker-1
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: admiralty-candidate
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-96wxz
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken:
            expirationSeconds: 3607
            path: token
        - configMap:
            items:
            - key: ca.crt
              path: ca.crt
            name: kube-root-ca.crt
        - downwardAPI:
            items:
            - fieldRef:
                apiVersion: v1
                fieldPath: metadata.namespace
              path: namespace
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-25T07:26:40Z"
      status: "True"
      type: PodScheduled
    containerStatuses:
    - image: ""
      imageID: ""
      lastState: {}
      name: main
      ready: false
      restartCount: 0
      state:
        running:
          startedAt: "2026-12-25T07:26:41Z"
    phase: Running
    qosClass: Guaranteed
- apiVersion: multicluster.admiralty.io/v1alpha1
  kind: PodChaperon
  metadata:
    creationTimestamp: "2026-12-25T07:26:12Z"
    generation: 1
    labels:
      multicluster.admiralty.io/app: stuck
      multicluster.admiralty.io/parent-uid: bc141ddf-ef5e-4f57-9f7e-675b75cb5574
    name: stuck-eux7k
    namespace: ml
    resourceVersion: "647"
    uid: 58d84a8e-4cac-4310-9098-0b2f3299914d
- apiVersion: multicluster.admiralty.io/v1alpha1
  kind: PodChaperon
  metadata:
    creationTimestamp: "2026-12-25T07:26:09Z"
    generation: 1
    labels:
      multicluster.admiralty.io/app: twice
      multicluster.admiralty.io/parent-uid: f6c28474-04cd-4225-b9cc-a5a331dfabdb
    name: twice-eux7k
    namespace: ml
    resourceVersion: "637"
    uid: 710eb45d-d79b-43c4-b432-7e42f7411b79
kind: List
metadata:
  resourceVersion: ""
