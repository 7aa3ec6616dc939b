"""The two formats of Cluster API, and the shapes that every object shares."""

from collections.abc import Mapping
from enum import StrEnum
from importlib import resources
from pathlib import Path
from typing import Any

from nodeplan.files.scalars import typed
from nodeplan.files.yaml_reader import parse_yaml
from nodeplan.inventory.formats.eksa.objects import NAMESPACE

Values = Mapping[str, Any]
Data = dict[str, Any]

API_SERVER_PORT = 6443

_GROUPS = {
    "Cluster": "cluster.x-k8s.io",
    "ClusterResourceSet": "addons.cluster.x-k8s.io",
    "EtcdadmCluster": "etcdcluster.cluster.x-k8s.io",
    "KubeadmControlPlane": "controlplane.cluster.x-k8s.io",
    "NutanixCluster": "infrastructure.cluster.x-k8s.io",
    "NutanixMachineTemplate": "infrastructure.cluster.x-k8s.io",
}
_ALSO_IN_V1BETA2 = {"Cluster", "ClusterResourceSet", "KubeadmControlPlane"}


class Format(StrEnum):
    V1BETA1 = "v1beta1"
    """As EKS Anywhere 0.22 writes."""
    V1BETA2 = "v1beta2"
    """As 0.26 writes."""

    def api_version(self, kind: str) -> str:
        if kind not in _GROUPS:
            return "v1"
        return f"{_GROUPS[kind]}/{self if kind in _ALSO_IN_V1BETA2 else Format.V1BETA1}"

    def head(self, kind: str, name: str, namespace: str = NAMESPACE, **metadata: Any) -> Data:
        metadata = {"name": name, "namespace": namespace, **metadata}
        return {"apiVersion": self.api_version(kind), "kind": kind, "metadata": metadata}

    def ref(self, kind: str, name: str) -> Data:
        if self is Format.V1BETA1:
            return {"apiVersion": self.api_version(kind), "kind": kind, "name": name}
        return {"apiGroup": _GROUPS[kind], "kind": kind, "name": name}

    def arguments(self, flags: Mapping[str, str]) -> Data | list[Data]:
        if self is Format.V1BETA1:
            return dict(flags)
        return [{"name": name, "value": value} for name, value in flags.items()]


def if_set(**fields: Any) -> Data:
    """The fields that are not None, false or empty."""
    return {name: value for name, value in fields.items() if value}


def fixed_documents(name: str) -> list[Any]:
    """A fresh copy of a file in `data`."""
    content = resources.files(__package__).joinpath("data", name).read_bytes()
    return [typed(document.content) for document in parse_yaml(content, Path(name))]
