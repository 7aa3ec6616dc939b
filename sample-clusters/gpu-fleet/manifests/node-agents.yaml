apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gpu-health, namespace: ml-platform}
spec:
  selector: {matchLabels: {app: gpu-health}}
  template:
    metadata: {labels: {app: gpu-health}}
    spec:
      nodeSelector: {acme.example/accelerator: h100}
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers: [{name: probe, image: "registry.acme.example/gpu-health:2.3"}]
---
# This one selects `ssd`, which the plan removes from the last nodes that have it.
apiVersion: batch/v1
kind: CronJob
metadata: {name: cache-warmer, namespace: ml-platform}
spec:
  schedule: 0 4 * * *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          nodeSelector: {acme.example/ssd: "true"}
          tolerations: [{key: dedicated, value: storage, effect: NoSchedule}]
          containers: [{name: warm, image: "registry.acme.example/cache-warmer:1.4"}]
