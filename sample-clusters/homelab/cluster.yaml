# yaml-language-server: $schema=../cluster.schema.json
# Six mixed machines at home, with included profiles, a pool by name, overrides and SSH settings.
cluster: homelab
label_prefix: home.example
ssh: {user: admin, key_path: ~/.ssh/homelab}
include: [profiles/*.yaml]

nodes:
  - name: nuc
    role: controller+worker
    address: 192.168.1.10
    profile: mini-pc
    labels: {zigbee: true}
  - name: media
    address: 192.168.1.11
    profile: mini-pc
    labels: {room: lounge, transcode: quicksync}
  - name: nas
    address: 192.168.1.20
    profile: storage
    ssh: {user: root, port: 2222}
  - {name: pi-1, address: 192.168.1.31}
  - {name: pi-2, address: 192.168.1.32}
  - name: pi-3
    address: 192.168.1.33
    absent: {labels: [node.kubernetes.io/exclude-from-external-load-balancers]}
    labels: {disk: ssd, room: garage}
    annotations: {home.example/note: Runs on the solar battery}
    # Same key and effect as the profile's taint, so this one replaces it.
    taints: [home.example/power=battery:PreferNoSchedule]

pools:
  - {name: pis, names: [pi-*], profile: raspberry-pi}

defaults:
  # A new machine joins with this taint, and loses it when it gets its labels.
  absent: {taints: [home.example/new]}
