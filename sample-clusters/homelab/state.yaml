# The cluster as the mock holds it. `shared` only holds the anchors.
apiVersion: v1
kind: List
snapshot: {version: 1, kinds: all}  # This is the whole cluster: a kind that is not here has no objects.
shared:
  - &amd64 {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  - &arm64 {kubernetes.io/os: linux, kubernetes.io/arch: arm64}
  - &pc
    conditions: &ready [{type: Ready, status: "True", reason: KubeletReady}]
    nodeInfo: {kubeletVersion: v1.34.1+k0s, architecture: amd64, osImage: Debian GNU/Linux 13 (trixie)}
    capacity: &pc-room {cpu: "8", memory: 32Gi, pods: "110"}
    allocatable: *pc-room
  - &pi
    conditions: *ready
    nodeInfo: {kubeletVersion: v1.34.1+k0s, architecture: arm64, osImage: Ubuntu 24.04.3 LTS}
    capacity: &pi-room {cpu: "4", memory: 8Gi, pods: "110"}
    allocatable: *pi-room
items:
  # In sync.
  - apiVersion: v1
    kind: Node
    metadata:
      name: nuc
      creationTimestamp: "2025-03-08T10:30:00Z"
      labels:
        <<: *amd64
        kubernetes.io/hostname: nuc
        node-role.kubernetes.io/control-plane: "true"
        home.example/disk: nvme
        home.example/room: office
        home.example/zigbee: "true"
      annotations:
        home.example/nodeplan-owned: '{"version":1,"labels":["home.example/disk","home.example/room","home.example/zigbee"]}'
    status: {<<: *pc, addresses: [{type: InternalIP, address: 192.168.1.10}]}
  # Moved to the lounge, and no longer on trial.
  - apiVersion: v1
    kind: Node
    metadata:
      name: media
      creationTimestamp: "2025-06-21T10:30:00Z"
      labels:
        <<: *amd64
        kubernetes.io/hostname: media
        home.example/disk: nvme
        home.example/room: office
        home.example/trial: "true"
      annotations:
        home.example/note: Testing the new fan
        home.example/nodeplan-owned: '{"version":1,"labels":["home.example/disk","home.example/room","home.example/trial"],"taints":["home.example/trial:NoSchedule"],"annotations":["home.example/note"]}'
    spec: {taints: [{key: home.example/trial, effect: NoSchedule}]}
    status: {<<: *pc, addresses: [{type: InternalIP, address: 192.168.1.11}]}
  # Backed up nightly from now on.
  - apiVersion: v1
    kind: Node
    metadata:
      name: nas
      creationTimestamp: "2025-03-09T10:30:00Z"
      labels:
        <<: *amd64
        kubernetes.io/hostname: nas
        home.example/disk: hdd
        home.example/room: basement
      annotations:
        home.example/backup: weekly
        home.example/nodeplan-owned: '{"version":1,"labels":["home.example/disk","home.example/room"],"taints":["home.example/dedicated:NoSchedule"],"annotations":["home.example/backup"]}'
    spec: {taints: [{key: home.example/dedicated, value: storage, effect: NoSchedule}]}
    status: {<<: *pc, addresses: [{type: InternalIP, address: 192.168.1.20}]}
  # In sync.
  - apiVersion: v1
    kind: Node
    metadata:
      name: pi-1
      creationTimestamp: "2025-04-12T10:30:00Z"
      labels:
        <<: *arm64
        kubernetes.io/hostname: pi-1
        home.example/disk: sd-card
        home.example/room: office
      annotations:
        home.example/nodeplan-owned: '{"version":1,"labels":["home.example/disk","home.example/room"],"taints":["home.example/power:PreferNoSchedule"]}'
    spec: {taints: [{key: home.example/power, value: low, effect: PreferNoSchedule}]}
    status: {<<: *pi, addresses: [{type: InternalIP, address: 192.168.1.31}]}
  # Flashed afresh, so it has lost everything.
  - apiVersion: v1
    kind: Node
    metadata:
      name: pi-2
      creationTimestamp: "2026-11-28T10:30:00Z"
      labels:
        <<: *arm64
        kubernetes.io/hostname: pi-2
    status: {<<: *pi, addresses: [{type: InternalIP, address: 192.168.1.32}]}
  # Still has the profile's values, which the node now overrides.
  - apiVersion: v1
    kind: Node
    metadata:
      name: pi-3
      creationTimestamp: "2025-04-12T10:30:00Z"
      labels:
        <<: *arm64
        kubernetes.io/hostname: pi-3
        home.example/disk: sd-card
        home.example/room: office
      annotations:
        home.example/nodeplan-owned: '{"version":1,"labels":["home.example/disk","home.example/room"],"taints":["home.example/power:PreferNoSchedule"]}'
    spec: {taints: [{key: home.example/power, value: low, effect: PreferNoSchedule}]}
    status: {<<: *pi, addresses: [{type: InternalIP, address: 192.168.1.33}]}
