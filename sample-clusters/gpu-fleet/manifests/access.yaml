apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: quota-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quota-controller}
subjects: [{kind: ServiceAccount, name: quota-controller, namespace: ml-platform}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: quota-controller}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [acme.example], resources: [gpuquotas], verbs: [get, list, watch, update]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: quota-controller, namespace: ml-platform}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ml-platform
  labels: {acme.example/team: platform}
