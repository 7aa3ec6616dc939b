"""The Nutanix cloud controller, wrapped in a ClusterResourceSet that installs it in the new cluster."""

import json

from nodeplan.addons.eksa.rendering.formats import Data, Format, Values, fixed_documents
from nodeplan.files.yaml_writer import dump_yaml, dump_yaml_documents

_NAMESPACE = "kube-system"
_CREDENTIALS = "nutanix-creds"
_CA_BUNDLE = "user-ca-bundle"


def prism_central(values: Values) -> Data:
    return {
        "address": values["nutanixEndpoint"],
        "port": values["nutanixPort"],
        "insecure": values["nutanixInsecure"],
    }


def cluster_label(values: Values) -> Data:
    return {"cluster.x-k8s.io/cluster-name": values["clusterName"]}


def tolerated_taints() -> set[str]:
    """Each as `key:Effect`."""
    *_, deployment = fixed_documents("cloud-controller.yaml")
    return {f"{entry['key']}:{entry['effect']}" for entry in _pod(deployment)["tolerations"]}


def cloud_controller(values: Values, capi: Format) -> list[Data]:
    name = f"{values['clusterName']}-nutanix-ccm"
    resources = [{"kind": "ConfigMap", "name": name}, {"kind": "Secret", "name": f"{name}-secret"}]
    if values["nutanixAdditionalTrustBundle"]:
        # No such object is rendered beside the set, but EKS Anywhere lists it.
        resources.append({"kind": "ConfigMap", "name": _CA_BUNDLE})
    spec = {
        "strategy": "Reconcile",
        "clusterSelector": {"matchLabels": cluster_label(values)},
        "resources": resources,
    }
    secret = {
        "type": "addons.cluster.x-k8s.io/resource-set",
        "stringData": {"nutanix-ccm-secret.yaml": dump_yaml(_credentials(values, capi))},
    }
    return [
        capi.head("ConfigMap", name) | {"data": {"nutanix-ccm.yaml": _manifests(values, capi)}},
        capi.head("ClusterResourceSet", f"{name}-crs") | {"spec": spec},
        capi.head("Secret", f"{name}-secret") | secret,
    ]


def _pod(deployment: Data) -> Data:
    pod: Data = deployment["spec"]["template"]["spec"]
    return pod


def _manifests(values: Values, capi: Format) -> str:
    account, *access, deployment = fixed_documents("cloud-controller.yaml")
    _pod(deployment)["containers"][0]["image"] = values["cloudProviderImage"]
    config = {"data": {"nutanix_config.json": json.dumps(_config(values), indent=2)}}
    documents = [account, capi.head("ConfigMap", "nutanix-config", _NAMESPACE) | config, *access, deployment]
    if bundle := values["nutanixAdditionalTrustBundle"]:
        documents.insert(0, capi.head("ConfigMap", _CA_BUNDLE, _NAMESPACE) | {"data": {"ca.crt": bundle}})
    return dump_yaml_documents(documents)


def _config(values: Values) -> Data:
    prism = prism_central(values)
    prism["credentialRef"] = {"kind": "secret", "name": _CREDENTIALS, "namespace": _NAMESPACE}
    if values["nutanixAdditionalTrustBundle"]:
        prism["additionalTrustBundle"] = {"kind": "ConfigMap", "name": _CA_BUNDLE, "namespace": _NAMESPACE}
    return {
        "prismCentral": prism,
        "enableCustomLabeling": False,
        "topologyDiscovery": {"type": "Prism"},
        "ignoredNodeIPs": values["ccmIgnoredNodeIPs"],
    }


def _credentials(values: Values, capi: Format) -> Data:
    login = {"username": values["nutanixPCUsername"], "password": values["nutanixPCPassword"]}
    credentials = [{"type": "basic_auth", "data": {"prismCentral": login, "prismElements": None}}]
    content = {"credentials": json.dumps(credentials, indent=2)}
    return capi.head("Secret", _CREDENTIALS, _NAMESPACE) | {"stringData": content}
