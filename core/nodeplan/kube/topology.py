"""What a node's labels say about it: its zone, pool, instance type and role."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

from nodeplan.errors import NodeplanError
from nodeplan.kube.node import Node
from nodeplan.text import listed, suggestion, words

HOST_LABEL = "kubernetes.io/hostname"
ZONE_LABELS = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
REGION_LABELS = ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region")
INSTANCE_TYPE_LABELS = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
_WELL_KNOWN = {"zone": ZONE_LABELS, "region": REGION_LABELS, "instance-type": INSTANCE_TYPE_LABELS}

ROLE_PREFIX = "node-role.kubernetes.io/"
CONTROL_PLANE_ROLE = f"{ROLE_PREFIX}control-plane"
MASTER_ROLE = f"{ROLE_PREFIX}master"
ETCD_ROLE = f"{ROLE_PREFIX}etcd"
CONTROL_PLANE_ROLES = frozenset({CONTROL_PLANE_ROLE, MASTER_ROLE, f"{ROLE_PREFIX}controlplane"})

POOL_LABELS = (
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
    "scheduling.cast.ai/node-template",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "node.deckhouse.io/group",
    "oke.oraclecloud.com/pool.name",
)
"""A node that has several belongs to the first one's pool. Labels that are found by their names come next."""
_POOL_NAME = re.compile(
    r"((\w+ )?(node|worker|agent|machine|instance|(auto ?)?scaling) ?(pool|group)|(?P<vague>pool))"
    r"( name|(?P<id> id))?"
)


def first_value(node: Node, keys: Iterable[str]) -> str | None:
    return next((node.labels[key] for key in keys if key in node.labels), None)


def zone_of(node: Node) -> str:
    return first_value(node, ZONE_LABELS) or ""


def instance_type_of(node: Node) -> str:
    return first_value(node, INSTANCE_TYPE_LABELS) or ""


def pool_of(node: Node) -> str:
    return first_value(node, _pool_keys(tuple(node.labels))) or ""


def is_control_plane(node: Node) -> bool:
    """A node that runs only etcd counts."""
    return ETCD_ROLE in node.labels or not CONTROL_PLANE_ROLES.isdisjoint(node.labels)


@lru_cache(maxsize=4096)
def as_pool_name(key: str) -> re.Match[str] | None:
    """The match has the group `id` for a pool's id, and `vague` for the bare word `pool`."""
    return _POOL_NAME.fullmatch(words(key.rpartition("/")[2]))


def pool_labels(nodes: Iterable[Node]) -> list[str]:
    """The keys that name a pool on some of the nodes, the best first."""
    return list(_pool_keys(tuple({key for node in nodes for key in node.labels})))


@lru_cache(maxsize=1024)
def _pool_keys(keys: tuple[str, ...]) -> tuple[str, ...]:
    # Providers give a pool's name and its id. The name reads better, and outlives a pool that is made again.
    found = sorted(
        filter(as_pool_name, keys),
        key=lambda key: (not key.endswith("name"), key.lower().endswith("id"), key),
    )
    return tuple(dict.fromkeys([*(key for key in POOL_LABELS if key in keys), *found]))


class Grouping(NamedTuple):
    """The labels that a typed word means. The first of them that a node has gives its group."""

    keys: tuple[str, ...]

    @classmethod
    def named(cls, word: str, nodes: Collection[Node]) -> "Grouping":
        """`word` is `zone`, `pool`, a whole key, or the part of one after its `/`. Raises NodeplanError."""
        keys = {key for node in nodes for key in node.labels}
        if known := tuple(key for key in _WELL_KNOWN.get(word, ()) if key in keys):
            return cls(known)
        found = [word] if word in keys else sorted(key for key in keys if key.endswith(f"/{word}"))
        if len(found) > 1:
            raise NodeplanError(f"{word!r} may be {listed(found)}. Give the whole key.")
        if word == "pool":
            found += pool_labels(nodes)
        if not found:
            hint = suggestion(word, {"zone", "pool", *keys} - {word})
            raise NodeplanError(f"No node has the label {_WELL_KNOWN.get(word, (word,))[0]!r}.{hint}")
        return cls(tuple(dict.fromkeys(found)))

    def of(self, node: Node) -> str | None:
        return first_value(node, self.keys)


def whole_key(word: str, nodes: Collection[Node]) -> str:
    """The label that a typed word means, as for `Grouping`. The word itself if no node has such a label."""
    keys = {key for node in nodes for key in node.labels}
    is_known = word in keys or any(key.endswith(f"/{word}") for key in keys)
    return Grouping.named(word, nodes).keys[0] if is_known else word


def groups(nodes: Collection[Node], by: str) -> dict[str, list[str]]:
    """The nodes' names by group. `by` is `node`, or a word for `Grouping`. Unlabelled nodes are left out."""
    if by == "node":
        return {node.name: [node.name] for node in nodes}
    grouping, found = Grouping.named(by, nodes), defaultdict(list)
    for node in nodes:
        if (value := grouping.of(node)) is not None:
            found[value].append(node.name)
    return dict(found)
