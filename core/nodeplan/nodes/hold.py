"""Holding a node against autoscalers, which delete an empty node whether or not it is cordoned."""

from collections.abc import Collection, Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from nodeplan.cluster.backend.errors import NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NODES
from nodeplan.tasks import concurrently

HOLD_KEY = "nodeplan-held"
_VERSION = 1
_CLUSTER_AUTOSCALER = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
_KARPENTER = "karpenter.sh/do-not-disrupt"
_REMOVAL_TAINTS = ("karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler")
_RELEASES_AT_ONCE = 16


class _Hold(Struct, frozen=True):
    """Kept on the node itself, so that a release needs no other record."""

    version: int
    before: dict[str, str | None]
    """The earlier value of each annotation that was set."""


def is_being_removed(node: Node) -> bool:
    is_deleted = node.metadata.deletion_timestamp is not None
    return is_deleted or any(taint.key in _REMOVAL_TAINTS for taint in node.taints)


def hold_keys(node: Node) -> tuple[str, ...]:
    """Karpenter labels its nodes. Cluster Autoscaler leaves no sign on them, so every node gets its key."""
    is_karpenters = any(key.startswith("karpenter.sh/") for key in node.labels)
    return (_CLUSTER_AUTOSCALER, _KARPENTER) if is_karpenters else (_CLUSTER_AUTOSCALER,)


def holding(node: Node, keys: Collection[str]) -> dict[str, str | None]:
    """The annotations to write. None of them, if the node is held already."""
    before = {key: node.annotations.get(key) for key in keys if node.annotations.get(key) != "true"}
    if not before:
        return {}
    hold = _Hold(_VERSION, before | _values_before(node))
    return {**dict.fromkeys(before, "true"), HOLD_KEY: msgspec.json.encode(hold).decode()}


async def release_holds(backend: Backend, nodes: Iterable[Node]) -> None:
    """Puts back what each hold replaced. A value that someone has changed since stays."""

    async def release(node: Node) -> None:
        before = {
            key: old for key, old in _values_before(node).items() if node.annotations.get(key) == "true"
        }
        patch = {"metadata": {"uid": node.uid, "annotations": {**before, HOLD_KEY: None}}}
        with suppress(NotFound):
            await backend.patch(NODES, node.name, patch)

    await concurrently(release, filter(_values_before, nodes), _RELEASES_AT_ONCE)


def _values_before(node: Node) -> dict[str, str | None]:
    with suppress(KeyError, msgspec.DecodeError, RecursionError):
        hold = msgspec.json.decode(node.annotations[HOLD_KEY], type=_Hold)
        if hold.version == _VERSION:
            # A kubelet can write its node's annotations, so no other key is taken from here.
            return {key: old for key, old in hold.before.items() if key in (_CLUSTER_AUTOSCALER, _KARPENTER)}
    return {}
