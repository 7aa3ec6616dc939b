apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: a, uid: uid-a, labels: {example.com/tier: web, example.com/old: "1"}}
    spec:
      taints: [{key: gpu, value: t4, effect: NoSchedule, timeAdded: "2026-01-01T00:00:00Z"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: b, uid: uid-b}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web
      namespace: default
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: uid-web, controller: true}]
    spec:
      nodeName: a
      nodeSelector: {example.com/old: "1"}
      tolerations: [{key: gpu, operator: Exists}]
      containers: [{name: main}]
    status: {phase: Running}
