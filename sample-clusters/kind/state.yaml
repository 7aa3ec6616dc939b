# The nodes as kind makes them from kind.yaml with Kubernetes 1.34.
apiVersion: v1
kind: List
snapshot: {version: 1, kinds: all}  # This is the whole cluster: a kind that is not here has no objects.
shared:
  - &labels
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
  - &annotations
    node.alpha.kubernetes.io/ttl: "0"
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  - &status
    conditions: [{type: Ready, status: "True", reason: KubeletReady}]
    nodeInfo: {kubeletVersion: v1.34.0, architecture: amd64, osImage: Debian GNU/Linux 12 (bookworm)}
    capacity: &room {cpu: "8", memory: 16Gi, pods: "110"}
    allocatable: *room
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: kind-control-plane
      creationTimestamp: "2026-12-01T09:00:10Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: kind-control-plane
        node-role.kubernetes.io/control-plane: ""
        node.kubernetes.io/exclude-from-external-load-balancers: ""
      annotations: *annotations
    spec:
      podCIDR: 10.244.0.0/24
      providerID: kind://docker/kind/kind-control-plane
      taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 172.18.0.2}, {type: Hostname, address: kind-control-plane}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: kind-worker
      creationTimestamp: "2026-12-01T09:00:22Z"
      labels: {<<: *labels, kubernetes.io/hostname: kind-worker}
      annotations: *annotations
    spec:
      podCIDR: 10.244.1.0/24
      providerID: kind://docker/kind/kind-worker
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 172.18.0.3}, {type: Hostname, address: kind-worker}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: kind-worker2
      creationTimestamp: "2026-12-01T09:00:22Z"
      labels: {<<: *labels, kubernetes.io/hostname: kind-worker2}
      annotations: *annotations
    spec:
      podCIDR: 10.244.2.0/24
      providerID: kind://docker/kind/kind-worker2
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 172.18.0.4}, {type: Hostname, address: kind-worker2}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: kind-worker3
      creationTimestamp: "2026-12-01T09:00:22Z"
      labels: {<<: *labels, kubernetes.io/hostname: kind-worker3}
      annotations: *annotations
    spec:
      podCIDR: 10.244.3.0/24
      providerID: kind://docker/kind/kind-worker3
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 172.18.0.5}, {type: Hostname, address: kind-worker3}]
