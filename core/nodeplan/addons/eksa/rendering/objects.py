"""The Cluster API objects of a control plane, in order, from the values map alone."""

from collections.abc import Iterator

from nodeplan.addons.eksa.rendering.bootstrap import etcd_cluster_name, etcdadm_cluster, kubeadm_control_plane
from nodeplan.addons.eksa.rendering.cloud_controller import cloud_controller, cluster_label, prism_central
from nodeplan.addons.eksa.rendering.credentials import encoded
from nodeplan.addons.eksa.rendering.formats import API_SERVER_PORT, Data, Format, Values, if_set
from nodeplan.addons.eksa.rendering.values import etcd_key
from nodeplan.inventory.formats.eksa.objects import NAMESPACE


def render(values: Values, capi: Format, control_plane_template: str, etcd_template: str) -> Iterator[Data]:
    yield from _nutanix_cluster(values, capi)
    yield _cluster(values, capi)
    yield kubeadm_control_plane(values, capi, control_plane_template)
    yield _machine_template(values, capi, control_plane_template, for_etcd=False)
    if "externalEtcd" in values:
        yield etcdadm_cluster(values, etcd_template)
        yield _machine_template(values, capi, etcd_template, for_etcd=True)
    if "registryAuth" in values:
        yield _registry_credentials(values, capi)
    yield from cloud_controller(values, capi)


def _nutanix_cluster(values: Values, capi: Format) -> list[Data]:
    """With the ConfigMap of its trust bundle, where the format has one."""
    prism = prism_central(values) | {"credentialRef": {"kind": "Secret", "name": values["secretName"]}}
    config_maps = []
    if (bundle := values["nutanixAdditionalTrustBundle"]) and capi is Format.V1BETA1:
        prism["additionalTrustBundle"] = {"kind": "String", "data": bundle}
    elif bundle:
        name = f"{values['clusterName']}-trust-bundle"
        prism["additionalTrustBundle"] = {"kind": "ConfigMap", "name": name, "namespace": NAMESPACE}
        config_maps.append(capi.head("ConfigMap", name) | {"data": {"ca.crt": bundle}})
    spec = {
        "failureDomains": values["failureDomains"],
        "controlPlaneEndpoint": {"host": values["controlPlaneEndpointIp"], "port": API_SERVER_PORT},
        "prismCentral": prism,
    }
    return [capi.head("NutanixCluster", values["clusterName"]) | {"spec": spec}, *config_maps]


def _cluster(values: Values, capi: Format) -> Data:
    name = values["clusterName"]
    spec = {
        "clusterNetwork": {
            "pods": {"cidrBlocks": values["podCidrs"]},
            "services": {"cidrBlocks": values["serviceCidrs"]},
            "serviceDomain": "cluster.local",
        },
        "controlPlaneRef": capi.ref("KubeadmControlPlane", name),
        "infrastructureRef": capi.ref("NutanixCluster", name),
    }
    if "externalEtcd" in values:
        namespace = if_set(namespace=capi is Format.V1BETA1 and NAMESPACE)
        spec["managedExternalEtcdRef"] = capi.ref("EtcdadmCluster", etcd_cluster_name(values)) | namespace
    return capi.head("Cluster", name, labels=cluster_label(values)) | {"spec": spec}


def _machine_template(values: Values, capi: Format, name: str, *, for_etcd: bool) -> Data:
    def value(key: str) -> object:
        return values.get(etcd_key(key) if for_etcd else key)

    def identifier(stem: str) -> Data:
        kind = str(value(f"{stem}IDType"))
        return {"type": kind, kind: value(f"{stem}Name" if kind == "name" else f"{stem}UUID")}

    machine = {
        "providerID": f"nutanix://{values['clusterName']}-m1",
        **{key: value(key) for key in ("vcpusPerSocket", "vcpuSockets", "memorySize", "systemDiskSize")},
        "image": identifier("image"),
        "cluster": identifier("nutanixPECluster"),
        "subnet": [identifier("subnet")],
        **if_set(
            project=value("projectIDType") and identifier("project"),
            additionalCategories=value("additionalCategories"),
            bootType=value("bootType"),
        ),
    }
    return capi.head("NutanixMachineTemplate", name) | {"spec": {"template": {"spec": machine}}}


def _registry_credentials(values: Values, capi: Format) -> Data:
    data = {"username": encoded(values["registryUsername"]), "password": encoded(values["registryPassword"])}
    labels = {"clusterctl.cluster.x-k8s.io/move": "true"}
    return capi.head("Secret", "registry-credentials", labels=labels) | {"data": data}
