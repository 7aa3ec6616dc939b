# An EKS Anywhere cluster on Nutanix, whose node groups have drifted since they registered.
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: factory
spec:
  kubernetesVersion: "1.32"
  datacenterRef: {kind: NutanixDatacenterConfig, name: factory}
  clusterNetwork:
    cniConfig: {cilium: {}}
    pods: {cidrBlocks: [10.244.0.0/16]}
    services: {cidrBlocks: [10.96.0.0/12]}
  controlPlaneConfiguration:
    count: 3
    endpoint: {host: 192.0.2.10}
    certSans: [api.factory.example.com]
    machineGroupRef: {kind: NutanixMachineConfig, name: small}
    labels:
      example.com/site: plant-1
  workerNodeGroupConfigurations:
    - name: md-1
      autoscalingConfiguration: {minCount: 2, maxCount: 6}
      machineGroupRef: {kind: NutanixMachineConfig, name: small}
      labels:
        example.com/site: plant-1
        example.com/tier: general
    - name: md-1-gpu
      count: 3
      machineGroupRef: {kind: NutanixMachineConfig, name: gpu}
      labels:
        example.com/site: plant-1
        example.com/accelerator: l40s
      taints:
        - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
  identityProviderRefs:
    - {kind: OIDCConfig, name: staff}
  registryMirrorConfiguration:
    endpoint: registry.example.com
    ociNamespaces:
      - {registry: public.ecr.aws, namespace: eks-anywhere}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: NutanixDatacenterConfig
metadata:
  name: factory
spec:
  endpoint: prism.example.com
  port: 9440
  credentialRef: {kind: Secret, name: nutanix-credentials}
  ccmExcludeNodeIPs: [192.0.2.20-192.0.2.23]
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: NutanixMachineConfig
metadata:
  name: small
spec:
  osFamily: ubuntu
  vcpuSockets: 4
  vcpusPerSocket: 1
  memorySize: 8Gi
  systemDiskSize: 60Gi
  image: {type: name, name: ubuntu-2204-kube-1-32}
  cluster: {type: name, name: plant-1}
  subnet: {type: name, name: kubernetes}
  users:
    - name: ops
      sshAuthorizedKeys: [ssh-ed25519 AAAA-your-public-key ops@example.com]
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: NutanixMachineConfig
metadata:
  name: gpu
spec:
  osFamily: ubuntu
  vcpuSockets: 16
  vcpusPerSocket: 1
  memorySize: 64Gi
  systemDiskSize: 200Gi
  image: {type: name, name: ubuntu-2204-kube-1-32}
  cluster: {type: name, name: plant-1}
  subnet: {type: name, name: kubernetes}
  gpus:
    - {type: name, name: Lovelace 40S}
  users:
    - name: ops
      sshAuthorizedKeys: [ssh-ed25519 AAAA-your-public-key ops@example.com]
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: OIDCConfig
metadata:
  name: staff
spec:
  issuerUrl: https://login.example.com
  clientId: factory
  usernameClaim: email
  groupsClaim: groups
