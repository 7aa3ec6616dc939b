"""The shape of `cluster.yaml`, and of a file that it includes."""

import re
from typing import Annotated

from pydantic import AfterValidator, SkipValidation

from nodeplan.inventory.entries.nodes import (
    Entry,
    Name,
    NodeEntry,
    PoolEntry,
    Prefix,
    ProfileEntry,
    SshEntry,
    ValuesEntry,
)
from nodeplan.inventory.formats.addons import AddonEntries
from nodeplan.inventory.model import DEFAULT_PREFIX, Prune
from nodeplan.kube import syntax


def _check_cluster_id(uid: str) -> str:
    if not re.fullmatch(r"[-\w.:]*", uid, re.ASCII) or uid == "null":
        raise ValueError(
            f"{uid[:60]!r} is not a UID. This prints it: "
            "kubectl get namespace kube-system -o jsonpath={.metadata.uid}"
        )
    return uid.lower() if re.fullmatch("[-0-9A-F]{36}", uid) else uid


def _check_any_key(key: str) -> str:
    return syntax.parse_taint(key).identity if ":" in key else syntax.check_annotation_key(key)


class IncludedFile(Entry):
    # Each item is checked by itself, so that one bad item hides no fault in the others.
    profiles: dict[str, SkipValidation[ProfileEntry | None]] = {}
    nodes: list[SkipValidation[NodeEntry]] = []
    pools: list[SkipValidation[PoolEntry]] = []
    defaults: SkipValidation[ValuesEntry | None] = None
    """For every node that is listed or in a pool, below all profiles."""


class ClusterFile(IncludedFile, AddonEntries):
    """A nodeplan inventory."""

    as_typed = frozenset({"cluster", "cluster_id", "label_prefix"})

    cluster: Name
    """The cluster's name: shown in the header, and typed to confirm a disruptive apply."""
    context: str = ""
    """The kubeconfig context. The inventory is then applied to no other."""
    cluster_id: Annotated[str, AfterValidator(_check_cluster_id)] = ""
    """The UID of the kube-system namespace. The inventory is then applied to no other cluster."""
    label_prefix: Prefix = DEFAULT_PREFIX
    """Put before label keys that have no '/'. "" turns off prefixing and pruning by prefix."""
    prune: Prune = Prune.PREFIX
    """prefix: remove every undeclared label under the prefix. owned: only what nodeplan set."""
    strict_ignore: list[Annotated[Name, AfterValidator(_check_any_key)]] = []
    """Keys that `plan --strict` does not count as drift. They get no prefix. A taint is key or key:Effect."""
    ssh: SshEntry | None = None
    include: list[Name] = []
    """Files or patterns that hold more profiles, nodes and pools, or the defaults."""
    manifests: list[Name] = []
    """Files, folders or kustomizations, applied after the nodes."""
