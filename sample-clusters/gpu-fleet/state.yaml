# The cluster as the mock holds it. `shared` only holds the anchors.
apiVersion: v1
kind: List
snapshot: {version: 1, kinds: all}  # This is the whole cluster: a kind that is not here has no objects.
shared:
  - &node {apiVersion: v1, kind: Node}
  - &pod {apiVersion: v1, kind: Pod}

  # Labels.
  - &linux {kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/region: eu-west-1}
  - &zone-a {<<: *linux, topology.kubernetes.io/zone: eu-west-1a}
  - &zone-b {<<: *linux, topology.kubernetes.io/zone: eu-west-1b}
  - &zone-c {<<: *linux, topology.kubernetes.io/zone: eu-west-1c}
  - &control-plane {node-role.kubernetes.io/control-plane: "", acme.example/pool: system}
  - &general {node.kubernetes.io/instance-type: m7i.4xlarge, acme.example/pool: general}
  - &storage {node.kubernetes.io/instance-type: i4i.8xlarge, acme.example/pool: storage, acme.example/ssd: "true"}
  - &training
    node.kubernetes.io/instance-type: p5.48xlarge
    nvidia.com/gpu.count: "8"
    acme.example/pool: training
    acme.example/accelerator: h100
    acme.example/cuda: "12.8"
  - &inference
    node.kubernetes.io/instance-type: g6.12xlarge
    nvidia.com/gpu.count: "4"
    acme.example/pool: inference
    acme.example/accelerator: l4
    acme.example/cuda: "12.8"
  - &spot {node.kubernetes.io/instance-type: c7i.8xlarge, karpenter.sh/capacity-type: spot}
  - &batch {<<: *spot, acme.example/pool: batch}

  # Annotations, with the record of what nodeplan set. The control plane has none, so its keys can be adopted.
  - &control-plane-notes {acme.example/owner: platform}
  - &general-notes
    acme.example/owner: platform
    acme.example/nodeplan-owned: '{"version":1,"labels":["acme.example/pool"],"annotations":["acme.example/owner"]}'
  - &fluentd-notes
    acme.example/owner: platform
    acme.example/nodeplan-owned: '{"version":1,"labels":["acme.example/logging","acme.example/pool"],"annotations":["acme.example/owner"]}'
  - &storage-notes
    acme.example/owner: platform
    acme.example/nodeplan-owned: '{"version":1,"labels":["acme.example/pool","acme.example/ssd"],"taints":["dedicated:NoSchedule"],"annotations":["acme.example/owner"]}'
  - &training-notes
    acme.example/owner: ml-research
    acme.example/nodeplan-owned: '{"version":1,"labels":["acme.example/accelerator","acme.example/cuda","acme.example/pool","acme.example/rack"],"taints":["nvidia.com/gpu:NoSchedule"],"annotations":["acme.example/owner"]}'
  - &inference-notes
    acme.example/owner: ml-serving
    acme.example/nodeplan-owned: '{"version":1,"labels":["acme.example/accelerator","acme.example/cuda","acme.example/pool"],"taints":["nvidia.com/gpu:NoSchedule"],"annotations":["acme.example/owner"]}'
  - &batch-notes
    acme.example/owner: data-infra
    acme.example/nodeplan-owned: '{"version":1,"labels":["acme.example/pool"],"taints":["dedicated:NoSchedule"],"annotations":["acme.example/owner"]}'

  # Taints.
  - &gpu {key: nvidia.com/gpu, value: present, effect: NoSchedule}
  - &storage-only {key: dedicated, value: storage, effect: NoSchedule}
  - &batch-only {key: dedicated, value: batch, effect: NoSchedule}

  # Status.
  - &ready
    conditions: [{type: Ready, status: "True", reason: KubeletReady}]
    nodeInfo: {kubeletVersion: v1.34.3, architecture: amd64, osImage: Ubuntu 24.04.3 LTS, kernelVersion: 6.8.0-88}
  - &control-plane-status
    <<: *ready
    capacity: &control-plane-room {cpu: "4", memory: 16Gi, pods: "110"}
    allocatable: *control-plane-room
  - &general-status
    <<: *ready
    capacity: &general-room {cpu: "16", memory: 64Gi, pods: "110"}
    allocatable: *general-room
  - &storage-status
    <<: *ready
    capacity: &storage-room {cpu: "32", memory: 256Gi, pods: "110"}
    allocatable: *storage-room
  - &training-status
    <<: *ready
    capacity: &training-room {cpu: "192", memory: 2Ti, pods: "110", nvidia.com/gpu: "8"}
    allocatable: *training-room
  - &inference-status
    <<: *ready
    capacity: &inference-room {cpu: "48", memory: 192Gi, pods: "110", nvidia.com/gpu: "4"}
    allocatable: *inference-room
  - &spot-status
    <<: *ready
    capacity: &spot-room {cpu: "32", memory: 64Gi, pods: "110"}
    allocatable: *spot-room
  - &running {phase: Running, conditions: [{type: Ready, status: "True"}]}

  # Who set what.
  - &update {operation: Update, apiVersion: v1, fieldsType: FieldsV1, time: "2026-09-14T08:12:40Z"}
  - &kubelet
    <<: *update
    manager: kubelet
    fieldsV1:
      f:metadata:
        f:labels:
          f:kubernetes.io/arch: {}
          f:kubernetes.io/hostname: {}
          f:kubernetes.io/os: {}
  - &cloud
    <<: *update
    manager: aws-cloud-controller-manager
    fieldsV1:
      f:metadata:
        f:labels:
          f:node.kubernetes.io/instance-type: {}
          f:topology.kubernetes.io/region: {}
          f:topology.kubernetes.io/zone: {}
  - &nfd
    <<: *update
    manager: nfd-master
    fieldsV1:
      f:metadata:
        f:labels:
          f:nvidia.com/gpu.count: {}
  - &kubeadm
    <<: *update
    manager: kubeadm
    fieldsV1:
      f:metadata:
        f:labels:
          f:node-role.kubernetes.io/control-plane: {}
      f:spec: {f:taints: {}}
  - &ansible
    <<: *update
    manager: ansible
    fieldsV1:
      f:metadata:
        f:labels:
          f:acme.example/pool: {}
        f:annotations:
          f:acme.example/owner: {}
  - &by-hand
    <<: *update
    manager: kubectl-label
    fieldsV1:
      f:metadata:
        f:labels:
          f:acme.example/cuda: {}
  - &karpenter
    <<: *update
    manager: karpenter
    fieldsV1:
      f:metadata:
        f:labels:
          f:karpenter.sh/capacity-type: {}
  - &lifecycle
    <<: *update
    manager: kube-controller-manager
    fieldsV1:
      f:spec: {f:taints: {}}

  # Tolerations: those that Kubernetes gives every pod, and every pod of a DaemonSet.
  - &not-ready {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - &unreachable {<<: *not-ready, key: node.kubernetes.io/unreachable}
  - &daemon-not-ready {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
  - &daemon-unreachable {<<: *daemon-not-ready, key: node.kubernetes.io/unreachable}
  - &daemon-cordoned {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
  - &any-gpu {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

  # What the pods of one workload have in common.
  - &ranker
    namespace: serving
    labels: {app: ranker, pod-template-hash: 89nn5pztx}
    ownerReferences:
      - apiVersion: apps/v1
        kind: ReplicaSet
        name: ranker-89nn5pztx
        uid: 69ad933e-18b4-58d8-87b7-6f3577428e4f
        controller: true
        blockOwnerDeletion: true
  - &ranker-spec
    containers:
      - name: ranker
        image: "registry.acme.example/ranker:4.1"
        resources: {limits: {cpu: "12", memory: 48Gi, nvidia.com/gpu: "2"}}
    nodeSelector: {acme.example/pool: inference}
    tolerations: [*any-gpu, *not-ready, *unreachable]
  - &embedder
    namespace: serving
    labels: {app: embedder, pod-template-hash: pbsphzftc}
    ownerReferences:
      - apiVersion: apps/v1
        kind: ReplicaSet
        name: embedder-pbsphzftc
        uid: a467cc0d-6d5b-516a-9324-3da080670fb2
        controller: true
        blockOwnerDeletion: true
  - &embedder-spec
    containers:
      - name: embedder
        image: "registry.acme.example/embedder:2.4"
        resources: {limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}}
    nodeSelector: {acme.example/pool: inference}
    tolerations:
      - *any-gpu
      - {key: maintenance, operator: Exists, effect: NoExecute, tolerationSeconds: 120}
      - *not-ready
      - *unreachable
  - &feature-store
    namespace: data
    labels: {app: feature-store, controller-revision-hash: feature-store-wlg9rwl5r}
    ownerReferences:
      - apiVersion: apps/v1
        kind: StatefulSet
        name: feature-store
        uid: e7e45892-940a-577e-9ae3-3ae06770126b
        controller: true
        blockOwnerDeletion: true
  - &feature-store-spec
    containers:
      - name: feature-store
        image: "registry.acme.example/feature-store:3.10"
        resources: {requests: {cpu: "16", memory: 128Gi}}
    nodeSelector: {acme.example/ssd: "true"}
    tolerations: [*storage-only, *not-ready, *unreachable]
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-feature-store-0}}]
  - &fluentd
    namespace: logging
    labels: {app: fluentd, controller-revision-hash: qkgdhgk4k}
    ownerReferences:
      - apiVersion: apps/v1
        kind: DaemonSet
        name: fluentd
        uid: 8c6494cf-fda6-5d11-8e51-a399c2c40d18
        controller: true
        blockOwnerDeletion: true
  - &fluentd-spec
    containers:
      - name: fluentd
        image: "registry.acme.example/fluentd:1.7"
        resources: {requests: {cpu: "200m", memory: 512Mi}}
    nodeSelector: {acme.example/logging: fluentd}
    tolerations: [*daemon-not-ready, *daemon-unreachable, *daemon-cordoned]
  - &spot-drainer
    namespace: kube-system
    labels: {app: spot-drainer, controller-revision-hash: zxng5vz24}
    ownerReferences:
      - apiVersion: apps/v1
        kind: DaemonSet
        name: spot-drainer
        uid: 19a438a8-dd6e-5575-8982-c19f5496ba08
        controller: true
        blockOwnerDeletion: true
  - &spot-drainer-spec
    containers:
      - name: spot-drainer
        image: "registry.acme.example/spot-drainer:1.7"
        resources: {requests: {cpu: "50m", memory: 64Mi}}
    nodeSelector: {acme.example/pool: batch}
    tolerations: [*batch-only, *daemon-not-ready, *daemon-unreachable, *daemon-cordoned]
  - &storefront
    namespace: shop
    labels: {app: storefront, pod-template-hash: g2lpzptff}
    ownerReferences:
      - apiVersion: apps/v1
        kind: ReplicaSet
        name: storefront-g2lpzptff
        uid: 012dde76-afd0-5a67-ac67-01011c1614a9
        controller: true
        blockOwnerDeletion: true
  - &storefront-spec
    containers:
      - name: storefront
        image: "registry.acme.example/storefront:4.7"
        resources: {requests: {cpu: "6", memory: 16Gi}}
    nodeSelector: {acme.example/pool: general}
    tolerations: [*not-ready, *unreachable]
  - &postgres
    namespace: data
    labels: {app: postgres, controller-revision-hash: postgres-5wb7vm2d5}
    ownerReferences:
      - apiVersion: apps/v1
        kind: StatefulSet
        name: postgres
        uid: 0309180c-fc5f-5947-9372-922b6d6311b8
        controller: true
        blockOwnerDeletion: true
  - &postgres-spec
    containers:
      - name: postgres
        image: "registry.acme.example/postgres:3.8"
        resources: {requests: {cpu: "24", memory: 192Gi}}
    nodeSelector: {acme.example/pool: storage}
    tolerations: [*storage-only, *not-ready, *unreachable]
  - &pretrain
    namespace: research
    labels: {app: pretrain, batch.kubernetes.io/job-name: pretrain}
    ownerReferences:
      - apiVersion: batch/v1
        kind: Job
        name: pretrain
        uid: 40c2608e-9884-5215-a3dc-1d1da19fdf14
        controller: true
        blockOwnerDeletion: true
  - &pretrain-spec
    containers:
      - name: pretrain
        image: "registry.acme.example/pretrain:3.10"
        resources: {limits: {cpu: "176", memory: 1800Gi, nvidia.com/gpu: "8"}}
    nodeSelector: {acme.example/accelerator: h100}
    tolerations: [*any-gpu, *not-ready, *unreachable]

