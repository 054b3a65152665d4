apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-25T07:26:04Z"
    labels:
      kubernetes.io/hostname: admiralty-ml-eu-0123456789
      multicluster.admiralty.io/target-name: eu
      multicluster.admiralty.io/target-namespace: ml
      virtual-kubelet.io/provider: admiralty
    name: admiralty-ml-eu-0123456789
    resourceVersion: "617"
    uid: a691a519-9c7a-4b8f-b396-eecfc9998b8d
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
      kubernetes.io/hostname: admiralty-ml-us-0123456789
      multicluster.admiralty.io/target-name: us
      multicluster.admiralty.io/target-namespace: ml
      virtual-kubelet.io/provider: admiralty
    name: admiralty-ml-us-0123456789
    resourceVersion: "619"
    uid: 3c3ff607-77fe-4627-a261-db23eba04c37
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
    creationTimestamp: "2026-12-25T07:25:49Z"
    labels:
      kubernetes.io/metadata.name: default
    name: default
    resourceVersion: "37"
    uid: 1a1b3ef6-5f0b-4b24-b1b7-c73879e5fb86
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:25:49Z"
    labels:
      kubernetes.io/metadata.name: kube-node-lease
    name: kube-node-lease
    resourceVersion: "36"
    uid: a6f6131a-5fe7-4c3c-a04e-fd56bc9579c8
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:25:49Z"
    labels:
      kubernetes.io/metadata.name: kube-public
    name: kube-public
    resourceVersion: "27"
    uid: ff9db8d9-44ae-4099-a696-1bf01820c355
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:25:48Z"
    labels:
      kubernetes.io/metadata.name: kube-system
    name: kube-system
    resourceVersion: "16"
    uid: f5644930-652c-4399-a625-ca37962a2ea3
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: "2026-12-25T07:25:59Z"
    labels:
      kubernetes.io/metadata.name: ml
      multicluster-scheduler: enabled
    name: ml
    resourceVersion: "385"
    uid: 2fff774b-2133-4686-95d9-efeff3bb06ae
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T07:25:59Z"
    name: default
    namespace: ml
    resourceVersion: "387"
    uid: 3fea9ed4-2fe6-41b6-8289-53923f9e6512
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    creationTimestamp: "2026-12-25T07:25:59Z"
    name: trainer
    namespace: ml
    resourceVersion: "391"
    uid: dc82781e-cbec-479c-8c04-40a90e01594b
- apiVersion: scheduling.k8s.io/v1
  description: Used for system critical pods that must run in the cluster, but can
    be moved to another node if necessary.
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-25T07:25:49Z"
    generation: 1
    name: system-cluster-critical
    resourceVersion: "21"
    uid: 5ad5e539-623a-44b2-9bce-934dfb38b25f
  preemptionPolicy: PreemptLowerPriority
  value: 2000000000
