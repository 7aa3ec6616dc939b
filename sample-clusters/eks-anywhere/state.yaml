# As from `kubectl get nodes -o yaml`. Since they registered, k5dws lost its tier, tq2xl was given another,
# zp6mf lost its taint, and md-1-gpu is a node short.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      cluster.x-k8s.io/cluster-name: factory
      cluster.x-k8s.io/cluster-namespace: eksa-system
      cluster.x-k8s.io/machine: factory-4hx9d
      cluster.x-k8s.io/owner-kind: KubeadmControlPlane
      cluster.x-k8s.io/owner-name: factory
    creationTimestamp: '2026-09-14T08:10:00Z'
    labels:
      example.com/site: plant-1
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: factory-4hx9d
      kubernetes.io/os: linux
      node-role.kubernetes.io/control-plane: ''
    name: factory-4hx9d
  spec:
    taints:
    - effect: NoSchedule
      key: node-role.kubernetes.io/control-plane
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    addresses:
    - address: 192.0.2.101
      type: InternalIP
    conditions:
    - status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.32.3-eks-1-32-12
      osImage: Ubuntu 22.04.5 LTS
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      cluster.x-k8s.io/cluster-name: factory
      cluster.x-k8s.io/cluster-namespace: eksa-system
      cluster.x-k8s.io/machine: factory-m2tqz
      cluster.x-k8s.io/owner-kind: KubeadmControlPlane
      cluster.x-k8s.io/owner-name: factory
    creationTimestamp: '2026-09-14T08:13:00Z'
    labels:
      example.com/site: plant-1
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: factory-m2tqz
      kubernetes.io/os: linux
      node-role.kubernetes.io/control-plane: ''
    name: factory-m2tqz
  spec:
    taints:
    - effect: NoSchedule
      key: node-role.kubernetes.io/control-plane
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    addresses:
    - address: 192.0.2.102
      type: InternalIP
    conditions:
    - status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.32.3-eks-1-32-12
      osImage: Ubuntu 22.04.5 LTS
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      cluster.x-k8s.io/cluster-name: factory
      cluster.x-k8s.io/cluster-namespace: eksa-system
      cluster.x-k8s.io/machine: factory-w7ckp
      cluster.x-k8s.io/owner-kind: KubeadmControlPlane
      cluster.x-k8s.io/owner-name: factory
    creationTimestamp: '2026-09-14T08:16:00Z'
    labels:
      example.com/site: plant-1
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: factory-w7ckp
      kubernetes.io/os: linux
      node-role.kubernetes.io/control-plane: ''
    name: factory-w7ckp
  spec:
    taints:
    - effect: NoSchedule
      key: node-role.kubernetes.io/control-plane
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    addresses:
    - address: 192.0.2.103
      type: InternalIP
    conditions:
    - status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.32.3-eks-1-32-12
      osImage: Ubuntu 22.04.5 LTS
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      cluster.x-k8s.io/cluster-name: factory
      cluster.x-k8s.io/cluster-namespace: eksa-system
      cluster.x-k8s.io/machine: factory-md-1-8bzv5-6fjrn
      cluster.x-k8s.io/owner-kind: MachineSet
      cluster.x-k8s.io/owner-name: factory-md-1-8bzv5
    creationTimestamp: '2026-09-14T08:19:00Z'
    labels:
      example.com/site: plant-1
      example.com/tier: general
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: factory-md-1-8bzv5-6fjrn
      kubernetes.io/os: linux
    name: factory-md-1-8bzv5-6fjrn
  spec: {}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    addresses:
    - address: 192.0.2.104
      type: InternalIP
    conditions:
    - status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.32.3-eks-1-32-12
      osImage: Ubuntu 22.04.5 LTS
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      cluster.x-k8s.io/cluster-name: factory
      cluster.x-k8s.io/cluster-namespace: eksa-system
      cluster.x-k8s.io/machine: factory-md-1-8bzv5-k5dws
      cluster.x-k8s.io/owner-kind: MachineSet
      cluster.x-k8s.io/owner-name: factory-md-1-8bzv5
    creationTimestamp: '2026-09-14T08:22:00Z'
    labels:
      example.com/site: plant-1
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: factory-md-1-8bzv5-k5dws
      kubernetes.io/os: linux
    name: factory-md-1-8bzv5-k5dws
  spec: {}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    addresses:
    - address: 192.0.2.105
      type: InternalIP
    conditions:
    - status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.32.3-eks-1-32-12
      osImage: Ubuntu 22.04.5 LTS
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      cluster.x-k8s.io/cluster-name: factory
      cluster.x-k8s.io/cluster-namespace: eksa-system
      cluster.x-k8s.io/machine: factory-md-1-8bzv5-tq2xl
      cluster.x-k8s.io/owner-kind: MachineSet
      cluster.x-k8s.io/owner-name: factory-md-1-8bzv5
    creationTimestamp: '2026-09-14T08:25:00Z'
    labels:
      example.com/site: plant-1
      example.com/ticket: ops-412
      example.com/tier: batch
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: factory-md-1-8bzv5-tq2xl
      kubernetes.io/os: linux
    name: factory-md-1-8bzv5-tq2xl
  spec: {}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    addresses:
    - address: 192.0.2.106
      type: InternalIP
    conditions:
    - status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.32.3-eks-1-32-12
      osImage: Ubuntu 22.04.5 LTS
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      cluster.x-k8s.io/cluster-name: factory
      cluster.x-k8s.io/cluster-namespace: eksa-system
      cluster.x-k8s.io/machine: factory-md-1-gpu-r9nh4-b8vgc
      cluster.x-k8s.io/owner-kind: MachineSet
      cluster.x-k8s.io/owner-name: factory-md-1-gpu-r9nh4
    creationTimestamp: '2026-09-14T08:28:00Z'
    labels:
      example.com/accelerator: l40s
      example.com/site: plant-1
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: factory-md-1-gpu-r9nh4-b8vgc
      kubernetes.io/os: linux
    name: factory-md-1-gpu-r9nh4-b8vgc
  spec:
    taints:
    - effect: NoSchedule
      key: nvidia.com/gpu
      value: present
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    addresses:
    - address: 192.0.2.107
      type: InternalIP
    conditions:
    - status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.32.3-eks-1-32-12
      osImage: Ubuntu 22.04.5 LTS
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      cluster.x-k8s.io/cluster-name: factory
      cluster.x-k8s.io/cluster-namespace: eksa-system
      cluster.x-k8s.io/machine: factory-md-1-gpu-r9nh4-zp6mf
      cluster.x-k8s.io/owner-kind: MachineSet
      cluster.x-k8s.io/owner-name: factory-md-1-gpu-r9nh4
    creationTimestamp: '2026-09-14T08:31:00Z'
    labels:
      example.com/accelerator: l40s
      example.com/site: plant-1
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: factory-md-1-gpu-r9nh4-zp6mf
      kubernetes.io/os: linux
    name: factory-md-1-gpu-r9nh4-zp6mf
  spec: {}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    addresses:
    - address: 192.0.2.108
      type: InternalIP
    conditions:
    - status: 'True'
      type: Ready
    nodeInfo:
      architecture: amd64
      kubeletVersion: v1.32.3-eks-1-32-12
      osImage: Ubuntu 22.04.5 LTS
kind: List
snapshot: {version: 1, kinds: all}  # This is the whole cluster: a kind that is not here has no objects.
