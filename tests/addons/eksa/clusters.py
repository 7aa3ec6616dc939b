"""A small Nutanix cluster file that gives no warning, edits to it, and nodes as Cluster API marks them."""

import copy
from pathlib import Path

import yaml

from nodeplan.addons.eksa.control_plane import Options, load_control_plane
from nodeplan.addons.eksa.rendering.formats import Format
from nodeplan.files.yaml_writer import dump_yaml_documents
from tests.addons.eksa.as_data import documents
from tests.support.objects import node_object

SAMPLE = Path(__file__).parents[3] / "sample-clusters" / "eks-anywhere"
REMOVE = object()
PRISM = {"EKSA_NUTANIX_USERNAME": "prism-user", "EKSA_NUTANIX_PASSWORD": "prism-secret"}
REGISTRY = {"REGISTRY_USERNAME": "mirror-user", "REGISTRY_PASSWORD": "mirror-secret"}

_SECTIONS = {
    "spec": "cluster.spec",
    "cp": "cluster.spec.controlPlaneConfiguration",
    "workers": "cluster.spec.workerNodeGroupConfigurations",
    "mirror": "cluster.spec.registryMirrorConfiguration",
    "dc": "datacenter.spec",
    "vm": "machine.spec",
}


def eksa_object(kind, name, spec):
    return {
        "apiVersion": "anywhere.eks.amazonaws.com/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def machine_ref(name):
    return {"kind": "NutanixMachineConfig", "name": name}


def machine(name, **fields):
    spec = {
        "vcpusPerSocket": 1,
        "vcpuSockets": 2,
        "memorySize": "4Gi",
        "systemDiskSize": "40Gi",
        "image": {"type": "uuid", "uuid": "image-id"},
        "cluster": {"type": "name", "name": "element"},
        "subnet": {"type": "name", "name": "vlan"},
        "users": [{"sshAuthorizedKeys": [f"{name}-key"]}],
    }
    return eksa_object("NutanixMachineConfig", name, spec | fields)


def kms(**fields):
    entry = {"name": "vault", "socketListenAddress": "unix:///run/kms.sock"} | fields
    return {"spec.etcdEncryption": [{"resources": ["secrets"], "providers": [{"kms": entry}]}]}


ETCD = {
    "spec.externalEtcdConfiguration": {"count": 3, "machineGroupRef": machine_ref("store")},
    "etcd": machine("store"),
}
OIDC = {
    "spec.identityProviderRefs": [{"kind": "OIDCConfig", "name": "staff"}],
    "oidc": eksa_object("OIDCConfig", "staff", {"issuerUrl": "https://id.example", "clientId": "lab"}),
}
IAM = {
    "spec.identityProviderRefs": [{"kind": "AWSIamConfig", "name": "aws"}],
    "iam": eksa_object("AWSIamConfig", "aws", {}),
}
MIRROR = {"mirror.endpoint": "mirror.example"}
PROXY = {
    "spec.proxyConfiguration": {"httpProxy": "http://p:1", "httpsProxy": "http://p:2", "noProxy": [".lan"]}
}


def _base():
    spec = {
        "kubernetesVersion": "1.30",
        "datacenterRef": {"kind": "NutanixDatacenterConfig", "name": "prism"},
        "clusterNetwork": {
            "pods": {"cidrBlocks": ["10.1.0.0/16"]},
            "services": {"cidrBlocks": ["10.2.0.0/16"]},
        },
        "controlPlaneConfiguration": {
            "count": 3,
            "endpoint": {"host": "192.0.2.1"},
            "machineGroupRef": machine_ref("main"),
        },
        "workerNodeGroupConfigurations": [{"name": "md-1", "machineGroupRef": machine_ref("work")}],
    }
    return {
        "cluster": eksa_object("Cluster", "lab", spec),
        "datacenter": eksa_object(
            "NutanixDatacenterConfig", "prism", {"endpoint": "pc.example", "port": 9440}
        ),
        "machine": machine("main"),
        "worker": machine("work"),
    }


def versions_entry(minor):
    return {
        "kubernetesRepository": "images.example/kubernetes",
        "kubernetesVersion": f"v1.{minor}.2-eks-1",
        "corednsRepository": "images.example/coredns",
        "corednsVersion": "v1.11.0",
        "etcdRepository": "images.example/etcd-io",
        "etcdImageTag": "v3.5.9-eks-1",
        "externalEtcdVersion": "3.5.9",
        "externalEtcdReleaseUrl": "https://files.example/etcd.tar.gz",
        "kubeVipImage": "images.example/kube-vip:v1",
        "cloudProviderImage": "images.example/ccm:v1",
    }


def write_cluster(folder, edits=None, name="cluster.yaml"):
    """An edit's key is a dotted path. It starts with an object, `versions`, or a short name for a section."""
    objects = _base()
    objects["versions"] = {
        "versions": {f"1.{minor}": versions_entry(minor) for minor in (23, 24, 28, 29, 30, 33)}
    }
    for path, value in (edits or {}).items():
        first, *rest = path.split(".")
        *parents, last = [*_SECTIONS.get(first, first).split("."), *rest]
        parent = objects
        for step in parents:
            parent = parent[int(step)] if isinstance(parent, list) else parent.setdefault(step, {})
        if value is REMOVE:
            del parent[last]
        else:
            parent[last] = copy.deepcopy(value)
    if versions := objects.pop("versions", None):
        (folder / "versions.yaml").write_text(yaml.dump(versions, Dumper=yaml.CSafeDumper))
    (folder / name).write_text(yaml.dump_all(objects.values(), Dumper=yaml.CSafeDumper, sort_keys=False))
    return folder / name


def load(folder, edits=None, capi="v1beta1", environment=None, **options):
    options = Options(capi=Format(capi), environment=environment or {}, **options)
    return load_control_plane(write_cluster(folder, edits), options)


def rendered(*arguments, **options):
    """As another program reads the output back, by `Kind/name`."""
    objects = documents(dump_yaml_documents(load(*arguments, **options).objects()))
    return {f"{o['kind']}/{o['metadata']['name']}": o for o in objects}


def capi_node(name, owner, labels=None, taints=(), *, cluster="lab", **annotations):
    """`owner` is a MachineSet, or the cluster for its control plane."""
    annotations = {
        "cluster-name": cluster,
        "cluster-namespace": "eksa-system",
        "machine": f"machine-{name}",
        "owner-kind": "KubeadmControlPlane" if owner == cluster else "MachineSet",
        "owner-name": owner,
        **{key.replace("_", "-"): value for key, value in annotations.items()},
    }
    return node_object(name, labels, taints, {f"cluster.x-k8s.io/{k}": v for k, v in annotations.items()})


def machine_crd(version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "machines.cluster.x-k8s.io"},
        "spec": {
            "group": "cluster.x-k8s.io",
            "scope": "Namespaced",
            "names": {"kind": "Machine", "plural": "machines"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def capi_machine(node, deployment, version, *, cluster="lab", namespace="eksa-system"):
    """With no deployment, it is of the control plane."""
    role = {"deployment-name": deployment} if deployment else {"control-plane": ""}
    labels = {f"cluster.x-k8s.io/{key}": value for key, value in {"cluster-name": cluster, **role}.items()}
    return {
        "apiVersion": f"cluster.x-k8s.io/{version}",
        "kind": "Machine",
        "metadata": {"name": f"machine-{node}", "namespace": namespace, "labels": labels},
        "status": {"nodeRef": {"name": node}},
    }
