"""The keys of well-known providers and programs, for when a node holds no better evidence."""

import re
from collections.abc import Iterable
from functools import lru_cache

from nodeplan.kube.node import Field
from nodeplan.kube.syntax import in_domain
from nodeplan.kube.topology import CONTROL_PLANE_ROLES, ETCD_ROLE, ROLE_PREFIX

_PROVIDERS = """
    amazonaws.com aws.com k8s.aws eksctl.io aws-node-termination-handler karpenter.sh cloud.google.com gke.io
    azure.com digitalocean.com hetzner.cloud hcloud linode.com oraclecloud.com node.info scaleway.com
    ibm-cloud.io alibabacloud.com aliyun.com aliyun.accelerator openstack.org vultr.com civo.com k8s.ovh
    ovh.net exoscale.net cloud.tencent.com cce.cloud.com yandex.cloud cloud.ionos.com upcloud.com vmware.com
    cast.ai spotinst.io virtual-kubelet.io googleapis.com ncloud.com volcengine.com baidubce.com nebius.com
    coreweave.com coreweave.cloud selectel.ru
"""
_DISTRIBUTIONS = """
    x-k8s.io k3s.io rke2.io cattle.io k0sproject.io talos.dev openshift.io microk8s.io gardener.cloud
    bottlerocket.aws flatcar-linux.net harvesterhci.io k8c.io deckhouse.io sapcloud.io juju.io k8sd.io
    x-kubernetes.io machine-controller
"""
_AGENTS = """
    projectcalico.org cilium.io coreos.com ovn.org antrea.io kube-router.io kube-vip.io weave.works kured.dev
    kubevirt.io openebs.io medik8s.io hami.io squat.ai topolvm.io nidhogg.uswitch.com
"""
_DOMAINS = (_PROVIDERS + _DISTRIBUTIONS + _AGENTS).split()
_DEVICE_VENDORS = ("nvidia.com", "amd.com", "intel.com", "habana.ai")
"""Their operators discover labels, whereas their taints are put there by people."""
_SWITCHED_BY_PEOPLE = ("longhorn.io", "rook.io", "linbit.com", "portworx.io", "istio.io", "run.ai")
"""Vendors whose keys on a node are mostly set by its admin."""
_AUTOMATIC = re.compile(
    r"agentpool|storageprofile|storagetier|\w+ClusterAutoscaler|io\.cilium\..*|(.*\.)?csi[.-].*/.*"
    rf"|topology\.[^/]+\.[^/]+\.[^/]+/.*|{ROLE_PREFIX}etcd|node\.info\..*|ack\.aliyun\.com"
    r"|juju-(application|charm)|vpc-block-csi-driver-labels|goog-gke-node|skyhook\.nvidia\.com"
)
_SET_BY_PEOPLE = re.compile(
    rf"{ROLE_PREFIX}.*|(.*\.)?node-restriction\.kubernetes\.io/.*|nvidia\.com/(device-plugin|mig)\.config"
    r"|cluster-autoscaler\.kubernetes\.io/scale-down-disabled|k8s\.ovn\.org/egress-assignable|openebs\.io/engine"
    r"|(cluster|node)\.ocs\.openshift\.io/.*|svccontroller\.k3s\.cattle\.io/(enablelb|lbpool)"
)
_PLAIN_LABELS = {
    "digitalocean.com": "region",
    "oraclecloud.com": f"name displayName hostname internal_addr last-migration-failure {ROLE_PREFIX}node",
    "ibm-cloud.kubernetes.io": "arch privateVLAN publicVLAN",
    "azure.com": f"accelerator {ROLE_PREFIX}agent",
    "eksctl.io": "node-lifecycle",
    "kops.k8s.io": f"{ROLE_PREFIX}node",
    "node.openshift.io": f"{ROLE_PREFIX}worker",
    "machine-controller": "system/cluster system/project",
    "ncloud.com": "nodeId regionNo zoneNo",
    "k8s.ovh": "nodepool",
    "cce.cloud.com": "accelerator os.architecture os.name os.version",
    "virtual-kubelet.io": "type",
}
"""Labels that look like an admin's, but are the provider's on a node that has keys of its domain."""


def is_for_admins(key: str) -> bool:
    """Whether Kubernetes or a vendor offers the key for people to set."""
    return bool(_SET_BY_PEOPLE.fullmatch(key)) and key not in CONTROL_PLANE_ROLES and key != ETCD_ROLE


def is_vendors(field: Field, key: str) -> bool:
    devices = () if field is Field.TAINT else _DEVICE_VENDORS
    return bool(_AUTOMATIC.fullmatch(key)) or in_domain(key, *_DOMAINS, *devices)


def is_vendors_domain(domain: str) -> bool:
    return is_vendors(Field.LABEL, f"{domain}/x") or in_domain(f"{domain}/x", *_SWITCHED_BY_PEOPLE)


def providers_plain_labels(keys: Iterable[str]) -> set[str]:
    return {label for key in keys for label in _plain_labels_beside(key)}


@lru_cache(maxsize=4096)
def _plain_labels_beside(key: str) -> list[str]:
    return " ".join(labels for domain, labels in _PLAIN_LABELS.items() if in_domain(key, domain)).split()
