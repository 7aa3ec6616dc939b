"""Telling one cluster from another, whatever its context and its address are called."""

from nodeplan.backend.errors import Forbidden, NotFound
from nodeplan.backend.protocol import Backend
from nodeplan.backend.replies import decode
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import NAMESPACES

CLUSTER_ID_RULE = '{apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}'
"""The RBAC rule that `read_cluster_id` needs."""


class _Metadata(Wire, frozen=True):
    uid: str = ""


class _Namespace(Wire, frozen=True):
    metadata: _Metadata


async def read_cluster_id(backend: Backend) -> str:
    """The UID of `kube-system`. Empty if the user may not read it, or a mock does not hold it."""
    try:
        return decode(await backend.get(NAMESPACES, "kube-system"), _Namespace).metadata.uid
    except (Forbidden, NotFound):
        return ""
