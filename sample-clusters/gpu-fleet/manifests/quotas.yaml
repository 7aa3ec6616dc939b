# The custom resource stands before its definition. nodeplan applies them in the right order anyway.
apiVersion: acme.example/v1
kind: GpuQuota
metadata: {name: research, namespace: ml-platform}
spec: {accelerator: h100, gpus: 96}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gpuquotas.acme.example}
spec:
  group: acme.example
  scope: Namespaced
  names: {kind: GpuQuota, plural: gpuquotas}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                accelerator: {type: string}
                gpus: {type: integer}
