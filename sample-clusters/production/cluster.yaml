# yaml-language-server: $schema=../cluster.schema.json
# A shop's production cluster on EKS. Each node group is a pool, so a new node gets its values too.
cluster: shop-prod
label_prefix: shop.example
manifests: [manifests]

profiles:
  system:
    description: Cluster add-ons only
    labels: {tier: system, team: platform}
    taints: ["CriticalAddonsOnly=true:NoSchedule"]
  general:
    description: The shop and its services
    labels: {tier: app, team: shop}
  data:
    description: Brokers and databases, on zonal volumes
    labels: {tier: data, team: data}
    taints: ["dedicated=data:NoSchedule"]
  batch:
    description: Work that can wait, on spot instances
    labels: {tier: batch, team: media}
    taints: ["dedicated=batch:NoSchedule"]
  gpu:
    description: Inference
    labels: {tier: gpu, team: ml}
    taints: ["nvidia.com/gpu=present:NoSchedule"]

pools:
  - {name: system, selector: eks.amazonaws.com/nodegroup=system, profile: system}
  - {name: general, selector: eks.amazonaws.com/nodegroup=general, profile: general}
  - {name: data, selector: eks.amazonaws.com/nodegroup=data, profile: data}
  - {name: batch, selector: eks.amazonaws.com/nodegroup=batch, profile: batch}
  - {name: gpu, selector: eks.amazonaws.com/nodegroup=gpu, profile: gpu}