- apiVersion: scheduling.k8s.io/v1
  description: Used for system critical pods that must not be moved from their current
    node.
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-25T07:25:48Z"
    generation: 1
    name: system-node-critical
    resourceVersion: "5"
    uid: e839034e-8751-4c8e-bbc2-753b1c3fe97b
  preemptionPolicy: PreemptLowerPriority
  value: 2000001000
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    creationTimestamp: "2026-12-25T07:25:59Z"
    generation: 1
    name: urgent
    resourceVersion: "394"
    uid: c86b1568-5b90-43b5-9dc3-04fa9061c9df
  preemptionPolicy: PreemptLowerPriority
  value: 1000
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      example.com/token: hunter2
      multicluster.admiralty.io/elect: ""
      multicluster.admiralty.io/sourcepod-manifest: |
        apiVersion: v1
        kind: Pod
        metadata:
          annotations:
            example.com/token: hunter2
            multicluster.admiralty.io/elect: ''
          creationTimestamp: '2026-12-25T07:26:06Z'
          labels:
            app: done
          name: done
          namespace: ml
          uid: 04636add-a85e-4f4f-93e6-62bb00360e2e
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
                cpu: '1'
                memory: 1Gi
              requests:
                cpu: '1'
                memory: 1Gi
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
            volumeMounts:
            - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              name: kube-api-access-wdp9j
              readOnly: true
          dnsPolicy: ClusterFirst
          enableServiceLinks: true
          nodeSelector:
            topology.kubernetes.io/region: us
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
          - name: kube-api-access-wdp9j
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
    creationTimestamp: "2026-12-25T07:26:07Z"
    labels:
      app: done
      multicluster.admiralty.io/has-finalizer: "true"
    name: done
    namespace: ml
    resourceVersion: "633"
    uid: 77d448f9-06b9-426e-89f4-2642c926af03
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
          cpu: "1"
          memory: 1Gi
        requests:
          cpu: "1"
          memory: 1Gi
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        name: kube-api-access-p48d7
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: admiralty-ml-us-0123456789
    nodeSelector:
      virtual-kubelet.io/provider: admiralty
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: admiralty-proxy
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: virtual-kubelet.io/provider
      value: admiralty
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-p48d7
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
      lastTransitionTime: "2026-12-25T07:26:09Z"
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
          finishedAt: "2026-12-25T07:26:30Z"
          startedAt: "2026-12-25T07:26:10Z"
    phase: Succeeded
    qosClass: Guaranteed
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      example.com/token: hunter2
      multicluster.admiralty.io/elect: ""
      multicluster.admiralty.io/sourcepod-manifest: |
        apiVersion: v1
        kind: Pod
        metadata:
          annotations:
            example.com/token: hunter2
            multicluster.admiralty.io/elect: ''
          creationTimestamp: '2026-12-25T07:26:11Z'
          labels:
            app: stuck
          name: stuck
          namespace: ml
          uid: 77642cea-2efa-4ce3-a3d3-472847450699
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
                cpu: '8'
                memory: 1Gi
              requests:
                cpu: '8'
                memory: 1Gi
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
            volumeMounts:
            - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              name: kube-api-access-mv9kj
              readOnly: true
          dnsPolicy: ClusterFirst
          enableServiceLinks: true
          preemptionPolicy: PreemptLowerPriority
          priority: 1000
          priorityClassName: urgent
          restartPolicy: Never
          schedulerName: default-scheduler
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
          - name: kube-api-access-mv9kj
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
    creationTimestamp: "2026-12-25T07:26:11Z"
    labels:
      app: stuck
      multicluster.admiralty.io/has-finalizer: "true"
    name: stuck
    namespace: ml
    resourceVersion: "650"
    uid: bc141ddf-ef5e-4f57-9f7e-675b75cb5574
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
        name: kube-api-access-869bn
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeSelector:
      virtual-kubelet.io/provider: admiralty
    preemptionPolicy: PreemptLowerPriority
    priority: 1000
    priorityClassName: urgent
    restartPolicy: Never
    schedulerName: admiralty-proxy
    securityContext: {}
    serviceAccount: trainer
    serviceAccountName: trainer
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: virtual-kubelet.io/provider
      value: admiralty
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-869bn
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
      lastTransitionTime: "2026-12-25T07:26:41Z"
      message: 0/2 nodes are available
      status: "False"
      type: PodScheduled
    phase: Pending
    qosClass: Guaranteed
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      example.com/token: hunter2
      multicluster.admiralty.io/elect: ""
      multicluster.admiralty.io/sourcepod-manifest: |
        apiVersion: v1
        kind: Pod
        metadata:
          annotations:
            example.com/token: hunter2
            multicluster.admiralty.io/elect: ''
          creationTimestamp: '2026-12-25T07:26:09Z'
          labels:
            app: twice
          name: twice
          namespace: ml
          uid: b06e2d60-6237-45d3-8f80-a46a0ce0007e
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
              name: kube-api-access-lkvlp
              readOnly: true
          dnsPolicy: ClusterFirst
          enableServiceLinks: true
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
          - name: kube-api-access-lkvlp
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
    creationTimestamp: "2026-12-25T07:26:09Z"
    labels:
      app: twice
      multicluster.admiralty.io/has-finalizer: "true"
    name: twice
    namespace: ml
    resourceVersion: "642"
    uid: f6c28474-04cd-4225-b9cc-a5a331dfabdb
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
        name: kube-api-access-tl82d
        readOnly: true
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: admiralty-ml-us-0123456789
    nodeSelector:
      virtual-kubelet.io/provider: admiralty
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
    schedulerName: admiralty-proxy
    securityContext: {}
    serviceAccount: default
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: virtual-kubelet.io/provider
      value: admiralty
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
    volumes:
    - name: kube-api-access-tl82d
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
      lastTransitionTime: "2026-12-25T07:26:44Z"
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
          startedAt: "2026-12-25T07:26:45Z"
    phase: Running
    qosClass: Guaranteed
- apiVersion: multicluster.admiralty.io/v1alpha1
  kind: Target
  metadata:
    creationTimestamp: "2026-12-25T07:26:04Z"
    generation: 1
    name: eu
    namespace: ml
    resourceVersion: "618"
    uid: cf5b294c-efe8-4439-a75e-e51a88907414
  spec:
    kubeconfigSecret:
      name: eu
- apiVersion: multicluster.admiralty.io/v1alpha1
  kind: Target
  metadata:
    creationTimestamp: "2026-12-25T07:26:04Z"
    generation: 1
    name: us
    namespace: ml
    resourceVersion: "620"
    uid: 23d42c2f-ff93-4800-8e75-502b70959403
  spec:
    kubeconfigSecret:
      name: us
kind: List
metadata:
  resourceVersion: ""
