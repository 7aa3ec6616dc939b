"""The node pools that a provider or an autoscaler keeps. Their nodes come and go, so none is named."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from nodeplan.importing._shapes import words
from nodeplan.importing.nodes import ImportNode
from nodeplan.kube.node import Field, Node
from nodeplan.nodes.ownership import Key

_FARGATE = ("eks.amazonaws.com/compute-type", "fargate")
_POOL_LABELS = (
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
    "scheduling.cast.ai/node-template",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kubernetes.civo.com/civo-node-pool",
    "cce.cloud.com/cce-nodepool",
    "oke.oraclecloud.com/pool.name",
)
"""A node that has several belongs to the first one's pool. Labels that are found by their names come next."""
_LAST_RESORTS = (
    (Field.ANNOTATION, "oci.oraclecloud.com/node-pool-id"),
    (Field.LABEL, "provisioner.cast.ai/managed-by"),
    (Field.LABEL, "spotinst.io/node-lifecycle"),
)
_POOL_NAME = re.compile(r"((node|worker|agent|machine|instance) ?(pool|group)|(?P<vague>pool))( name| id)?")
_SELECTABLE = re.compile(r"[\w.-]*", re.ASCII)
_LONGEST_NAME = 40


class NodeGroup(NamedTuple):
    name: str
    selector: str
    annotation_selector: str
    nodes: Sequence[str]
    """The selectors match exactly these."""


def is_for_one_pod(node: Node) -> bool:
    return node.labels.get(_FARGATE[0]) == _FARGATE[1]


def names_a_providers_pool(key: str) -> bool:
    """A bare `nodepool`, and `pool` under any domain, are as likely to be an admin's."""
    found = _POOL_NAME.fullmatch(words(key.rpartition("/")[2]))
    return bool(found and not found["vague"] and "/" in key)


def node_groups(fleet: Sequence[ImportNode], imported: Collection[Key]) -> Iterator[NodeGroup]:
    """A pool may not select on a key that the inventory sets, so `imported` keys make none."""
    earlier: list[Key] = []
    free = list(fleet)
    if (Field.LABEL, _FARGATE[0]) not in imported and (names := [n.name for n in free if is_for_one_pod(n)]):
        yield NodeGroup(_FARGATE[1], "=".join(_FARGATE), "", names)
        free = [node for node in free if not is_for_one_pod(node)]
    for field, key in (each for each in _pool_keys(fleet) if each not in imported):
        by_value: dict[str, list[ImportNode]] = {}
        for node in free:
            if key in (values := node.values(field)) and _SELECTABLE.fullmatch(values[key]):
                by_value.setdefault(values[key], []).append(node)
        for value, nodes in sorted(by_value.items()):
            if own := [node.name for node in nodes if not any(_has(node, other) for other in earlier)]:
                terms = [(field, f"{key}={value}")]
                terms += [(on, f"!{name}") for on, name in earlier if any(_has(n, (on, name)) for n in nodes)]
                labels, annotations = (
                    ",".join(term for on, term in terms if on is wanted)
                    for wanted in (Field.LABEL, Field.ANNOTATION)
                )
                name = value if len(value) <= _LONGEST_NAME else f"pool-{value[-11:]}"
                yield NodeGroup(name or "pool", labels, annotations, own)
        earlier.append((field, key))


def _pool_keys(fleet: Sequence[ImportNode]) -> list[Key]:
    labels = {key for node in fleet for key in node.labels}
    found = [key for key in labels if _POOL_NAME.fullmatch(words(key.rpartition("/")[2]))]
    # Providers give a pool's name and its id. The name reads better, and outlives a pool that is made again.
    found.sort(key=lambda key: (not key.endswith("name"), key.lower().endswith("id"), key))
    return [*((Field.LABEL, key) for key in dict.fromkeys([*_POOL_LABELS, *found])), *_LAST_RESORTS]


def _has(node: Node, key: Key) -> bool:
    return key[1] in node.values(key[0])
