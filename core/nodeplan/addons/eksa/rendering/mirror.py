"""The registry mirror: its part of the values map, and containerd's files."""

import re
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from nodeplan.addons.eksa.rendering.credentials import encoded
from nodeplan.addons.eksa.rendering.formats import Data, Format, Values, if_set
from nodeplan.errors import InputError, Problem
from nodeplan.files.disk import MEBIBYTE, read_bytes
from nodeplan.files.tree import Document
from nodeplan.inventory.formats.eksa.cluster import Mirror
from nodeplan.inventory.formats.eksa.fields import problem_at

CONFIG_APPEND = "/etc/containerd/config_append.toml"

_CERTIFICATES = "/etc/containerd/certs.d"
_CA_VARIABLE = "EKSA_REGISTRY_MIRROR_CA"
_PUBLIC_REGISTRY = "public.ecr.aws"
_PACKAGES_REGISTRY = re.compile(r"783794618700\.dkr\.ecr\.[^.]+\.amazonaws\.com")
_PACKAGES_IN_ANY_REGION = "783794618700.dkr.ecr.*.amazonaws.com"


def mirror_values(mirror: Mirror, cluster: Document, capi: Format, environment: Mapping[str, str]) -> Data:
    base = f"{mirror.endpoint}:{mirror.port}"
    root = base if capi is Format.V1BETA1 else f"{base}/v2"
    endpoints = {} if mirror.oci_namespaces else {_PUBLIC_REGISTRY: root}
    for index, entry in enumerate(mirror.oci_namespaces):
        registry = entry.registry
        if capi is Format.V1BETA1 and _PACKAGES_REGISTRY.fullmatch(registry):
            registry = _PACKAGES_IN_ANY_REGION
            if registry in endpoints:
                path = f"spec.registryMirrorConfiguration.ociNamespaces.{index}"
                message = f"an earlier entry already stands for {registry}. Keep one."
                raise InputError([problem_at(cluster, path, message)])
        endpoints[registry] = f"{base}/v2/{entry.namespace}" if entry.namespace else root
    return {
        "registryMirrorMap": dict(sorted(endpoints.items())),
        "mirrorBase": base,
        "publicMirror": endpoints.get(_PUBLIC_REGISTRY, ""),
        "insecureSkip": mirror.insecure_skip_verify,
    } | if_set(
        mirrorBaseAPIEndpoint=capi is Format.V1BETA2 and root,
        registryCACert=mirror.ca_cert_content or _ca_from_file(environment.get(_CA_VARIABLE, "")),
        registryAuth=mirror.authenticate,
    )


def _ca_from_file(name: str) -> str:
    try:
        return read_bytes(Path(name), MEBIBYTE).decode("utf-8-sig", "replace") if name else ""
    except InputError as error:
        named = (Problem(place, f"{message} {_CA_VARIABLE} names it.") for place, message in error.problems)
        raise InputError(named) from error


def ca_path(values: Values) -> str | None:
    return f"{_CERTIFICATES}/{values['mirrorBase']}/ca.crt" if "registryCACert" in values else None


def containerd_files(values: Values, capi: Format) -> dict[str, str]:
    """Content by path."""
    if capi is Format.V1BETA1:
        return {CONFIG_APPEND: _registry_toml(_inline_mirrors(values))}
    endpoints = {values["mirrorBase"]: values["mirrorBaseAPIEndpoint"], **values["registryMirrorMap"]}
    return {CONFIG_APPEND: _registry_toml({"config_path": _CERTIFICATES})} | {
        f"{_CERTIFICATES}/{name}/hosts.toml": _hosts_toml(values, name, endpoint)
        for name, endpoint in endpoints.items()
    }


def _registry_toml(table: Data) -> str:
    return tomli_w.dumps({"plugins": {"io.containerd.grpc.v1.cri": {"registry": table}}})


def _inline_mirrors(values: Values) -> Data:
    config = if_set(tls=if_set(ca_file=ca_path(values), insecure_skip_verify=values["insecureSkip"]))
    if "registryAuth" in values:
        config["auth"] = {"username": values["registryUsername"], "password": values["registryPassword"]}
    mirrors = {name: {"endpoint": [f"https://{to}"]} for name, to in values["registryMirrorMap"].items()}
    return {"mirrors": mirrors} | if_set(configs=config and {values["mirrorBase"]: config})


def _hosts_toml(values: Values, name: str, endpoint: str) -> str:
    host: Data = {"capabilities": ["pull", "resolve"], "override_path": True}
    host |= if_set(ca=ca_path(values), skip_verify=values["insecureSkip"])
    if "registryAuth" in values:
        token = encoded(values["registryUsername"], values["registryPassword"])
        host["header"] = {"authorization": f"Basic {token}"}
    return tomli_w.dumps({"server": f"https://{name}", "host": {f"https://{endpoint}": host}})
