# The cluster as the mock holds it. `shared` only holds the anchors.
apiVersion: v1
kind: List
snapshot: {version: 1, kinds: all}  # This is the whole cluster: a kind that is not here has no objects.
shared:
  - &node {apiVersion: v1, kind: Node}
  - &pod {apiVersion: v1, kind: Pod}
  - &linux {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  - &pool-record
    shop.example/nodeplan-owned: '{"version":1,"labels":["shop.example/pool"]}'
  - &ready
    conditions: [{type: Ready, status: "True", reason: KubeletReady}]
    nodeInfo: {kubeletVersion: v1.34.3, architecture: amd64, osImage: Ubuntu 24.04.3 LTS}
  - &general {<<: *ready, capacity: &general-room {cpu: "4", memory: 16Gi, pods: "30"}, allocatable: *general-room}
  - &database {<<: *ready, capacity: &database-room {cpu: "8", memory: 64Gi, pods: "30"}, allocatable: *database-room}
  - &gpu
    <<: *ready
    capacity: &gpu-room {cpu: "8", memory: 32Gi, pods: "30", nvidia.com/gpu: "2"}
    allocatable: *gpu-room
  - &running {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - &pending {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
items:
  - <<: *node
    metadata:
      name: web-a1
      creationTimestamp: "2026-05-11T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: web-a1, topology.kubernetes.io/zone: zone-a, shop.example/pool: general}
      annotations: *pool-record
    status: {<<: *general, addresses: [{type: InternalIP, address: 10.30.0.11}]}
  - <<: *node
    metadata:
      name: web-a2
      creationTimestamp: "2026-05-12T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: web-a2, topology.kubernetes.io/zone: zone-a, shop.example/pool: general}
      annotations: *pool-record
    status: {<<: *general, addresses: [{type: InternalIP, address: 10.30.0.12}]}
  - <<: *node
    metadata:
      name: web-b1
      creationTimestamp: "2026-05-13T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: web-b1, topology.kubernetes.io/zone: zone-b, shop.example/pool: general}
      annotations: *pool-record
    status: {<<: *general, addresses: [{type: InternalIP, address: 10.30.0.13}]}
  - <<: *node
    metadata:
      name: web-b2
      creationTimestamp: "2026-05-14T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: web-b2, topology.kubernetes.io/zone: zone-b, shop.example/pool: general}
      annotations: *pool-record
    status: {<<: *general, addresses: [{type: InternalIP, address: 10.30.0.14}]}
  - <<: *node
    metadata:
      name: web-c1
      creationTimestamp: "2026-05-15T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: web-c1, topology.kubernetes.io/zone: zone-c, shop.example/pool: general}
      annotations: *pool-record
    status: {<<: *general, addresses: [{type: InternalIP, address: 10.30.0.15}]}
  - <<: *node
    metadata:
      name: web-c2
      creationTimestamp: "2026-05-16T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: web-c2, topology.kubernetes.io/zone: zone-c, shop.example/pool: general}
      annotations: *pool-record
    status: {<<: *general, addresses: [{type: InternalIP, address: 10.30.0.16}]}
  - <<: *node
    metadata:
      name: db-a1
      creationTimestamp: "2026-05-17T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: db-a1, topology.kubernetes.io/zone: zone-a, shop.example/pool: database}
      annotations:
        shop.example/nodeplan-owned: '{"version":1,"labels":["shop.example/pool"],"taints":["dedicated:NoSchedule"]}'
    spec: {taints: [{key: dedicated, value: database, effect: NoSchedule}]}
    status: {<<: *database, addresses: [{type: InternalIP, address: 10.30.0.17}]}
  - <<: *node
    metadata:
      name: db-b1
      creationTimestamp: "2026-05-18T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: db-b1, topology.kubernetes.io/zone: zone-b, shop.example/pool: database}
      annotations:
        shop.example/nodeplan-owned: '{"version":1,"labels":["shop.example/pool"],"taints":["dedicated:NoSchedule"]}'
    spec: {taints: [{key: dedicated, value: database, effect: NoSchedule}]}
    status: {<<: *database, addresses: [{type: InternalIP, address: 10.30.0.18}]}
  - <<: *node
    metadata:
      name: gpu-c1
      creationTimestamp: "2026-05-19T09:00:00Z"
      labels: {<<: *linux, kubernetes.io/hostname: gpu-c1, topology.kubernetes.io/zone: zone-c, shop.example/pool: gpu}
      annotations:
        shop.example/nodeplan-owned: '{"version":1,"labels":["shop.example/pool"],"taints":["nvidia.com/gpu:NoSchedule"]}'
    spec: {taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]}
    status: {<<: *gpu, addresses: [{type: InternalIP, address: 10.30.0.19}]}

  # Takes a little of every node.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: logs, namespace: kube-system, uid: logs}
    spec:
      selector: {matchLabels: {app: logs}}
      template:
        metadata: {labels: {app: logs}}
        spec: &logs-spec
          containers: [{name: logs, image: "shop.example/logs:1", resources: {requests: {cpu: 100m, memory: 128Mi}}}]
          tolerations: [{operator: Exists}]
  - <<: *pod
    metadata: &logs
      name: logs-9jffn
      namespace: kube-system
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: logs}
      ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, uid: logs, controller: true}]
    spec: {<<: *logs-spec, nodeName: web-a1}
    status: *running
  - {<<: *pod, metadata: {<<: *logs, name: logs-k4v87}, spec: {<<: *logs-spec, nodeName: web-a2}, status: *running}
  - {<<: *pod, metadata: {<<: *logs, name: logs-ws76h}, spec: {<<: *logs-spec, nodeName: web-b1}, status: *running}
  - {<<: *pod, metadata: {<<: *logs, name: logs-f2rbn}, spec: {<<: *logs-spec, nodeName: web-b2}, status: *running}
  - {<<: *pod, metadata: {<<: *logs, name: logs-wpbtp}, spec: {<<: *logs-spec, nodeName: web-c1}, status: *running}
  - {<<: *pod, metadata: {<<: *logs, name: logs-p4dtg}, spec: {<<: *logs-spec, nodeName: web-c2}, status: *running}
  - {<<: *pod, metadata: {<<: *logs, name: logs-x6zbp}, spec: {<<: *logs-spec, nodeName: db-a1}, status: *running}
  - {<<: *pod, metadata: {<<: *logs, name: logs-mctfr}, spec: {<<: *logs-spec, nodeName: db-b1}, status: *running}
  - {<<: *pod, metadata: {<<: *logs, name: logs-9wzwc}, spec: {<<: *logs-spec, nodeName: gpu-c1}, status: *running}

  # One in each zone, and it must stay so: no zone can be drained whole.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: storefront, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: storefront}}
      template:
        metadata: {labels: {app: storefront}}
        spec: &storefront-spec
          containers: [{name: storefront, image: "shop.example/storefront:1", resources: {requests: {cpu: 700m, memory: 2Gi}}}]
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: topology.kubernetes.io/zone
              whenUnsatisfiable: DoNotSchedule
              labelSelector: {matchLabels: {app: storefront}}
    status: {replicas: 3, readyReplicas: 3, availableReplicas: 3}
  - <<: *pod
    metadata: &storefront
      name: storefront-fqqkqqpww-6cstg
      namespace: shop
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: storefront, pod-template-hash: fqqkqqpww}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: storefront-fqqkqqpww, uid: storefront-fqqkqqpww, controller: true}]
    spec: {<<: *storefront-spec, nodeName: web-a1}
    status: *running
  - {<<: *pod, metadata: {<<: *storefront, name: storefront-fqqkqqpww-phjlb}, spec: {<<: *storefront-spec, nodeName: web-b1}, status: *running}
  - {<<: *pod, metadata: {<<: *storefront, name: storefront-fqqkqqpww-8q6h6}, spec: {<<: *storefront-spec, nodeName: web-c1}, status: *running}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: storefront, namespace: shop}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: storefront}}}
    status: {expectedPods: 3, currentHealthy: 3, desiredHealthy: 2, disruptionsAllowed: 1}

  # Larger than any gap, so web-a2 cannot go.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: search, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: search}}
      template:
        metadata: {labels: {app: search}}
        spec: &search-spec
          containers: [{name: search, image: "shop.example/search:1", resources: {requests: {cpu: "2", memory: 6Gi}}}]
    status: {replicas: 1, readyReplicas: 1, availableReplicas: 1}
  - <<: *pod
    metadata: &search
      name: search-m86m55jmn-46zzp
      namespace: shop
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: search, pod-template-hash: m86m55jmn}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-m86m55jmn, uid: search-m86m55jmn, controller: true}]
    spec: {<<: *search-spec, nodeName: web-a2}
    status: *running

  # Never two on a node.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: checkout, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: checkout}}
      template:
        metadata: {labels: {app: checkout}}
        spec: &checkout-spec
          containers: [{name: checkout, image: "shop.example/checkout:1", resources: {requests: {cpu: "1", memory: 3Gi}}}]
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: checkout}}}
    status: {replicas: 3, readyReplicas: 3, availableReplicas: 3}
  - <<: *pod
    metadata: &checkout
      name: checkout-nnfkt7xhz-8hnlx
      namespace: shop
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: checkout, pod-template-hash: nnfkt7xhz}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-nnfkt7xhz, uid: checkout-nnfkt7xhz, controller: true}]
    spec: {<<: *checkout-spec, nodeName: web-a1}
    status: *running
  - {<<: *pod, metadata: {<<: *checkout, name: checkout-nnfkt7xhz-8hgll}, spec: {<<: *checkout-spec, nodeName: web-b2}, status: *running}
  - {<<: *pod, metadata: {<<: *checkout, name: checkout-nnfkt7xhz-wk2zk}, spec: {<<: *checkout-spec, nodeName: web-c2}, status: *running}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: checkout, namespace: shop}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: checkout}}}
    status: {expectedPods: 3, currentHealthy: 3, desiredHealthy: 2, disruptionsAllowed: 1}

  # These fill the gaps, so the order in which pods are placed can matter.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: cart, namespace: shop}
    spec:
      replicas: 6
      selector: {matchLabels: {app: cart}}
      template:
        metadata: {labels: {app: cart}}
        spec: &cart-spec
          containers: [{name: cart, image: "shop.example/cart:1", resources: {requests: {cpu: 500m, memory: 1Gi}}}]
    status: {replicas: 6, readyReplicas: 6, availableReplicas: 6}
  - <<: *pod
    metadata: &cart
      name: cart-cqhfrn4nz-2cddn
      namespace: shop
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: cart, pod-template-hash: cqhfrn4nz}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cart-cqhfrn4nz, uid: cart-cqhfrn4nz, controller: true}]
    spec: {<<: *cart-spec, nodeName: web-a1}
    status: *running
  - {<<: *pod, metadata: {<<: *cart, name: cart-cqhfrn4nz-l8qc6}, spec: {<<: *cart-spec, nodeName: web-a2}, status: *running}
  - {<<: *pod, metadata: {<<: *cart, name: cart-cqhfrn4nz-vnl4s}, spec: {<<: *cart-spec, nodeName: web-b1}, status: *running}
  - {<<: *pod, metadata: {<<: *cart, name: cart-cqhfrn4nz-drc2z}, spec: {<<: *cart-spec, nodeName: web-b2}, status: *running}
  - {<<: *pod, metadata: {<<: *cart, name: cart-cqhfrn4nz-lh89x}, spec: {<<: *cart-spec, nodeName: web-c1}, status: *running}
  - {<<: *pod, metadata: {<<: *cart, name: cart-cqhfrn4nz-7mvms}, spec: {<<: *cart-spec, nodeName: web-c2}, status: *running}

  # So do these.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: images, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: images}}
      template:
        metadata: {labels: {app: images}}
        spec: &images-spec
          containers: [{name: images, image: "shop.example/images:1", resources: {requests: {cpu: 1100m, memory: 2Gi}}}]
    status: {replicas: 3, readyReplicas: 3, availableReplicas: 3}
  - <<: *pod
    metadata: &images
      name: images-jv52prbm2-9hvdc
      namespace: shop
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: images, pod-template-hash: jv52prbm2}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: images-jv52prbm2, uid: images-jv52prbm2, controller: true}]
    spec: {<<: *images-spec, nodeName: web-b1}
    status: *running
  - {<<: *pod, metadata: {<<: *images, name: images-jv52prbm2-zbdxm}, spec: {<<: *images-spec, nodeName: web-b2}, status: *running}
  - {<<: *pod, metadata: {<<: *images, name: images-jv52prbm2-jk7kj}, spec: {<<: *images-spec, nodeName: web-c1}, status: *running}

  # And this one.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: mailer, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: mailer}}
      template:
        metadata: {labels: {app: mailer}}
        spec: &mailer-spec
          containers: [{name: mailer, image: "shop.example/mailer:1", resources: {requests: {cpu: 600m, memory: 1Gi}}}]
    status: {replicas: 1, readyReplicas: 1, availableReplicas: 1}
  - <<: *pod
    metadata: &mailer
      name: mailer-zr45jpkn5-gs957
      namespace: shop
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: mailer, pod-template-hash: zr45jpkn5}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: mailer-zr45jpkn5, uid: mailer-zr45jpkn5, controller: true}]
    spec: {<<: *mailer-spec, nodeName: web-c2}
    status: *running

  # Each volume is in one zone, which has one database node.
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: postgres, namespace: data, uid: postgres}
    spec:
      replicas: 2
      selector: {matchLabels: {app: postgres}}
      volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 200Gi}}}}]
      template:
        metadata: {labels: {app: postgres}}
        spec: &postgres-spec
          containers: [{name: postgres, image: "shop.example/postgres:1", resources: {requests: {cpu: "6", memory: 48Gi}}}]
          nodeSelector: {shop.example/pool: database}
          tolerations: [{key: dedicated, value: database, effect: NoSchedule}]
    status: {replicas: 2, readyReplicas: 2, availableReplicas: 2}
  - <<: *pod
    metadata: &postgres
      name: postgres-0
      namespace: data
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: postgres}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: postgres, uid: postgres, controller: true}]
    spec: {<<: *postgres-spec, nodeName: db-a1, volumes: [{name: data, persistentVolumeClaim: {claimName: data-postgres-0}}]}
    status: *running
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-postgres-0, namespace: data}
    spec: {accessModes: [ReadWriteOnce], volumeName: postgres-0, resources: {requests: {storage: 200Gi}}}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: postgres-0}
    spec:
      capacity: {storage: 200Gi}
      accessModes: [ReadWriteOnce]
      csi: {driver: disks.shop.example, volumeHandle: postgres-0}
      claimRef: {namespace: data, name: data-postgres-0}
      nodeAffinity:
        required:
          nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}]}]
    status: {phase: Bound}
  - <<: *pod
    metadata: {<<: *postgres, name: postgres-1}
    spec: {<<: *postgres-spec, nodeName: db-b1, volumes: [{name: data, persistentVolumeClaim: {claimName: data-postgres-1}}]}
    status: *running
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-postgres-1, namespace: data}
    spec: {accessModes: [ReadWriteOnce], volumeName: postgres-1, resources: {requests: {storage: 200Gi}}}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: postgres-1}
    spec:
      capacity: {storage: 200Gi}
      accessModes: [ReadWriteOnce]
      csi: {driver: disks.shop.example, volumeHandle: postgres-1}
      claimRef: {namespace: data, name: data-postgres-1}
      nodeAffinity:
        required:
          nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-b]}]}]
    status: {phase: Bound}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: postgres, namespace: data}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: postgres}}}
    status: {expectedPods: 2, currentHealthy: 2, desiredHealthy: 1, disruptionsAllowed: 1}

  # Pending: it lacks the toleration for the only node with a GPU.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: recommender, namespace: ml}
    spec:
      replicas: 1
      selector: {matchLabels: {app: recommender}}
      template:
        metadata: {labels: {app: recommender}}
        spec: &recommender-spec
          containers: [{name: recommender, image: "shop.example/recommender:1", resources: {limits: {nvidia.com/gpu: "1"}}}]
    status: {replicas: 1, readyReplicas: 0, availableReplicas: 0}
  - <<: *pod
    metadata: &recommender
      name: recommender-l646t5pvl-9mgsd
      namespace: ml
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: recommender, pod-template-hash: l646t5pvl}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: recommender-l646t5pvl, uid: recommender-l646t5pvl, controller: true}]
    spec: *recommender-spec
    status: *pending

  # Pending: no node has that much cpu free.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: reports, namespace: data}
    spec:
      replicas: 2
      selector: {matchLabels: {app: reports}}
      template:
        metadata: {labels: {app: reports}}
        spec: &reports-spec
          containers: [{name: reports, image: "shop.example/reports:1", resources: {requests: {cpu: "3", memory: 4Gi}}}]
    status: {replicas: 2, readyReplicas: 0, availableReplicas: 0}
  - <<: *pod
    metadata: &reports
      name: reports-zpv8phwwm-wtkc2
      namespace: data
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: reports, pod-template-hash: zpv8phwwm}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: reports-zpv8phwwm, uid: reports-zpv8phwwm, controller: true}]
    spec: *reports-spec
    status: *pending
  - {<<: *pod, metadata: {<<: *reports, name: reports-zpv8phwwm-8bcst}, spec: *reports-spec, status: *pending}

  # Pending until the inventory is applied, which gives web-c2 the label.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: cache, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: cache}}
      template:
        metadata: {labels: {app: cache}}
        spec: &cache-spec
          containers: [{name: cache, image: "shop.example/cache:1", resources: {requests: {cpu: 250m, memory: 1Gi}}}]
          nodeSelector: {shop.example/disk: ssd}
    status: {replicas: 1, readyReplicas: 0, availableReplicas: 0}
  - <<: *pod
    metadata: &cache
      name: cache-rfwl8zff4-hmn4n
      namespace: shop
      creationTimestamp: "2026-10-02T07:30:00Z"
      labels: {app: cache, pod-template-hash: rfwl8zff4}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache-rfwl8zff4, uid: cache-rfwl8zff4, controller: true}]
    spec: *cache-spec
    status: *pending
