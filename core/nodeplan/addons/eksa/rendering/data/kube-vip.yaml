# The static pod that holds the control plane's address. Its image and environment are added when rendering.
apiVersion: v1
kind: Pod
metadata: {name: kube-vip, namespace: kube-system, creationTimestamp: null}
spec:
  hostNetwork: true
  containers:
    - name: kube-vip
      imagePullPolicy: IfNotPresent
      args: [manager]
      resources: {}
      securityContext: {capabilities: {add: [NET_ADMIN, SYS_TIME, NET_RAW]}}
      volumeMounts: [{name: kubeconfig, mountPath: &kubeconfig /etc/kubernetes/admin.conf}]
  volumes:
    - {name: kubeconfig, hostPath: {path: *kubeconfig, type: FileOrCreate}}
status: {}
