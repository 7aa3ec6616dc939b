# yaml-language-server: $schema=../cluster.schema.json
# Pinned Helm releases placed by profile, and load balancer subnet tags, on EKS.
cluster: shop-eks
label_prefix: shop.example

profiles:
  system:
    display_name: Cluster services
    description: EKS hides its control plane, so the add-ons get nodes of their own
    labels: {tier: system}
    taints: [CriticalAddonsOnly=true:NoSchedule]
  app:
    display_name: Application worker
    labels: {tier: app}
  gpu:
    display_name: GPU worker
    labels: {tier: gpu, accelerator: l4}
    taints: [nvidia.com/gpu=present:NoSchedule]

pools:
  - {name: system, selector: eks.amazonaws.com/nodegroup=system, profile: system}
  - {name: app, selector: eks.amazonaws.com/nodegroup=app, profile: app}
  - {name: gpu, selector: eks.amazonaws.com/nodegroup=gpu, profile: gpu}

releases:
  - name: aws-load-balancer-controller
    chart: aws-load-balancer-controller
    version: 1.13.4
    repository: https://aws.github.io/eks-charts
    namespace: kube-system
    placement: system
    values: {clusterName: shop-eks}
  - name: metrics-server
    chart: metrics-server
    version: 3.13.0
    repository: https://kubernetes-sigs.github.io/metrics-server/
    namespace_selector: {team: platform}
    placement: system
    restart_on_change: true
    values: {replicas: 2}
  - name: nvidia-device-plugin
    chart: nvidia-device-plugin
    version: 0.17.4
    repository: https://nvidia.github.io/k8s-device-plugin
    namespace: kube-system
    placement: gpu
  - name: fluent-bit
    chart: fluent-bit
    version: 0.53.0
    repository: https://fluent.github.io/helm-charts
    namespace_selector: {team: platform}
    daemon_set: true
    values:
      tolerations: [{operator: Exists}]
      env:
        - {name: LOG_SINK_TOKEN, value: hidden-in-every-diff}

tested_versions:
  aws-load-balancer-controller: [1.13.4]
  metrics-server: [3.12.2, 3.13.0]
  nvidia-device-plugin: [0.17.4]
  fluent-bit: [0.53.0]

subnets:
  cluster_name: shop-eks
  ownership: shared
  public: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
  private: [subnet-0a1b2c3d4e5f60011, subnet-0a1b2c3d4e5f60012]
