# yaml-language-server: $schema=../cluster.schema.json
# A first apply to a fresh kind cluster: one control plane and three workers.
cluster: kind
label_prefix: example.com

profiles:
  control-plane:
    display_name: Control plane
    labels: {tier: system}
  web:
    display_name: Web worker
    labels: {tier: web}
    annotations: {example.com/owner: storefront}
  batch:
    display_name: Batch worker
    description: NoSchedule keeps new pods away and evicts none
    labels: {tier: batch}
    taints: [dedicated=batch:NoSchedule]
    annotations: {example.com/owner: analytics}

nodes:
  - {name: kind-control-plane, role: controller, profile: control-plane}
  - {name: kind-worker, profile: web, labels: {rack: a}}
  - {name: kind-worker2, profile: web, labels: {rack: b}}
  - {name: kind-worker3, profile: batch, labels: {rack: b}}