items:
  - <<: *node
    metadata:
      name: cp-a01
      creationTimestamp: "2025-02-03T09:20:00Z"
      labels: {<<: [*zone-a, *control-plane], kubernetes.io/hostname: cp-a01}
      annotations: *control-plane-notes
      managedFields: [*kubelet, *cloud, *kubeadm, *ansible]
    spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}
    status: {<<: *control-plane-status, addresses: [{type: InternalIP, address: 10.20.1.11}]}
  - <<: *node
    metadata:
      name: cp-b01
      creationTimestamp: "2025-02-03T09:09:00Z"
      labels: {<<: [*zone-b, *control-plane], kubernetes.io/hostname: cp-b01}
      annotations: *control-plane-notes
      managedFields: [*kubelet, *cloud, *kubeadm, *ansible]
    spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}
    status: {<<: *control-plane-status, addresses: [{type: InternalIP, address: 10.20.2.11}]}
  - <<: *node
    metadata:
      name: cp-c01
      creationTimestamp: "2025-02-03T09:25:00Z"
      labels: {<<: [*zone-c, *control-plane], kubernetes.io/hostname: cp-c01}
      annotations: *control-plane-notes
      managedFields: [*kubelet, *cloud, *kubeadm, *ansible]
    spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}
    status: {<<: *control-plane-status, addresses: [{type: InternalIP, address: 10.20.3.11}]}

  - <<: *node
    metadata:
      name: app-a01
      creationTimestamp: "2026-01-19T09:41:00Z"
      labels: {<<: [*zone-a, *general], kubernetes.io/hostname: app-a01}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.1.21}]}
  # The inventory has dropped its `logging` label, which the fluentd DaemonSet selects.
  - <<: *node
    metadata:
      name: app-a02
      creationTimestamp: "2026-01-19T09:03:00Z"
      labels: {<<: [*zone-a, *general], kubernetes.io/hostname: app-a02, acme.example/logging: fluentd}
      annotations: *fluentd-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.1.22}]}
  - <<: *node
    metadata:
      name: app-a03
      creationTimestamp: "2026-01-19T09:04:00Z"
      labels: {<<: [*zone-a, *general], kubernetes.io/hostname: app-a03}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.1.23}]}
  - <<: *node
    metadata:
      name: app-a04
      creationTimestamp: "2026-01-19T09:52:00Z"
      labels: {<<: [*zone-a, *general], kubernetes.io/hostname: app-a04}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.1.24}]}
  - <<: *node
    metadata:
      name: app-b01
      creationTimestamp: "2026-01-19T09:34:00Z"
      labels: {<<: [*zone-b, *general], kubernetes.io/hostname: app-b01}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.2.21}]}
  - <<: *node
    metadata:
      name: app-b02
      creationTimestamp: "2026-01-19T09:06:00Z"
      labels: {<<: [*zone-b, *general], kubernetes.io/hostname: app-b02}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.2.22}]}
  # Cordoned.
  - <<: *node
    metadata:
      name: app-b03
      creationTimestamp: "2026-01-19T09:23:00Z"
      labels: {<<: [*zone-b, *general], kubernetes.io/hostname: app-b03}
      annotations: *general-notes
      managedFields: [*kubelet, *cloud, *lifecycle]
    spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.2.23}]}
  - <<: *node
    metadata:
      name: app-b04
      creationTimestamp: "2026-01-19T09:37:00Z"
      labels: {<<: [*zone-b, *general], kubernetes.io/hostname: app-b04}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.2.24}]}
  - <<: *node
    metadata:
      name: app-c01
      creationTimestamp: "2026-01-19T09:03:00Z"
      labels: {<<: [*zone-c, *general], kubernetes.io/hostname: app-c01}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.3.21}]}
  - <<: *node
    metadata:
      name: app-c02
      creationTimestamp: "2026-01-19T09:58:00Z"
      labels: {<<: [*zone-c, *general], kubernetes.io/hostname: app-c02}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.3.22}]}
  - <<: *node
    metadata:
      name: app-c03
      creationTimestamp: "2026-01-19T09:32:00Z"
      labels: {<<: [*zone-c, *general], kubernetes.io/hostname: app-c03}
      annotations: *general-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.3.23}]}
  - <<: *node
    metadata:
      name: app-c04
      creationTimestamp: "2026-01-19T09:13:00Z"
      labels: {<<: [*zone-c, *general], kubernetes.io/hostname: app-c04, acme.example/logging: fluentd}
      annotations: *fluentd-notes
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.3.24}]}

  # All three still have `ssd`, which feature-store and its volume select.
  - <<: *node
    metadata:
      name: db-a01
      creationTimestamp: "2025-02-10T09:02:00Z"
      labels: {<<: [*zone-a, *storage], kubernetes.io/hostname: db-a01}
      annotations: *storage-notes
    spec: {taints: [*storage-only]}
    status: {<<: *storage-status, addresses: [{type: InternalIP, address: 10.20.1.41}]}
  - <<: *node
    metadata:
      name: db-b01
      creationTimestamp: "2025-02-10T09:05:00Z"
      labels: {<<: [*zone-b, *storage], kubernetes.io/hostname: db-b01}
      annotations: *storage-notes
    spec: {taints: [*storage-only]}
    status: {<<: *storage-status, addresses: [{type: InternalIP, address: 10.20.2.41}]}
  - <<: *node
    metadata:
      name: db-c01
      creationTimestamp: "2025-02-10T09:27:00Z"
      labels: {<<: [*zone-c, *storage], kubernetes.io/hostname: db-c01}
      annotations: *storage-notes
    spec: {taints: [*storage-only]}
    status: {<<: *storage-status, addresses: [{type: InternalIP, address: 10.20.3.41}]}

  # Someone set `cuda` by hand on this node and the next three.
  - <<: *node
    metadata:
      name: gpu-a01
      creationTimestamp: "2026-05-11T09:26:00Z"
      labels: {<<: [*zone-a, *training], kubernetes.io/hostname: gpu-a01, acme.example/rack: a1, acme.example/cuda: "12.4"}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd, *by-hand]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.1.51}]}
  - <<: *node
    metadata:
      name: gpu-a02
      creationTimestamp: "2026-05-11T09:04:00Z"
      labels: {<<: [*zone-a, *training], kubernetes.io/hostname: gpu-a02, acme.example/rack: a1, acme.example/cuda: "12.4"}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd, *by-hand]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.1.52}]}
  - <<: *node
    metadata:
      name: gpu-a03
      creationTimestamp: "2026-05-11T09:15:00Z"
      labels: {<<: [*zone-a, *training], kubernetes.io/hostname: gpu-a03, acme.example/rack: a1, acme.example/cuda: "12.4"}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd, *by-hand]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.1.53}]}
  - <<: *node
    metadata:
      name: gpu-a04
      creationTimestamp: "2026-05-11T09:05:00Z"
      labels: {<<: [*zone-a, *training], kubernetes.io/hostname: gpu-a04, acme.example/rack: a2, acme.example/cuda: "12.4"}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd, *by-hand]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.1.54}]}
  - <<: *node
    metadata:
      name: gpu-a05
      creationTimestamp: "2026-05-11T09:35:00Z"
      labels: {<<: [*zone-a, *training], kubernetes.io/hostname: gpu-a05, acme.example/rack: a2}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.1.55}]}
  - <<: *node
    metadata:
      name: gpu-a06
      creationTimestamp: "2026-05-11T09:27:00Z"
      labels: {<<: [*zone-a, *training], kubernetes.io/hostname: gpu-a06, acme.example/rack: a2}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.1.56}]}
  - <<: *node
    metadata:
      name: gpu-b01
      creationTimestamp: "2026-05-11T09:03:00Z"
      labels: {<<: [*zone-b, *training], kubernetes.io/hostname: gpu-b01, acme.example/rack: b1}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.2.51}]}
  # Not ready.
  - <<: *node
    metadata:
      name: gpu-b02
      creationTimestamp: "2026-05-11T09:52:00Z"
      labels: {<<: [*zone-b, *training], kubernetes.io/hostname: gpu-b02, acme.example/rack: b1}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd, *lifecycle]
    spec:
      taints:
        - *gpu
        - {key: node.kubernetes.io/unreachable, effect: NoSchedule, timeAdded: "2026-12-01T03:41:07Z"}
        - {key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: "2026-12-01T03:41:12Z"}
    status:
      <<: *training-status
      addresses: [{type: InternalIP, address: 10.20.2.52}]
      conditions: [{type: Ready, status: Unknown, reason: NodeStatusUnknown}]
  - <<: *node
    metadata:
      name: gpu-b03
      creationTimestamp: "2026-05-11T09:36:00Z"
      labels: {<<: [*zone-b, *training], kubernetes.io/hostname: gpu-b03, acme.example/rack: b1}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.2.53}]}
  - <<: *node
    metadata:
      name: gpu-b04
      creationTimestamp: "2026-05-11T09:07:00Z"
      labels: {<<: [*zone-b, *training], kubernetes.io/hostname: gpu-b04, acme.example/rack: b2}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.2.54}]}
  - <<: *node
    metadata:
      name: gpu-b05
      creationTimestamp: "2026-05-11T09:14:00Z"
      labels: {<<: [*zone-b, *training], kubernetes.io/hostname: gpu-b05, acme.example/rack: b2}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.2.55}]}
  - <<: *node
    metadata:
      name: gpu-b06
      creationTimestamp: "2026-05-11T09:40:00Z"
      labels: {<<: [*zone-b, *training], kubernetes.io/hostname: gpu-b06, acme.example/rack: b2, acme.example/cuda: "13.0"}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.2.56}]}
  - <<: *node
    metadata:
      name: gpu-c01
      creationTimestamp: "2026-05-11T09:40:00Z"
      labels: {<<: [*zone-c, *training], kubernetes.io/hostname: gpu-c01, acme.example/rack: c1}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.3.51}]}
  - <<: *node
    metadata:
      name: gpu-c02
      creationTimestamp: "2026-05-11T09:37:00Z"
      labels: {<<: [*zone-c, *training], kubernetes.io/hostname: gpu-c02, acme.example/rack: c1}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.3.52}]}
  - <<: *node
    metadata:
      name: gpu-c03
      creationTimestamp: "2026-05-11T09:03:00Z"
      labels: {<<: [*zone-c, *training], kubernetes.io/hostname: gpu-c03, acme.example/rack: c1}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.3.53}]}
  - <<: *node
    metadata:
      name: gpu-c04
      creationTimestamp: "2026-05-11T09:36:00Z"
      labels: {<<: [*zone-c, *training], kubernetes.io/hostname: gpu-c04, acme.example/rack: c2}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.3.54}]}
  - <<: *node
    metadata:
      name: gpu-c05
      creationTimestamp: "2026-05-11T09:37:00Z"
      labels: {<<: [*zone-c, *training], kubernetes.io/hostname: gpu-c05, acme.example/rack: c2}
      annotations: *training-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.3.55}]}
  # Its burn-in is over.
  - <<: *node
    metadata:
      name: gpu-c06
      creationTimestamp: "2026-05-11T09:25:00Z"
      labels: {<<: [*zone-c, *training], kubernetes.io/hostname: gpu-c06, acme.example/rack: c2}
      annotations:
        acme.example/owner: ml-research
        acme.example/ticket: OPS-3981
        acme.example/nodeplan-owned: '{"version":1,"labels":["acme.example/accelerator","acme.example/cuda","acme.example/pool","acme.example/rack"],"taints":["burn-in:NoSchedule","nvidia.com/gpu:NoSchedule"],"annotations":["acme.example/owner","acme.example/ticket"]}'
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [{<<: *gpu, value: "true"}, {key: burn-in, effect: NoSchedule}]}
    status: {<<: *training-status, addresses: [{type: InternalIP, address: 10.20.3.56}]}

  - <<: *node
    metadata:
      name: inf-a01
      creationTimestamp: "2026-08-24T09:03:00Z"
      labels: {<<: [*zone-a, *inference], kubernetes.io/hostname: inf-a01}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.1.71}]}
  - <<: *node
    metadata:
      name: inf-a02
      creationTimestamp: "2026-08-24T09:14:00Z"
      labels: {<<: [*zone-a, *inference], kubernetes.io/hostname: inf-a02}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.1.72}]}
  - <<: *node
    metadata:
      name: inf-a03
      creationTimestamp: "2026-08-24T09:02:00Z"
      labels: {<<: [*zone-a, *inference], kubernetes.io/hostname: inf-a03}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.1.73}]}
  - <<: *node
    metadata:
      name: inf-a04
      creationTimestamp: "2026-08-24T09:35:00Z"
      labels: {<<: [*zone-a, *inference], kubernetes.io/hostname: inf-a04}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.1.74}]}
  - <<: *node
    metadata:
      name: inf-b01
      creationTimestamp: "2026-08-24T09:54:00Z"
      labels: {<<: [*zone-b, *inference], kubernetes.io/hostname: inf-b01}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.2.71}]}
  - <<: *node
    metadata:
      name: inf-b02
      creationTimestamp: "2026-08-24T09:08:00Z"
      labels: {<<: [*zone-b, *inference], kubernetes.io/hostname: inf-b02}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.2.72}]}
  - <<: *node
    metadata:
      name: inf-b03
      creationTimestamp: "2026-08-24T09:18:00Z"
      labels: {<<: [*zone-b, *inference], kubernetes.io/hostname: inf-b03}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.2.73}]}
  - <<: *node
    metadata:
      name: inf-b04
      creationTimestamp: "2026-08-24T09:26:00Z"
      labels: {<<: [*zone-b, *inference], kubernetes.io/hostname: inf-b04}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.2.74}]}
  - <<: *node
    metadata:
      name: inf-c01
      creationTimestamp: "2026-08-24T09:09:00Z"
      labels: {<<: [*zone-c, *inference], kubernetes.io/hostname: inf-c01}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.3.71}]}
  - <<: *node
    metadata:
      name: inf-c02
      creationTimestamp: "2026-08-24T09:34:00Z"
      labels: {<<: [*zone-c, *inference], kubernetes.io/hostname: inf-c02}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.3.72}]}
  - <<: *node
    metadata:
      name: inf-c03
      creationTimestamp: "2026-08-24T09:07:00Z"
      labels: {<<: [*zone-c, *inference], kubernetes.io/hostname: inf-c03}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.3.73}]}
  - <<: *node
    metadata:
      name: inf-c04
      creationTimestamp: "2026-08-24T09:36:00Z"
      labels: {<<: [*zone-c, *inference], kubernetes.io/hostname: inf-c04}
      annotations: *inference-notes
      managedFields: [*kubelet, *cloud, *nfd]
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.3.74}]}

  - <<: *node
    metadata:
      name: spot-mw94h
      creationTimestamp: "2026-11-20T14:04:00Z"
      labels: {<<: [*zone-a, *batch], kubernetes.io/hostname: spot-mw94h}
      annotations: *batch-notes
      managedFields: [*kubelet, *cloud, *karpenter]
    spec: {taints: [*batch-only]}
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.1.207}]}
  - <<: *node
    metadata:
      name: spot-fxx2j
      creationTimestamp: "2026-11-21T14:32:00Z"
      labels: {<<: [*zone-b, *batch], kubernetes.io/hostname: spot-fxx2j}
      annotations: *batch-notes
      managedFields: [*kubelet, *cloud, *karpenter]
    spec: {taints: [*batch-only]}
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.2.145}]}
  - <<: *node
    metadata:
      name: spot-pfw5d
      creationTimestamp: "2026-11-22T14:10:00Z"
      labels: {<<: [*zone-c, *batch], kubernetes.io/hostname: spot-pfw5d}
      annotations: *batch-notes
      managedFields: [*kubelet, *cloud, *karpenter]
    spec: {taints: [*batch-only]}
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.3.183}]}
  - <<: *node
    metadata:
      name: spot-xczjt
      creationTimestamp: "2026-11-23T14:21:00Z"
      labels: {<<: [*zone-a, *batch], kubernetes.io/hostname: spot-xczjt}
      annotations: *batch-notes
      managedFields: [*kubelet, *cloud, *karpenter]
    spec: {taints: [*batch-only]}
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.1.226}]}
  - <<: *node
    metadata:
      name: spot-4wr7n
      creationTimestamp: "2026-11-24T14:59:00Z"
      labels: {<<: [*zone-b, *batch], kubernetes.io/hostname: spot-4wr7n}
      annotations: *batch-notes
      managedFields: [*kubelet, *cloud, *karpenter]
    spec: {taints: [*batch-only]}
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.2.149}]}
  - <<: *node
    metadata:
      name: spot-sxspm
      creationTimestamp: "2026-11-25T14:26:00Z"
      labels: {<<: [*zone-c, *batch], kubernetes.io/hostname: spot-sxspm}
      annotations: *batch-notes
      managedFields: [*kubelet, *cloud, *karpenter]
    spec: {taints: [*batch-only]}
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.3.192}]}
  - <<: *node
    metadata:
      name: spot-k8h57
      creationTimestamp: "2026-11-26T14:42:00Z"
      labels: {<<: [*zone-a, *batch], kubernetes.io/hostname: spot-k8h57}
      annotations: *batch-notes
      managedFields: [*kubelet, *cloud, *karpenter]
    spec: {taints: [*batch-only]}
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.1.135}]}
  # These two have joined the pool since the last apply.
  - <<: *node
    metadata:
      name: spot-kdxmv
      creationTimestamp: "2026-12-01T06:48:00Z"
      labels: {<<: [*zone-b, *spot], kubernetes.io/hostname: spot-kdxmv}
      managedFields: [*kubelet, *cloud, *karpenter]
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.2.139}]}
  - <<: *node
    metadata:
      name: spot-tn6sm
      creationTimestamp: "2026-12-01T06:36:00Z"
      labels: {<<: [*zone-c, *spot], kubernetes.io/hostname: spot-tn6sm}
      managedFields: [*kubelet, *cloud, *karpenter]
    status: {<<: *spot-status, addresses: [{type: InternalIP, address: 10.20.3.201}]}

  # Unmanaged: in no list and no pool.
  - <<: *node
    metadata:
      name: lab-a01
      creationTimestamp: "2026-10-05T11:20:00Z"
      labels: {<<: *zone-a, kubernetes.io/hostname: lab-a01}
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.1.91}]}
  - <<: *node
    metadata:
      name: lab-a02
      creationTimestamp: "2026-10-05T11:24:00Z"
      labels: {<<: *zone-a, kubernetes.io/hostname: lab-a02}
    status: {<<: *general-status, addresses: [{type: InternalIP, address: 10.20.1.92}]}
  # Orphaned: gone from the inventory, yet it keeps what nodeplan set.
  - <<: *node
    metadata:
      name: v100-c01
      creationTimestamp: "2025-02-17T16:02:00Z"
      labels: {<<: *zone-c, kubernetes.io/hostname: v100-c01, acme.example/accelerator: v100}
      annotations:
        acme.example/nodeplan-owned: '{"version":1,"labels":["acme.example/accelerator"],"taints":["nvidia.com/gpu:NoSchedule"]}'
    spec: {taints: [*gpu]}
    status: {<<: *inference-status, addresses: [{type: InternalIP, address: 10.20.3.99}]}

  # The maintenance taint evicts two of these four at once; their budget allows one.
  - <<: *pod
    metadata: {<<: *ranker, name: ranker-89nn5pztx-9dlt5}
    spec: {<<: *ranker-spec, nodeName: inf-a01}
    status: *running
  - <<: *pod
    metadata: {<<: *ranker, name: ranker-89nn5pztx-4dc65}
    spec: {<<: *ranker-spec, nodeName: inf-b03}
    status: *running
  - <<: *pod
    metadata: {<<: *ranker, name: ranker-89nn5pztx-m2x49}
    spec: {<<: *ranker-spec, nodeName: inf-b04}
    status: *running
  - <<: *pod
    metadata: {<<: *ranker, name: ranker-89nn5pztx-sm5q4}
    spec: {<<: *ranker-spec, nodeName: inf-c01}
    status: *running
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: ranker, namespace: serving}
    spec: {minAvailable: 3, selector: {matchLabels: {app: ranker}}}
    status: {expectedPods: 4, currentHealthy: 4, desiredHealthy: 3, disruptionsAllowed: 1}

  # This one bears the maintenance taint for two minutes.
  - <<: *pod
    metadata: {<<: *embedder, name: embedder-pbsphzftc-g6kqq}
    spec: {<<: *embedder-spec, nodeName: inf-a02}
    status: *running
  - <<: *pod
    metadata: {<<: *embedder, name: embedder-pbsphzftc-tdhsq}
    spec: {<<: *embedder-spec, nodeName: inf-b03}
    status: *running

  # Without `ssd` this pod runs on, but could never start again.
  - <<: *pod
    metadata: {<<: *feature-store, name: feature-store-0}
    spec: {<<: *feature-store-spec, nodeName: db-a01}
    status: *running
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: db-a01-nvme0}
    spec:
      capacity: {storage: 3Ti}
      accessModes: [ReadWriteOnce]
      storageClassName: local-disks
      local: {path: /mnt/nvme0}
      claimRef: {kind: PersistentVolumeClaim, namespace: data, name: data-feature-store-0}
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: kubernetes.io/hostname, operator: In, values: [db-a01]}
                - {key: acme.example/ssd, operator: In, values: ["true"]}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-feature-store-0, namespace: data}
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: local-disks
      volumeName: db-a01-nvme0
      resources: {requests: {storage: 3Ti}}
    status: {phase: Bound}

  # Loses its pod on app-a02.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: fluentd, namespace: logging, uid: 8c6494cf-fda6-5d11-8e51-a399c2c40d18}
    spec:
      selector: {matchLabels: {app: fluentd}}
      template:
        metadata: {labels: {app: fluentd}}
        spec: {<<: *fluentd-spec, tolerations: []}
    status: {desiredNumberScheduled: 2, currentNumberScheduled: 2, numberReady: 2, numberMisscheduled: 0}
  - <<: *pod
    metadata: {<<: *fluentd, name: fluentd-9xhlm}
    spec:
      <<: *fluentd-spec
      nodeName: app-a02
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [app-a02]}]}]
    status: *running
  - <<: *pod
    metadata: {<<: *fluentd, name: fluentd-bgrwp}
    spec:
      <<: *fluentd-spec
      nodeName: app-c04
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [app-c04]}]}]
    status: *running

  # Gains the two new spot nodes.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: spot-drainer, namespace: kube-system, uid: 19a438a8-dd6e-5575-8982-c19f5496ba08}
    spec:
      selector: {matchLabels: {app: spot-drainer}}
      template:
        metadata: {labels: {app: spot-drainer}}
        spec: {<<: *spot-drainer-spec, tolerations: [*batch-only]}
    status: {desiredNumberScheduled: 7, currentNumberScheduled: 7, numberReady: 7, numberMisscheduled: 0}
  - <<: *pod
    metadata: {<<: *spot-drainer, name: spot-drainer-748wq}
    spec:
      <<: *spot-drainer-spec
      nodeName: spot-mw94h
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [spot-mw94h]}]}]
    status: *running
  - <<: *pod
    metadata: {<<: *spot-drainer, name: spot-drainer-qqqft}
    spec:
      <<: *spot-drainer-spec
      nodeName: spot-fxx2j
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [spot-fxx2j]}]}]
    status: *running
  - <<: *pod
    metadata: {<<: *spot-drainer, name: spot-drainer-2qcjd}
    spec:
      <<: *spot-drainer-spec
      nodeName: spot-pfw5d
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [spot-pfw5d]}]}]
    status: *running
  - <<: *pod
    metadata: {<<: *spot-drainer, name: spot-drainer-jshfn}
    spec:
      <<: *spot-drainer-spec
      nodeName: spot-xczjt
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [spot-xczjt]}]}]
    status: *running
  - <<: *pod
    metadata: {<<: *spot-drainer, name: spot-drainer-zcfbx}
    spec:
      <<: *spot-drainer-spec
      nodeName: spot-4wr7n
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [spot-4wr7n]}]}]
    status: *running
  - <<: *pod
    metadata: {<<: *spot-drainer, name: spot-drainer-gwfpz}
    spec:
      <<: *spot-drainer-spec
      nodeName: spot-sxspm
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [spot-sxspm]}]}]
    status: *running
  - <<: *pod
    metadata: {<<: *spot-drainer, name: spot-drainer-bdjzq}
    spec:
      <<: *spot-drainer-spec
      nodeName: spot-k8h57
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [spot-k8h57]}]}]
    status: *running

  # The plan harms none of the pods from here on.
  - <<: *pod
    metadata: {<<: *storefront, name: storefront-g2lpzptff-ttmdg}
    spec: {<<: *storefront-spec, nodeName: app-a01}
    status: *running
  - <<: *pod
    metadata: {<<: *storefront, name: storefront-g2lpzptff-f6n6l}
    spec: {<<: *storefront-spec, nodeName: app-a02}
    status: *running
  - <<: *pod
    metadata: {<<: *storefront, name: storefront-g2lpzptff-t95hv}
    spec: {<<: *storefront-spec, nodeName: app-b01}
    status: *running
  - <<: *pod
    metadata: {<<: *storefront, name: storefront-g2lpzptff-bjvpg}
    spec: {<<: *storefront-spec, nodeName: app-c02}
    status: *running

  - <<: *pod
    metadata: {<<: *postgres, name: postgres-0}
    spec: {<<: *postgres-spec, nodeName: db-b01}
    status: *running
  - <<: *pod
    metadata: {<<: *postgres, name: postgres-1}
    spec: {<<: *postgres-spec, nodeName: db-c01}
    status: *running

  - <<: *pod
    metadata: {<<: *pretrain, name: pretrain-kz887}
    spec: {<<: *pretrain-spec, nodeName: gpu-a01}
    status: *running
  - <<: *pod
    metadata: {<<: *pretrain, name: pretrain-j8k9q}
    spec: {<<: *pretrain-spec, nodeName: gpu-a02}
    status: *running
  - <<: *pod
    metadata: {<<: *pretrain, name: pretrain-68kjv}
    spec: {<<: *pretrain-spec, nodeName: gpu-b01}
    status: *running
  - <<: *pod
    metadata: {<<: *pretrain, name: pretrain-tp6bb}
    spec: {<<: *pretrain-spec, nodeName: gpu-c01}
    status: *running

  # What an earlier apply of manifests/ left. The ConfigMap has been edited in the files since.
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: ml-platform
      labels: {kubernetes.io/metadata.name: ml-platform, acme.example/team: platform}
      managedFields:
        - &applied
          <<: *update
          manager: nodeplan
          operation: Apply
          fieldsV1: {f:metadata: {f:labels: {f:acme.example/team: {}}}}
    status: {phase: Active}
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: quota-controller, namespace: ml-platform}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: quota-controller
      managedFields: [{<<: *applied, apiVersion: rbac.authorization.k8s.io/v1, fieldsV1: {f:rules: {}}}]
    rules:
      - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
      - {apiGroups: [acme.example], resources: [gpuquotas], verbs: [get, list, watch, update]}
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: quota-settings
      namespace: ml-platform
      managedFields: [{<<: *applied, fieldsV1: {f:data: {f:DEFAULT_GPUS: {}, f:LOG_LEVEL: {}}}}]
    data: {DEFAULT_GPUS: "4", LOG_LEVEL: info}
