"""Adding a replica to a Deployment and taking it away again, with a mark that outlives this process."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from nodeplan.cluster.backend.errors import BackendError, Conflict, NotFound
from nodeplan.cluster.backend.protocol import FIELD_MANAGER, Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.cluster.pods import WorkloadKey
from nodeplan.errors import NodeplanError
from nodeplan.kube.kinds import dig, dig_list
from nodeplan.kube.node import Wire
from nodeplan.kube.resources import DEPLOYMENTS
from nodeplan.kube.selectors import LabelSelector

MARK_KEY = "nodeplan-surge"
"""A label: a Deployment's annotations are copied to its ReplicaSet, and stay there."""
_MARK = re.compile(r"v1\.from-([0-9]{1,10})\.([0-9a-f]{8})")
_ATTEMPTS = 10


class SurgeFailed(NodeplanError):
    pass


class Mark(NamedTuple):
    replicas: int
    """The count to go back to."""
    node_digest: str
    """Of the node whose drain added the replica. A node's name can be too long for a label."""

    def __str__(self) -> str:
        return f"v1.from-{self.replicas}.{self.node_digest}"


def digest_of(node: str) -> str:
    return hashlib.sha256(node.encode()).hexdigest()[:8]


class _Strategy(Wire, frozen=True):
    type: str = ""


class _Spec(Wire, frozen=True):
    replicas: int = 1
    min_ready_seconds: int = 0
    selector: LabelSelector = LabelSelector()
    strategy: _Strategy = _Strategy()


class Deployment(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()

    @property
    def key(self) -> WorkloadKey:
        return WorkloadKey("Deployment", self.metadata.namespace, self.metadata.name)

    def __str__(self) -> str:
        return str(self.key)

    @property
    def is_marked(self) -> bool:
        return MARK_KEY in self.metadata.labels

    @property
    def mark(self) -> Mark | None:
        """Also None for a mark of another version."""
        found = _MARK.fullmatch(self.metadata.labels.get(MARK_KEY, ""))
        return Mark(int(found[1]), found[2]) if found else None

    @property
    def is_surged(self) -> bool:
        return self.mark is not None and self.spec.replicas == self.mark.replicas + 1


DEPLOYMENT_KIND: Kind[Deployment] = Kind(DEPLOYMENTS, Deployment, lambda deployment: deployment)


async def list_marked(backend: Backend) -> list[Deployment]:
    reply = await backend.list_fresh(DEPLOYMENTS, label_selector=MARK_KEY)
    return list(DEPLOYMENT_KIND.read_page(reply)[1].values())


async def read_deployment(backend: Backend, namespace: str, name: str) -> Deployment:
    return decode(await backend.get(DEPLOYMENTS, name, namespace), Deployment)


async def add_replica(backend: Backend, namespace: str, name: str, node: str, *, dry_run: bool) -> None:
    """One write sets the count and the mark, and none is made while an added replica is still there."""

    def change(now: Deployment) -> tuple[int, str | None] | None:
        return (
            None if now.is_surged else (now.spec.replicas + 1, str(Mark(now.spec.replicas, digest_of(node))))
        )

    await _write(backend, namespace, name, change, dry_run=dry_run)


async def restore_count(backend: Backend, namespace: str, name: str) -> str:
    """Says what it did, or nothing if there was no mark. A count that someone has changed since stays."""
    said = ""

    def change(now: Deployment) -> tuple[int, str | None] | None:
        nonlocal said
        if now.mark is None:
            return None
        if now.is_surged:
            said = f"{now} is back to replicas: {now.mark.replicas}"
            return now.mark.replicas, None
        said = f"{now} keeps replicas: {now.spec.replicas}, which someone else set"
        return now.spec.replicas, None

    with suppress(NotFound):
        if stored := await _write(backend, namespace, name, change):
            await _disown_count(backend, namespace, name, stored)
    return said


async def _write(
    backend: Backend,
    namespace: str,
    name: str,
    change: Callable[[Deployment], tuple[int, str | None] | None],
    *,
    dry_run: bool = False,
) -> bytes | None:
    for _ in range(_ATTEMPTS):
        now = await read_deployment(backend, namespace, name)
        if now.is_marked and now.mark is None:
            raise SurgeFailed(unknown_mark(now))
        if (wanted := change(now)) is None:
            return None
        metadata = {"resourceVersion": now.metadata.resource_version, "labels": {MARK_KEY: wanted[1]}}
        patch = {"metadata": metadata, "spec": {"replicas": wanted[0]}}
        with suppress(Conflict):
            return await backend.patch_object(DEPLOYMENTS, name, namespace, patch, dry_run=dry_run)
    raise SurgeFailed(f"Deployment {namespace}/{name} changed each time that it was to be scaled.")


def unknown_mark(deployment: Deployment) -> str:
    return (
        f"the label {MARK_KEY} of {deployment} is from a newer nodeplan, or was edited. "
        "Check its replicas, and remove the label."
    )


async def _disown_count(backend: Backend, namespace: str, name: str, stored: bytes) -> None:
    """Else the next server-side apply of another count would conflict with nodeplan."""
    for number, entry in enumerate(dig_list(decode(stored, dict[str, Any]), "metadata", "managedFields")):
        is_ours = (dig(entry, "manager"), dig(entry, "operation")) == (FIELD_MANAGER, "Update")
        if is_ours and dig(entry, "fieldsV1") == {"f:spec": {"f:replicas": {}}}:
            path = f"/metadata/managedFields/{number}"
            patch = [{"op": "test", "path": path, "value": entry}, {"op": "remove", "path": path}]
            # The count is right either way.
            with suppress(BackendError):
                await backend.patch_object(DEPLOYMENTS, name, namespace, patch)
