"""Reading the `cluster` and `user` entries of a kubeconfig."""

import base64
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

from nodeplan.cluster.backend.live.connection import PLUGIN_EXTENSION, Cluster, Impersonation, Plugin, User
from nodeplan.errors import InputError, Problem
from nodeplan.files.disk import read_bytes
from nodeplan.files.scalars import plain_meaning, typed
from nodeplan.files.tree import Document, is_null
from nodeplan.text import suggestion

# Reading one mapping of a kubeconfig. Faults name the field and never quote its value: it may be secret.


class Fields:
    """Each reader adds its fault to `problems` and gives an empty value, so that all are found at once."""

    def __init__(self, document: Document, problems: list[Problem]) -> None:
        self._document = document
        self._problems = problems
        self._asked: set[str] = set()
        if not isinstance(document.content, dict) and not is_null(document.content):
            problems.append(Problem(document.location, "expected a mapping (key: value)."))

    def names(self) -> list[str]:
        """The fields that have a value."""
        content = self._document.content
        if not isinstance(content, dict):
            return []
        return [name for name, value in content.items() if not is_null(value) and value]

    def at(self, name: str) -> Document:
        self._asked.add(name)
        return self._document.at(name)

    def report(self, name: str, message: str) -> None:
        self._problems.append(Problem(self.at(name).location, f"{name}: {message}"))

    def text(self, name: str, *, required: bool = False) -> str:
        value = self.at(name).content
        if is_null(value) or value == "":
            if required:
                self.report(name, "this field is required.")
        elif isinstance(value, str):
            return str(value)
        else:
            self.report(name, "expected text.")
        return ""

    def flag(self, name: str) -> bool:
        value = plain_meaning(self.text(name))
        if not isinstance(value, bool | None):
            self.report(name, "expected true or false.")
        return value is True

    def texts(self, name: str) -> tuple[str, ...]:
        values = [item.content for item in self._items(name)]
        if all(isinstance(value, str) for value in values):
            return tuple(map(str, values))
        self.report(name, "expected a list of text.")
        return ()

    def mapping(self, name: str) -> "Fields":
        return Fields(self.at(name), self._problems)

    def mappings(self, name: str) -> list["Fields"]:
        return [Fields(item, self._problems) for item in self._items(name)]

    def path(self, name: str) -> Path | None:
        """Relative to the file that holds it."""
        value = self.text(name)
        if "\0" in value:
            self.report(name, "a path cannot hold a NUL character.")
            return None
        return self._document.file.parent / value if value else None

    def pem(self, name: str) -> bytes:
        """The certificate or key in the file that `name` gives, or in `name-data`."""
        path, data = self.path(name), self.text(f"{name}-data")
        if path and data:
            self.report(name, f"{name}-data is set too. Keep one.")
        try:
            content = read_bytes(path) if path else base64.b64decode("".join(data.split()), validate=True)
        except InputError as error:
            self.report(name, f"{path} {error.problems[0].message}")
        except ValueError:
            self.report(f"{name}-data", "expected base64 of the PEM text.")
        else:
            if b"-----BEGIN " in content or not (path or data):
                return content
            self.report(name if path else f"{name}-data", "holds no PEM block ('-----BEGIN …').")
        return b""

    def refuse_the_rest(self, *harmless: str) -> None:
        """A field that was never asked for would be ignored, and it may be meant to restrict us."""
        for name in self.names():
            if name not in self._asked and name not in harmless:
                hint = suggestion(name, self._asked) or " Remove it."
                self.report(name, f"nodeplan does not support this field.{hint}")

    def _items(self, name: str) -> Iterable[Document]:
        value = self.at(name)
        if not isinstance(value.content, list) and not is_null(value.content):
            self.report(name, "expected a list (- item).")
        return value.items()


_PLUGIN_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_INTERACTIVE_MODES = ("Never", "IfAvailable", "Always")


def read_cluster(fields: Fields) -> Cluster:
    cluster = Cluster(
        server=_server(fields),
        authority=fields.pem("certificate-authority"),
        insecure=fields.flag("insecure-skip-tls-verify"),
        tls_server_name=fields.text("tls-server-name"),
        proxy_url=fields.text("proxy-url"),
        disable_compression=fields.flag("disable-compression"),
        plugin_config=_plugin_config(fields),
    )
    if cluster.insecure and cluster.authority:
        fields.report("insecure-skip-tls-verify", "a certificate authority is set too. Keep one.")
    if cluster.tls_server_name and not _is_host(cluster.tls_server_name):
        fields.report("tls-server-name", "expected a host name.")
    if cluster.proxy_url and (fault := proxy_fault(cluster.proxy_url)):
        fields.report("proxy-url", fault)
    fields.refuse_the_rest()
    return cluster


