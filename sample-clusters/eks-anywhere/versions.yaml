# Example values. For a real cluster, take them from your release's Bundles and EKS Distro Release manifests.
eksaVersion: v0.26.0
versions:
  "1.32":
    kubernetesRepository: registry.example.com/eks-distro/kubernetes
    kubernetesVersion: v1.32.3-eks-1-32-12
    corednsRepository: registry.example.com/eks-distro/coredns
    corednsVersion: v1.11.4-eks-1-32-12
    etcdRepository: registry.example.com/eks-distro/etcd-io
    etcdImageTag: v3.5.21-eks-1-32-12
    externalEtcdVersion: 3.5.21
    externalEtcdReleaseUrl: https://downloads.example.com/etcd-linux-amd64-v3.5.21.tar.gz
    kubeVipImage: registry.example.com/eks-anywhere/kube-vip:v0.8.10
    cloudProviderImage: registry.example.com/eks-anywhere/cloud-provider-nutanix:v0.5.0
