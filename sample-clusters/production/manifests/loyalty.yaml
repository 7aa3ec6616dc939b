# The ground for a new team, in any order: nodeplan works out the right one.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: loyalty}
spec:
  hard: {requests.cpu: "16", requests.memory: 64Gi}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: points, namespace: loyalty}
---
apiVersion: v1
kind: Namespace
metadata:
  name: loyalty
  labels: {team: shop}