def read_user(fields: Fields, cluster: Cluster) -> User:
    user = User(
        token=fields.text("token").strip(),
        token_file=fields.path("tokenFile"),
        certificate=fields.pem("client-certificate"),
        key=fields.pem("client-key"),
        username=fields.text("username"),
        password=fields.text("password"),
        plugin=None if is_null(fields.at("exec").content) else _plugin(fields.mapping("exec")),
        acting_as=_impersonation(fields),
    )
    given = {name.removesuffix("-data") for name in fields.names()}
    if "client-certificate" in given and "client-key" not in given:
        fields.report("client-certificate", "client-key must be set too.")
    # As in kubectl, a key alone is ignored. With no other credential, the certificate was forgotten.
    if "client-key" in given and not given & {"client-certificate", "token", "tokenFile", "username", "exec"}:
        fields.report("client-key", "client-certificate must be set too.")
    if given & {"username", "password"} and given & {"token", "tokenFile"}:
        fields.report("username", "a token is set too. Keep one.")
    if "auth-provider" in given:
        fields.report(
            "auth-provider",
            "not supported, since it rewrites the kubeconfig. Use the provider's `exec` plugin, such as "
            "kubelogin or gke-gcloud-auth-plugin.",
        )
    if cluster.server.startswith("http://") and not cluster.on_loopback:
        for name in given & {"token", "tokenFile", "password", "exec", "client-certificate"}:
            fields.report(name, "credentials are not sent over plain HTTP. Use an https:// server.")
    fields.refuse_the_rest("extensions")
    return user


def proxy_fault(proxy_url: str) -> str:
    url = _parsed(proxy_url)
    if url is None:
        return "expected a URL such as http://proxy.example.com:3128."
    if url.scheme not in ("http", "https"):
        return f"{url.scheme} proxies are not supported. Use an http:// or https:// proxy."
    return ""


def _server(fields: Fields) -> str:
    server = fields.text("server", required=True).strip()
    url = _parsed(server if "://" in server else f"https://{server}")
    if url and url.scheme in ("http", "https") and not (url.query or url.fragment or "@" in url.netloc):
        return url.geturl().rstrip("/")
    if server:
        fields.report("server", "expected a URL such as https://host:6443, with no password or query.")
    return ""


def _parsed(text: str) -> SplitResult | None:
    try:
        url = urlsplit(text)
        return url if _is_host(url.hostname or "") and url.port != 0 and text.isprintable() else None
    except ValueError:
        return None


def _is_host(name: str) -> bool:
    try:
        return bool(name.encode("idna")) and name.isprintable() and " " not in name
    except UnicodeError:
        return False


def _plugin_config(fields: Fields) -> Any:
    for extension in fields.mappings("extensions"):
        if extension.text("name") == PLUGIN_EXTENSION:
            return typed(extension.at("extension").content)
    return None


def _plugin(fields: Fields) -> Plugin:
    command = fields.text("command", required=True)
    plugin = Plugin(
        api_version=fields.text("apiVersion"),
        # A bare name is looked up on PATH.
        command=str(fields.path("command")) if os.sep in command else command,
        arguments=fields.texts("args"),
        environment=tuple(
            (variable.text("name", required=True), variable.text("value"))
            for variable in fields.mappings("env")
        ),
        interactive_mode=fields.text("interactiveMode") or "IfAvailable",
        provide_cluster_info=fields.flag("provideClusterInfo"),
        install_hint=fields.text("installHint"),
    )
    if plugin.api_version not in _PLUGIN_VERSIONS:
        fields.report("apiVersion", f"expected {' or '.join(_PLUGIN_VERSIONS)}.")
    if plugin.interactive_mode not in _INTERACTIVE_MODES:
        fields.report("interactiveMode", f"expected one of {', '.join(_INTERACTIVE_MODES)}.")
    fields.refuse_the_rest()
    return plugin


def _impersonation(fields: Fields) -> Impersonation:
    extra = fields.mapping("as-user-extra")
    acting_as = Impersonation(
        user=fields.text("as"),
        uid=fields.text("as-uid"),
        groups=fields.texts("as-groups"),
        extra={str(key): extra.texts(key) for key in extra.names()},
    )
    if (acting_as.uid or acting_as.groups or acting_as.extra) and not acting_as.user:
        fields.report("as", "this field is required with as-uid, as-groups or as-user-extra.")
    return acting_as
