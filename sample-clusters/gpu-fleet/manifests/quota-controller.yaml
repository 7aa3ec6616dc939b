apiVersion: apps/v1
kind: Deployment
metadata: {name: quota-controller, namespace: ml-platform}
spec:
  replicas: 2
  selector: {matchLabels: {app: quota-controller}}
  template:
    metadata: {labels: {app: quota-controller}}
    spec:
      serviceAccountName: quota-controller
      nodeSelector: {acme.example/pool: general}
      containers:
        - name: controller
          image: registry.acme.example/quota-controller:0.9
          ports: [{name: metrics, containerPort: 8080}]
          envFrom:
            - configMapRef: {name: quota-settings}
            - secretRef: {name: billing-token}
---
apiVersion: v1
kind: Service
metadata: {name: quota-controller, namespace: ml-platform}
spec:
  selector: {app: quota-controller}
  ports: [{name: metrics, port: 8080}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: quota-settings, namespace: ml-platform}
data: {DEFAULT_GPUS: "8", LOG_LEVEL: info}
---
apiVersion: v1
kind: Secret
metadata: {name: billing-token, namespace: ml-platform}
stringData: {BILLING_TOKEN: not-a-real-token}
