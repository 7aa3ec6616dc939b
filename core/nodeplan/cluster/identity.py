"""Telling one cluster from another, whatever its context and its address are called."""

import heapq
from collections.abc import Mapping

from msgspec import Struct

from nodeplan.cluster.backend.errors import ConfigError, Forbidden, NotFound
from nodeplan.cluster.backend.protocol import Backend, Target
from nodeplan.cluster.backend.replies import Named, decode
from nodeplan.kube.node import Node
from nodeplan.kube.resources import NAMESPACES

CLUSTER_ID_RULE = '{apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}'
"""The RBAC rule that `read_cluster_id` needs."""
_MOST_WITNESSES = 20


class WrongCluster(ConfigError):
    title = "Another cluster"


class ClusterIdentity(Struct, frozen=True, omit_defaults=True):
    context: str = ""
    server: str = ""
    live: bool = False
    cluster_id: str = ""
    node_uids: tuple[str, ...] = ()
    """Of its oldest nodes, for when the `cluster_id` cannot be read."""
    pinned_context: str = ""
    """With the next, what the inventory demands."""
    pinned_id: str = ""

    @classmethod
    def of(cls, target: Target, nodes: Mapping[str, Node], cluster_id: str = "") -> "ClusterIdentity":
        oldest = heapq.nsmallest(_MOST_WITNESSES, nodes.values(), key=_age)
        return cls(target.context, target.server, target.live, cluster_id, tuple(node.uid for node in oldest))

    @property
    def is_known(self) -> bool:
        """Whether a cluster is named. A plan that was made from nodes alone names none."""
        return bool(self.server)

    def why_another(self, target: Target, cluster_id: str, nodes: Mapping[str, Node] | None = None) -> str:
        """The evidence that `target` is another cluster. Empty if it is this one.

        The strongest sign that both sides have decides: the cluster_id, then the nodes' UIDs, then the names.
        """
        if self.live != target.live:
            return "one is a mock"
        if self.live and self.cluster_id and cluster_id:
            return "" if self.cluster_id == cluster_id else f"its cluster_id is {cluster_id}"
        if nodes is None:
            # A tunnel's port changes from day to day, and nothing is written on this answer.
            return "" if self.context == target.context else "it has another context"
        if self.node_uids:
            return (
                "" if self._knows_one_of(nodes) else "none of the nodes that the plan saw is here, by its UID"
            )
        return "" if self.server == target.server else "it has another address"

    def may_undo_on(self, target: Target, cluster_id: str, nodes: Mapping[str, Node]) -> bool:
        """Two signs of three must agree: ports and context names get reused, and nodes get replaced."""
        signs = [self.server == target.server, self.context == target.context, self._knows_one_of(nodes)]
        return sum(signs) >= 2 and self.live == target.live and not self.has_another_id(cluster_id)

    def has_another_id(self, cluster_id: str) -> bool:
        return self.live and bool(cluster_id) and self.cluster_id not in ("", cluster_id)

    def _knows_one_of(self, nodes: Mapping[str, Node]) -> bool:
        return not {node.uid for node in nodes.values()}.isdisjoint(self.node_uids)

    def require_same(self, target: Target, nodes: Mapping[str, Node], cluster_id: str) -> None:
        """Raises WrongCluster."""
        require_context(self.pinned_context, target)
        require_cluster_id(self.pinned_id, target, cluster_id)
        if not self.is_known:
            return
        if evidence := self.why_another(target, cluster_id, nodes):
            raise WrongCluster(
                f"Nothing was changed. The plan is for {self.context} ({self.server}), and "
                f"{target.context} ({target.server}) is another cluster: {evidence}. "
                "Use the plan's cluster, or plan again."
            )


def require_context(pinned: str, target: Target) -> None:
    if target.live and pinned not in ("", target.context):
        raise WrongCluster(
            f"The inventory is for the context {pinned!r}, not {target.context!r}. "
            "Use that context, or change 'context' in the file."
        )


def require_cluster_id(pinned: str, target: Target, cluster_id: str) -> None:
    if not target.live or pinned in ("", cluster_id):
        return
    if not cluster_id:
        raise WrongCluster(
            "The inventory has a cluster_id, which cannot be checked without reading the namespace "
            f"kube-system. Add this rule to your role: {CLUSTER_ID_RULE}"
        )
    raise WrongCluster(
        f"The inventory is for the cluster_id {pinned}, but {target.context} ({target.server}) is another "
        f"cluster, with {cluster_id}. Use the right cluster or, if it was rebuilt, change 'cluster_id'."
    )


def _age(node: Node) -> tuple[float, str]:
    created = node.metadata.creation_timestamp
    return created.timestamp() if created else 0, node.name


async def read_cluster_id(backend: Backend) -> str:
    """The UID of `kube-system`. Empty if the user may not read it, or a mock does not hold it."""
    try:
        return decode(await backend.get(NAMESPACES, "kube-system"), Named).metadata.uid
    except (Forbidden, NotFound):
        return ""
