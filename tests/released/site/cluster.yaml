cluster: prod
label_prefix: example.com
profiles:
  gpu:
    labels: {tier: gpu, /disk: ssd}
    taints: ["gpu=a100:NoSchedule"]
    annotations: {example.com/owner: ml}
nodes:
  - {name: a, profile: gpu}
  - {name: b, labels: {tier: web}}
manifests: [settings.yaml]
