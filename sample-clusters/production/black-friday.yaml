# Will it fit? In the app, press W and then f. Or: nodeplan whatif -f black-friday.yaml --mock state.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: flash-sale, namespace: shop}
spec:
  replicas: 24
  selector:
    matchLabels: {app: flash-sale}
  template:
    metadata:
      labels: {app: flash-sale}
    spec:
      containers:
        - name: flash-sale
          image: registry.shop.example/flash-sale:1.0
          resources:
            requests: {cpu: "2", memory: 4Gi}
