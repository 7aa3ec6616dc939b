"""The values map: all that the objects are made from, flat. A key that does not apply is absent."""

import json
from collections.abc import Mapping

from nodeplan.addons.eksa.rendering.api_server import audit_policy, encryption_config, extra_arguments
from nodeplan.addons.eksa.rendering.credentials import secret_values
from nodeplan.addons.eksa.rendering.formats import Data, Format, if_set
from nodeplan.addons.eksa.rendering.mirror import mirror_values
from nodeplan.files.yaml_writer import dump_yaml
from nodeplan.inventory.formats.eksa.addresses import excluded_addresses
from nodeplan.inventory.formats.eksa.cluster import ClusterSpec
from nodeplan.inventory.formats.eksa.cluster_file import ClusterFile
from nodeplan.inventory.formats.eksa.objects import NAMESPACE
from nodeplan.inventory.formats.eksa.referenced import Identifier, Machine
from nodeplan.inventory.formats.eksa.versions import Versions
from nodeplan.kube.version import version_sort_key

_CIPHER_SUITE = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
_FIRST_WITH_ETCD_URL = (0, 19)


def values_map(
    file: ClusterFile, versions: Versions, capi: Format, environment: Mapping[str, str], *, reveal: bool
) -> Data:
    spec = file.spec
    return {
        "clusterName": file.name,
        "eksaSystemNamespace": NAMESPACE,
        "secretName": f"capx-{file.name}",
        "format": "cloud-config",
        **_control_plane(file),
        **_versions(versions),
        **_datacenter(file),
        **_machine(file.machine.spec, capi),
        **_external_etcd(file, capi),
        **_kubelet(spec),
        **_proxy(file),
        **(mirror_values(spec.mirror, file.document, capi, environment) if spec.mirror else {}),
        **secret_values(spec, environment, reveal=reveal),
        **if_set(encryptionProviderConfig=spec.etcd_encryption and encryption_config(spec.etcd_encryption)),
        "auditPolicy": audit_policy(spec, capi),
    }


def etcd_key(key: str) -> str:
    """The name that a key of the control plane's machine has for the etcd machine."""
    return "etcdVCPUsPerSocket" if key == "vcpusPerSocket" else f"etcd{key[0].upper()}{key[1:]}"


def _control_plane(file: ClusterFile) -> Data:
    group, network = file.spec.control_plane, file.spec.cluster_network
    values = {
        "controlPlaneEndpointIp": group.endpoint.host,
        "controlPlaneReplicas": group.count,
        "controlPlaneTaints": [if_set(**taint.model_dump(by_alias=True)) for taint in group.taints],
        **_ssh_user("controlPlane", file.machine.spec),
        "podCidrs": list(network.pods.cidr_blocks),
        "serviceCidrs": list(network.services.cidr_blocks),
        "apiServerCertSANs": list(group.cert_sans),
        "apiServerExtraArgs": extra_arguments(file),
        "kubeVipSvcEnable": False,
        "kubeVipLBEnable": False,
        "etcdCipherSuites": _CIPHER_SUITE,
        **if_set(awsIamAuth=file.uses_iam),
    }
    if strategy := group.upgrade_rollout_strategy:
        values |= {"upgradeRolloutStrategy": True, "maxSurge": strategy.rolling_update.max_surge}
    return values


def _versions(versions: Versions) -> Data:
    values = versions.components.model_dump(by_alias=True)
    url = values.pop("externalEtcdReleaseUrl")
    takes_url = version_sort_key(versions.eksa_version)[:2] >= _FIRST_WITH_ETCD_URL
    return values | if_set(externalEtcdReleaseUrl=takes_url and url)


def _datacenter(file: ClusterFile) -> Data:
    datacenter = file.datacenter.spec
    domains = [
        {
            "name": domain.name,
            "cluster": _selected(domain.cluster),
            "subnets": list(map(_selected, domain.subnets)),
            "controlPlane": True,
        }
        for domain in datacenter.failure_domains
    ]
    host = file.spec.control_plane.endpoint.host
    return {
        "nutanixEndpoint": datacenter.endpoint,
        "nutanixPort": datacenter.port,
        "nutanixInsecure": datacenter.insecure,
        "nutanixAdditionalTrustBundle": datacenter.additional_trust_bundle,
        "failureDomains": domains,
        "ccmIgnoredNodeIPs": [host, *excluded_addresses(datacenter.excluded)],
    }


def _selected(identifier: Identifier) -> Data:
    return identifier.model_dump(include={"type", identifier.type})


def _machine(machine: Machine, capi: Format) -> Data:
    values: Data = {
        "vcpusPerSocket": machine.vcpus_per_socket,
        "vcpuSockets": machine.vcpu_sockets,
        "memorySize": machine.memory_size,
        "systemDiskSize": machine.system_disk_size,
    }
    identifiers = if_set(
        image=machine.image, nutanixPECluster=machine.cluster, subnet=machine.subnet, project=machine.project
    )
    for stem, given in identifiers.items():
        values |= {f"{stem}IDType": given.type, f"{stem}Name": given.name, f"{stem}UUID": given.uuid}
    return values | if_set(
        additionalCategories=[category.model_dump() for category in machine.additional_categories],
        bootType=capi is Format.V1BETA2 and machine.boot_type,
    )


def _ssh_user(stem: str, machine: Machine) -> Data:
    user = machine.users[0]
    return {f"{stem}SshUsername": user.name or "eksa", f"{stem}SshAuthorizedKey": user.ssh_authorized_keys[0]}


def _external_etcd(file: ClusterFile, capi: Format) -> Data:
    if not file.spec.external_etcd or not file.etcd_machine:
        return {}
    return {
        "externalEtcd": True,
        "externalEtcdReplicas": file.spec.external_etcd.count,
        **if_set(placeholderExternalEtcdEndpoint=capi is Format.V1BETA2 and "https://placeholder:2379"),
        **_ssh_user("etcd", file.etcd_machine.spec),
        **{etcd_key(key): value for key, value in _machine(file.etcd_machine.spec, capi).items()},
    }


def _kubelet(spec: ClusterSpec) -> Data:
    group, resolv_conf = spec.control_plane, spec.cluster_network.dns.resolv_conf.path
    labels = ",".join(sorted(f"{key}={value}" for key, value in group.labels.items()))
    values = if_set(nodeLabelArgs=labels and {"node-labels": labels})
    if group.kubelet_configuration is None:
        flags = {"resolv-conf": resolv_conf, "tls-cipher-suites": _CIPHER_SUITE}
        return values | {"kubeletExtraArgs": if_set(**flags)}
    settings = if_set(tlsCipherSuites=[_CIPHER_SUITE], resolvConf=resolv_conf) | group.kubelet_configuration
    return values | {"kubeletConfiguration": dump_yaml(json.loads(json.dumps(settings, sort_keys=True)))}


def _proxy(file: ClusterFile) -> Data:
    """The two URLs may hold credentials, so they come with the secrets."""
    spec = file.spec
    if not spec.proxy:
        return {}
    direct = [
        *spec.cluster_network.pods.cidr_blocks,
        *spec.cluster_network.services.cidr_blocks,
        *spec.proxy.no_proxy,
        *("localhost", "127.0.0.1", ".svc"),
        file.datacenter.spec.endpoint,
        spec.control_plane.endpoint.host,
    ]
    return {"proxyConfig": True, "noProxy": direct}
