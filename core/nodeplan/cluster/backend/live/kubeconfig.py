"""Finding and merging kubeconfigs by kubectl's rules, which the official client's loader does not follow."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from nodeplan.cluster.backend.errors import ConfigError, NoKubeconfig
from nodeplan.cluster.backend.live._entries import Fields, read_cluster, read_user
from nodeplan.cluster.backend.live.connection import Connection, User
from nodeplan.errors import InputError, Problem
from nodeplan.files.disk import read_bytes
from nodeplan.files.tree import Document
from nodeplan.files.yaml_reader import parse_yaml, read_yaml
from nodeplan.text import listed, printable, suggestion

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Kubeconfig:
    """The merged files. An entry is checked only when it is used, so a broken one spoils no other context."""

    def __init__(self, documents: Sequence[Document]) -> None:
        problems: list[Problem] = []
        files = [Fields(document, problems) for document in documents]
        self._clusters = _merged(files, "cluster")
        self._users = _merged(files, "user")
        self._contexts = _merged(files, "context")
        self.contexts = tuple(sorted(self._contexts))
        self.current_context = next(filter(None, (file.text("current-context") for file in files)), "")
        """Empty if no file sets one."""
        if problems:
            raise InputError(problems)

    @classmethod
    def load(cls, path: Path | str | None = None) -> Self:
        """That file; without one, those in KUBECONFIG or else ~/.kube/config, then the pod's own account."""
        paths = [Path(path)] if path else _default_paths()
        # Like kubectl, skip an absent file unless it was asked for by name.
        config = cls(_read([file.absolute() for file in paths if path or not _is_absent(file)]))
        if config.contexts:
            return config
        if path:
            raise ConfigError(f"{path} defines no context. Is it a kubeconfig?")
        if not config.current_context and (in_cluster := _in_cluster()):
            return cls(in_cluster)
        raise NoKubeconfig(
            f"No context was found in {listed([str(file) for file in paths])}. "
            "Pass --kubeconfig or set KUBECONFIG; `nodeplan demo` needs no cluster."
        )

    def connection(self, context: str | None = None) -> Connection:
        """That context, or the current one, with the certificates that it names read now."""
        name = context or self.current_context
        if name not in self._contexts:
            cause = f"The kubeconfig has no context {name!r}." if name else "No current-context is set."
            hint = suggestion(name, self.contexts) or f" Pass --context with one of: {listed(self.contexts)}."
            raise ConfigError(printable(cause + hint))
        problems: list[Problem] = []
        fields = Fields(self._contexts[name], problems)
        namespace = fields.text("namespace") or "default"
        cluster_entry = _named(fields, "cluster", self._clusters, required=True)
        user_entry = _named(fields, "user", self._users, required=False)
        fields.refuse_the_rest("extensions")
        if cluster_entry is None:
            raise InputError(problems)
        cluster = read_cluster(Fields(cluster_entry, problems))
        user = read_user(Fields(user_entry, problems), cluster) if user_entry else User()
        if problems:
            raise InputError(problems)
        return Connection(context=name, cluster=cluster, user=user, namespace=namespace)


def _default_paths() -> list[Path]:
    if from_environment := os.environ.get("KUBECONFIG"):
        return [Path(name) for name in from_environment.split(os.pathsep) if name]
    return [Path.home() / ".kube" / "config"]


def _is_absent(path: Path) -> bool:
    """A file that is out of reach is not absent: passing over it could select another cluster."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _read(paths: Sequence[Path]) -> list[Document]:
    documents: list[Document] = []
    problems: list[Problem] = []
    for path in dict.fromkeys(paths):
        try:
            found = read_yaml(path)
        except InputError as error:
            problems += error.problems
            continue
        documents += found[:1]
        message = "a kubeconfig is one YAML document. Put this one in a file of its own, and in KUBECONFIG."
        problems += [Problem(extra.location, message) for extra in found[1:]]
    if problems:
        raise InputError(problems)
    return documents


def _merged(files: Sequence[Fields], kind: str) -> dict[str, Document]:
    """The first file to define a name gives the whole entry."""
    merged: dict[str, Document] = {}
    for file in files:
        own: dict[str, Document] = {}
        for entry in file.mappings(f"{kind}s"):
            name = entry.text("name")
            if name in own:
                entry.report("name", f"the {kind} {name!r} is defined twice in this file. Keep one.")
            own[name] = entry.at(kind)
        merged = own | merged
    # kubectl tolerates an entry without a name, but it must never stand in for a name that was left out.
    merged.pop("", None)
    return merged


def _named(context: Fields, kind: str, entries: dict[str, Document], *, required: bool) -> Document | None:
    name = context.text(kind, required=required)
    if name and name not in entries:
        context.report(kind, f"no {kind} named {name!r} is defined.{suggestion(name, entries)}")
    return entries.get(name)


def _in_cluster() -> list[Document]:
    """The kubeconfig that a pod's service account amounts to; none outside a pod."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port or _is_absent(_SERVICE_ACCOUNT / "token"):
        return []
    name, namespace_file = "in-cluster", _SERVICE_ACCOUNT / "namespace"
    namespace = b"" if _is_absent(namespace_file) else read_bytes(namespace_file)
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    context = {"cluster": name, "user": name, "namespace": namespace.decode(errors="replace").strip()}
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority": "ca.crt"}}],
        "users": [{"name": name, "user": {"tokenFile": "token"}}],
        "contexts": [{"name": name, "context": context}],
    }
    return parse_yaml(json.dumps(config).encode(), _SERVICE_ACCOUNT / name)
