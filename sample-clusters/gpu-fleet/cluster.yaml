# yaml-language-server: $schema=../cluster.schema.json
# A 60-node GPU cluster in three zones, where the plan would evict and strand pods.
cluster: ml-prod
label_prefix: acme.example
ssh: {user: ops, key_path: ~/.ssh/ml-prod}
manifests: [manifests/]

profiles:
  control-plane:
    display_name: Control plane
    labels: {pool: system}
    annotations: {acme.example/owner: platform}
  general:
    display_name: General worker
    description: Web services and controllers
    labels: {pool: general}
    annotations: {acme.example/owner: platform}
  storage:
    display_name: Storage worker
    description: Databases on local disks
    # `disk` takes the place of `ssd: true`.
    labels: {pool: storage, disk: nvme}
    taints: [dedicated=storage:NoSchedule]
    annotations: {acme.example/owner: data-infra}
  training:
    display_name: H100 training
    description: Eight GPUs a node, for training jobs only
    labels: {pool: training, accelerator: h100, cuda: 12.8}
    taints: [nvidia.com/gpu=present:NoSchedule]
    annotations: {acme.example/owner: ml-research}
  inference:
    display_name: L4 inference
    description: Online model serving
    labels: {pool: inference, accelerator: l4, cuda: 12.8}
    taints: [nvidia.com/gpu=present:NoSchedule]
    annotations: {acme.example/owner: ml-serving}
  batch:
    display_name: Spot batch
    description: Jobs that can be interrupted
    labels: {pool: batch}
    taints: [dedicated=batch:NoSchedule]
    annotations: {acme.example/owner: data-infra}

pools:
  - {name: spot, selector: karpenter.sh/capacity-type=spot, profile: batch}

nodes:
  - {name: cp-a01, address: 10.20.1.11, profile: control-plane, role: controller}
  - {name: cp-b01, address: 10.20.2.11, profile: control-plane, role: controller}
  - {name: cp-c01, address: 10.20.3.11, profile: control-plane, role: controller}

  - {name: app-a01, address: 10.20.1.21, profile: general}
  - {name: app-a02, address: 10.20.1.22, profile: general}
  - {name: app-a03, address: 10.20.1.23, profile: general}
  - {name: app-a04, address: 10.20.1.24, profile: general}
  - {name: app-b01, address: 10.20.2.21, profile: general}
  - {name: app-b02, address: 10.20.2.22, profile: general}
  - {name: app-b03, address: 10.20.2.23, profile: general}
  - {name: app-b04, address: 10.20.2.24, profile: general}
  - {name: app-c01, address: 10.20.3.21, profile: general}
  - {name: app-c02, address: 10.20.3.22, profile: general}
  - {name: app-c03, address: 10.20.3.23, profile: general}
  - {name: app-c04, address: 10.20.3.24, profile: general, labels: {logging: fluentd}}

  - {name: db-a01, address: 10.20.1.41, profile: storage}
  - {name: db-b01, address: 10.20.2.41, profile: storage}
  - {name: db-c01, address: 10.20.3.41, profile: storage}

  - {name: gpu-a01, address: 10.20.1.51, profile: training, labels: {rack: a1}}
  - {name: gpu-a02, address: 10.20.1.52, profile: training, labels: {rack: a1}}
  - {name: gpu-a03, address: 10.20.1.53, profile: training, labels: {rack: a1}}
  - {name: gpu-a04, address: 10.20.1.54, profile: training, labels: {rack: a2}}
  - {name: gpu-a05, address: 10.20.1.55, profile: training, labels: {rack: a2}}
  - {name: gpu-a06, address: 10.20.1.56, profile: training, labels: {rack: a2}}
  - {name: gpu-b01, address: 10.20.2.51, profile: training, labels: {rack: b1}}
  - {name: gpu-b02, address: 10.20.2.52, profile: training, labels: {rack: b1}}
  - {name: gpu-b03, address: 10.20.2.53, profile: training, labels: {rack: b1}}
  - {name: gpu-b04, address: 10.20.2.54, profile: training, labels: {rack: b2}}
  - {name: gpu-b05, address: 10.20.2.55, profile: training, labels: {rack: b2}}
  - {name: gpu-b06, address: 10.20.2.56, profile: training, labels: {rack: b2, cuda: 13.0}}
  - {name: gpu-c01, address: 10.20.3.51, profile: training, labels: {rack: c1}}
  - {name: gpu-c02, address: 10.20.3.52, profile: training, labels: {rack: c1}}
  - {name: gpu-c03, address: 10.20.3.53, profile: training, labels: {rack: c1}}
  - {name: gpu-c04, address: 10.20.3.54, profile: training, labels: {rack: c2}}
  - {name: gpu-c05, address: 10.20.3.55, profile: training, labels: {rack: c2}}
  - {name: gpu-c06, address: 10.20.3.56, profile: training, labels: {rack: c2}}

  - {name: inf-a01, address: 10.20.1.71, profile: inference}
  - {name: inf-a02, address: 10.20.1.72, profile: inference}
  - {name: inf-a03, address: 10.20.1.73, profile: inference}
  - {name: inf-a04, address: 10.20.1.74, profile: inference}
  - {name: inf-b01, address: 10.20.2.71, profile: inference}
  - {name: inf-b02, address: 10.20.2.72, profile: inference}
  # These two are due for new firmware.
  - name: inf-b03
    address: 10.20.2.73
    profile: inference
    taints: [maintenance=firmware:NoExecute]
    annotations: {acme.example/ticket: OPS-4127}
  - name: inf-b04
    address: 10.20.2.74
    profile: inference
    taints: [maintenance=firmware:NoExecute]
    annotations: {acme.example/ticket: OPS-4127}
  - {name: inf-c01, address: 10.20.3.71, profile: inference}
  - {name: inf-c02, address: 10.20.3.72, profile: inference}
  - {name: inf-c03, address: 10.20.3.73, profile: inference}
  - {name: inf-c04, address: 10.20.3.74, profile: inference}
