# The default audit policy's rules, as before Kubernetes 1.24. The first rule that fits a request decides.
- level: RequestResponse
  verbs: [update, patch, delete]
  namespaces: [kube-system]
  resources: [{group: "", resources: [configmaps], resourceNames: [aws-auth]}]
  omitStages: &once [RequestReceived]

- level: None
  users: [system:kube-proxy]
  verbs: [watch]
  resources: [{group: "", resources: [endpoints, services, services/status]}]
- level: None
  users: [kubelet]
  verbs: [get]
  resources: &nodes [{group: "", resources: [nodes, nodes/status]}]
- level: None
  userGroups: [system:nodes]
  verbs: [get]
  resources: *nodes
- level: None
  users:
    - system:kube-controller-manager
    - system:kube-scheduler
    - system:serviceaccount:kube-system:endpoint-controller
  verbs: [get, update]
  namespaces: [kube-system]
  resources: [{group: "", resources: [endpoints]}]
- level: None
  users: [system:apiserver]
  verbs: [get]
  resources: [{group: "", resources: [namespaces, namespaces/status, namespaces/finalize]}]
- level: None
  users: [system:kube-controller-manager]
  verbs: [get, list]
  resources: [{group: metrics.k8s.io}]
- level: None
  nonResourceURLs: [/healthz*, /version, /swagger*]
- level: None
  resources: [{group: "", resources: [events]}]

- level: Request
  users: [kubelet, system:node-problem-detector, system:serviceaccount:kube-system:node-problem-detector]
  verbs: [update, patch]
  resources: &statuses [{group: "", resources: [nodes/status, pods/status]}]
  omitStages: *once
- level: Request
  userGroups: [system:nodes]
  verbs: [update, patch]
  resources: *statuses
  omitStages: *once
- level: Request
  users: [system:serviceaccount:kube-system:namespace-controller]
  verbs: [deletecollection]
  omitStages: *once

- level: Metadata
  resources:
    - {group: "", resources: [secrets, configmaps]}
    - {group: authentication.k8s.io, resources: [tokenreviews]}
  omitStages: *once
- level: Request
  resources: [{group: "", resources: [serviceaccounts/token]}]

- level: Request
  verbs: [get, list, watch]
  resources: &known-groups
    - group: ""
    - group: admissionregistration.k8s.io
    - group: apiextensions.k8s.io
    - group: apiregistration.k8s.io
    - group: apps
    - group: authentication.k8s.io
    - group: authorization.k8s.io
    - group: autoscaling
    - group: batch
    - group: certificates.k8s.io
    - group: extensions
    - group: metrics.k8s.io
    - group: networking.k8s.io
    - group: policy
    - group: rbac.authorization.k8s.io
    - group: scheduling.k8s.io
    - group: settings.k8s.io
    - group: storage.k8s.io
  omitStages: *once
- level: RequestResponse
  resources: *known-groups
  omitStages: *once
- level: Metadata
  omitStages: *once
