"""One cluster and one identity, cut loose from the kubeconfig that named them."""

import base64
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True, slots=True, kw_only=True)
class Cluster:
    server: str
    authority: bytes = field(default=b"", repr=False)
    """PEM. Without it, the system's authorities are trusted."""
    insecure: bool = False
    tls_server_name: str = ""
    proxy_url: str = field(default="", repr=False)
    disable_compression: bool = False
    plugin_config: Any = field(default=None, repr=False)
    """The extension that is meant for the credential plugin."""

    @property
    def on_loopback(self) -> bool:
        host = urlsplit(self.server).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def fields(self) -> dict[str, Any]:
        """As a kubeconfig spells them, which is also how a plugin is told."""
        return _without_empty(
            {
                "server": self.server,
                "certificate-authority-data": _encoded(self.authority),
                "insecure-skip-tls-verify": self.insecure,
                "tls-server-name": self.tls_server_name,
                "proxy-url": self.proxy_url,
                "disable-compression": self.disable_compression,
            }
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Plugin:
    """A program that prints credentials: a kubeconfig's `exec`."""

    api_version: str
    command: str
    arguments: tuple[str, ...] = field(default=(), repr=False)
    environment: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    interactive_mode: str = "IfAvailable"
    provide_cluster_info: bool = False
    install_hint: str = ""

    def fields(self) -> dict[str, Any]:
        return _without_empty(
            {
                "apiVersion": self.api_version,
                "command": self.command,
                "args": list(self.arguments),
                "env": [{"name": name, "value": value} for name, value in self.environment],
                "interactiveMode": self.interactive_mode,
                "provideClusterInfo": self.provide_cluster_info,
                "installHint": self.install_hint,
            }
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Impersonation:
    user: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class User:
    token: str = field(default="", repr=False)
    token_file: Path | None = None
    """Kept as a path, since such tokens rotate."""
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    username: str = ""
    password: str = field(default="", repr=False)
    plugin: Plugin | None = None
    acting_as: Impersonation = field(default_factory=Impersonation)

    def fields(self) -> dict[str, Any]:
        return _without_empty(
            {
                "token": self.token,
                "tokenFile": self.token_file and str(self.token_file),
                "client-certificate-data": _encoded(self.certificate),
                "client-key-data": _encoded(self.key),
                "username": self.username,
                "password": self.password,
                "exec": self.plugin and self.plugin.fields(),
                "as": self.acting_as.user,
                "as-uid": self.acting_as.uid,
                "as-groups": list(self.acting_as.groups),
                "as-user-extra": {key: list(values) for key, values in self.acting_as.extra.items()},
            }
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Connection:
    context: str
    cluster: Cluster
    user: User = field(default_factory=User)
    namespace: str = "default"

    def kubeconfig_document(self) -> dict[str, Any]:
        """A kubeconfig with this context alone, for helm or kubectl. It holds secrets: keep it private."""
        name, cluster = self.context, self.cluster.fields()
        if self.cluster.plugin_config is not None:
            cluster["extensions"] = [{"name": PLUGIN_EXTENSION, "extension": self.cluster.plugin_config}]
        context = {"cluster": name, "user": name, "namespace": self.namespace}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": self.user.fields()}],
            "contexts": [{"name": name, "context": context}],
        }


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
