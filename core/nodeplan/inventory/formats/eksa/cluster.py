"""The whole `Cluster` object, as rendering needs it."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from nodeplan.files.scalars import typed
from nodeplan.inventory.formats.eksa.addresses import check_cidr, check_san, is_address
from nodeplan.inventory.formats.eksa.fields import Fields, Port, Section, Text, TextOrNull, rule
from nodeplan.inventory.formats.eksa.node_groups import (
    ControlPlaneGroup,
    Metadata,
    NodeGroups,
    NodeGroupsSpec,
    Reference,
)
from nodeplan.kube.duration import canonical_duration


def _cluster_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][-A-Za-z0-9]{1,34}", name):
        raise ValueError(
            f"{name[:60]!r} must be 2 to 35 letters, digits and hyphens, starting with a letter."
        )
    return name


def _surge(surge: int) -> int:
    if surge not in (0, 1):
        raise ValueError(f"must be 0 or 1 for a control plane, not {surge}.")
    return surge


def _refuse_admission_exclusion(wanted: bool) -> bool:
    if wanted:
        raise ValueError("needs a rules file that nodeplan cannot render. Remove it, or use eksctl anywhere.")
    return wanted


def _odd(count: int) -> int:
    if count < 1 or count % 2 == 0:
        raise ValueError(f"must be odd and at least 1 for etcd to keep a quorum, not {count}.")
    return count


def _exactly_one(blocks: Sequence[str]) -> Sequence[str]:
    if len(blocks) != 1:
        raise ValueError(f"needs exactly one CIDR, not {len(blocks)}.")
    return blocks


def _mirror_host(endpoint: str) -> str:
    host = endpoint.removeprefix("[").removesuffix("]")
    if is_address(host):
        return f"[{host}]" if ":" in host else host
    if not re.fullmatch(r"[-\w.]+", endpoint):
        raise ValueError("must be a host name or an address, without scheme, path or port. Set `port` apart.")
    return endpoint


def _unix_socket(address: str) -> str:
    if not address.startswith("unix:"):
        raise ValueError(f"{address[:60]!r} must be a unix: address, such as unix:///run/kms.sock.")
    return address


class Endpoint(Fields):
    host: Text


class RollingUpdate(Fields):
    max_surge: Annotated[int, rule(_surge)] = 0


class RolloutStrategy(Fields):
    rolling_update: RollingUpdate


class ControlPlaneSpec(ControlPlaneGroup):
    endpoint: Section[Endpoint]
    machine_group_ref: Reference
    cert_sans: tuple[Annotated[str, rule(check_san)], ...] = ()
    api_server_extra_args: dict[Text, TextOrNull] = {}
    kubelet_configuration: Annotated[dict[str, Any], rule(typed)] | None = None
    upgrade_rollout_strategy: RolloutStrategy | None = None
    audit_policy_content: Annotated[str, rule(str.strip)] = ""
    skip_admission_for_system_resources: Annotated[bool, rule(_refuse_admission_exclusion)] = False


class ExternalEtcd(Fields):
    count: Annotated[int, rule(_odd)]
    machine_group_ref: Reference


class Cidrs(Fields):
    cidr_blocks: Annotated[tuple[Annotated[str, rule(check_cidr)], ...], rule(_exactly_one)]


class ResolvConf(Fields):
    path: str = ""


class Dns(Fields):
    resolv_conf: Section[ResolvConf]


class Network(Fields):
    pods: Section[Cidrs]
    services: Section[Cidrs]
    dns: Section[Dns]


class Proxy(Fields):
    http_proxy: Text
    https_proxy: Text
    no_proxy: tuple[str, ...] = ()


class OciNamespace(Fields):
    registry: Text
    namespace: str = ""


class Mirror(Fields):
    endpoint: Annotated[Text, rule(_mirror_host)]
    """An IPv6 address is in brackets."""
    port: Annotated[Port, BeforeValidator(lambda port: port or 443)] = 443
    oci_namespaces: tuple[OciNamespace, ...] = ()
    ca_cert_content: str = ""
    authenticate: bool = False
    insecure_skip_verify: bool = False


class Kms(Fields):
    name: Text
    socket_listen_address: Annotated[str, rule(_unix_socket)]
    cachesize: int = 1000
    timeout: Annotated[str, rule(canonical_duration)] = "3s"


class EncryptionProvider(Fields):
    kms: Section[Kms]


class Encryption(Fields):
    resources: tuple[Text, ...] = ()
    providers: tuple[EncryptionProvider, ...] = ()


class PodIam(Fields):
    service_account_issuer: Text


class ClusterSpec(NodeGroupsSpec):
    control_plane: Annotated[ControlPlaneSpec, Field(alias="controlPlaneConfiguration")]
    external_etcd: Annotated[ExternalEtcd | None, Field(alias="externalEtcdConfiguration")] = None
    proxy: Annotated[Proxy | None, Field(alias="proxyConfiguration")] = None
    mirror: Annotated[Mirror | None, Field(alias="registryMirrorConfiguration")] = None
    cluster_network: Section[Network]
    datacenter_ref: Reference
    identity_provider_refs: tuple[Reference, ...] = ()
    etcd_encryption: tuple[Encryption, ...] = ()
    pod_iam_config: PodIam | None = None
    eksa_version: str = ""


class ClusterMetadata(Metadata):
    name: Annotated[str, rule(_cluster_name)]


class Cluster(NodeGroups):
    metadata: Section[ClusterMetadata]
    spec: ClusterSpec
