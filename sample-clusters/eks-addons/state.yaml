# Three managed node groups and one Fargate node. The GPU group is new, and has no profile yet.
apiVersion: v1
kind: List
snapshot: {version: 1, kinds: all}  # This is the whole cluster: a kind that is not here has no objects.
shared:
  - &labels
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    topology.kubernetes.io/region: eu-west-1
  - &status
    conditions: [{type: Ready, status: "True", reason: KubeletReady}]
    nodeInfo: {kubeletVersion: v1.34.1-eks, architecture: amd64, osImage: Amazon Linux 2023}
    capacity: &room {cpu: "4", memory: 16Gi, pods: "58"}
    allocatable: *room
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: kube-system}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: platform, labels: {team: platform}}
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-11-21.eu-west-1.compute.internal
      creationTimestamp: "2026-11-03T08:15:00Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: ip-10-0-11-21.eu-west-1.compute.internal
        topology.kubernetes.io/zone: eu-west-1a
        eks.amazonaws.com/nodegroup: system
        node.kubernetes.io/instance-type: m7i.large
        shop.example/tier: system
    spec:
      taints: [{key: CriticalAddonsOnly, value: "true", effect: NoSchedule}]
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 10.0.11.21}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-12-34.eu-west-1.compute.internal
      creationTimestamp: "2026-11-03T08:15:00Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: ip-10-0-12-34.eu-west-1.compute.internal
        topology.kubernetes.io/zone: eu-west-1b
        eks.amazonaws.com/nodegroup: system
        node.kubernetes.io/instance-type: m7i.large
        shop.example/tier: system
    spec:
      taints: [{key: CriticalAddonsOnly, value: "true", effect: NoSchedule}]
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 10.0.12.34}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-11-87.eu-west-1.compute.internal
      creationTimestamp: "2026-11-03T08:15:00Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: ip-10-0-11-87.eu-west-1.compute.internal
        topology.kubernetes.io/zone: eu-west-1a
        eks.amazonaws.com/nodegroup: app
        node.kubernetes.io/instance-type: c7i.2xlarge
        shop.example/tier: app
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 10.0.11.87}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-12-140.eu-west-1.compute.internal
      creationTimestamp: "2026-11-03T08:15:00Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: ip-10-0-12-140.eu-west-1.compute.internal
        topology.kubernetes.io/zone: eu-west-1b
        eks.amazonaws.com/nodegroup: app
        node.kubernetes.io/instance-type: c7i.2xlarge
        shop.example/tier: app
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 10.0.12.140}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-12-203.eu-west-1.compute.internal
      creationTimestamp: "2026-11-03T08:15:00Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: ip-10-0-12-203.eu-west-1.compute.internal
        topology.kubernetes.io/zone: eu-west-1b
        eks.amazonaws.com/nodegroup: app
        node.kubernetes.io/instance-type: c7i.2xlarge
        shop.example/tier: app
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 10.0.12.203}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-11-150.eu-west-1.compute.internal
      creationTimestamp: "2026-12-18T08:15:00Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: ip-10-0-11-150.eu-west-1.compute.internal
        topology.kubernetes.io/zone: eu-west-1a
        eks.amazonaws.com/nodegroup: gpu
        node.kubernetes.io/instance-type: g6.xlarge
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 10.0.11.150}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-12-66.eu-west-1.compute.internal
      creationTimestamp: "2026-12-18T08:15:00Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: ip-10-0-12-66.eu-west-1.compute.internal
        topology.kubernetes.io/zone: eu-west-1b
        eks.amazonaws.com/nodegroup: gpu
        node.kubernetes.io/instance-type: g6.xlarge
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 10.0.12.66}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: fargate-ip-10-0-11-230.eu-west-1.compute.internal
      creationTimestamp: "2026-11-03T08:15:00Z"
      labels:
        <<: *labels
        kubernetes.io/hostname: ip-10-0-11-230.eu-west-1.compute.internal
        topology.kubernetes.io/zone: eu-west-1a
        eks.amazonaws.com/compute-type: fargate
    spec:
      taints: [{key: eks.amazonaws.com/compute-type, value: fargate, effect: NoSchedule}]
    status:
      <<: *status
      addresses: [{type: InternalIP, address: 10.0.11.230}]
