"""The few verbs that nodeplan needs from a cluster. It deletes only a Lease or ConfigMap of its own."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from nodeplan.cluster.backend.errors import ReadOnly, Refused, Unsupported
from nodeplan.cluster.backend.replies import RawPage, decode
from nodeplan.kube.resources import CONFIG_MAPS, LEASES, Resource

FIELD_MANAGER = "nodeplan"

Patch = Mapping[str, Any] | list[Any]
"""A JSON merge patch, or the operations of a JSON patch."""


@dataclass(frozen=True, slots=True)
class Target:
    """Which cluster a backend talks to. It is fixed when the backend is made."""

    context: str
    server: str
    live: bool
    namespace: str = "default"
    """For namespaced manifests that name none."""

    @property
    def mode(self) -> str:
        return "live" if self.live else "mock"


class Backend(ABC):
    """Replies are JSON as the API server sends it, so that each caller decodes only what it needs.

    Every method raises only `BackendError`s, after its own bounded retries. Use it as an async context
    manager, or call `close`. A subclass needs only the abstract methods: the others fall back on them, or
    raise `Unsupported`.
    """

    def __init__(self, target: Target, *, read_only: bool) -> None:
        self.target = target
        self.read_only = read_only

    @property
    def round_trip(self) -> float:
        """The seconds that a request spends on the network, as estimated so far; 0 if unknown."""
        return 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def list_page(
        self,
        resource: Resource,
        *,
        limit: int,
        page_token: str = "",
        label_selector: str = "",
        field_selector: str = "",
    ) -> bytes:
        """One page of a list across all namespaces. Raises Expired for a token that is too old."""

    @abstractmethod
    async def get(self, resource: Resource, name: str, namespace: str = "") -> bytes:
        """Raises NotFound."""

    @abstractmethod
    def watch(self, resource: Resource, resource_version: str) -> AsyncGenerator[bytes, None]:
        """Events after that version, each `{"type": ADDED|MODIFIED|DELETED|BOOKMARK, "object": …}`.

        Ends when the server ends the watch in good order. Raises Expired for a version that is too old,
        and Unavailable when the connection breaks or stays silent.
        """

    @abstractmethod
    async def discover(self, api_version: str) -> Sequence[Resource]:
        """The kinds served at one API version right now; none if the version is not served."""

    @abstractmethod
    async def openapi(self, api_version: str) -> bytes:
        """The OpenAPI v3 document of one API version. Raises NotFound."""

    async def list_pages(
        self, resource: Resource, *, limit: int, label_selector: str = "", field_selector: str = ""
    ) -> AsyncGenerator[bytes, None]:
        """The pages of one list, which shows every write made before the call. Raises Expired part-way.

        `limit` is the size of the first page. Later ones may be a few times that.
        """
        token = ""
        while True:
            reply = await self.list_page(
                resource,
                limit=limit,
                page_token=token,
                label_selector=label_selector,
                field_selector=field_selector,
            )
            yield reply
            if not (token := decode(reply, RawPage).metadata.page_token):
                return

    async def list_fresh(
        self, resource: Resource, *, label_selector: str = "", field_selector: str = ""
    ) -> bytes:
        """`list_pages` as one page, for a list that is short."""
        replies = self.list_pages(
            resource, limit=500, label_selector=label_selector, field_selector=field_selector
        )
        pages = [decode(reply, RawPage) async for reply in replies]
        return msgspec.json.encode(RawPage(pages[-1].metadata, [it for page in pages for it in page.items]))

    async def api_versions(self) -> Sequence[str]:
        """All that are served: first each group's preferred version, then the others."""
        raise self._unsupported("list the API versions")

    async def whoami(self) -> str:
        """The user's name as the cluster knows it; empty if it does not say. Never raises."""
        return ""

    async def patch(
        self, resource: Resource, name: str, patch: Mapping[str, Any], *, dry_run: bool = False
    ) -> bytes:
        """A JSON merge patch of a cluster-scoped object. Returns what was stored. Never creates.

        Raises Conflict if the patch names a `metadata.resourceVersion` that is no longer current.
        """
        self.require_writable()
        return await self._patch(resource, name, patch, dry_run=dry_run)

    async def apply(
        self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool = False, force: bool = False
    ) -> bytes:
        """Server-side apply. Returns what was stored. Raises Conflict over another manager's field."""
        self.require_writable()
        return await self._apply(resource, manifest, dry_run=dry_run, force=force)

    async def evict(self, namespace: str, name: str, uid: str, *, dry_run: bool = False) -> None:
        """Raises EvictionBlocked at once, NotFound if the pod is gone, Conflict if it has another UID."""
        self.require_writable()
        await self._evict(namespace, name, uid, dry_run=dry_run)

    async def evict_within(
        self, namespace: str, name: str, uid: str, grace_period: int | None, *, dry_run: bool = False
    ) -> None:
        """`evict`, giving the pod that many seconds to stop. None or a negative number means its own."""
        if grace_period is None or grace_period < 0:
            return await self.evict(namespace, name, uid, dry_run=dry_run)
        self.require_writable()
        return await self._evict_within(namespace, name, uid, grace_period, dry_run=dry_run)

    async def create(
        self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool = False
    ) -> bytes:
        """Returns what was stored. Raises Conflict if the name is taken.

        Name the object: with `generateName`, a retry may make a second one.
        """
        self.require_writable()
        return await self._create(resource, manifest, dry_run=dry_run)

    async def patch_object(
        self,
        resource: Resource,
        name: str,
        namespace: str,
        patch: Patch,
        *,
        subresource: str = "",
        dry_run: bool = False,
    ) -> bytes:
        """`patch` for any object, or its `scale`. A JSON patch whose `test` fails raises Refused.

        A patch may be sent again after a lost answer, so guard one that must not take effect twice.
        """
        self.require_writable()
        return await self._patch_object(resource, name, namespace, patch, subresource, dry_run=dry_run)

    async def delete_own(
        self, resource: Resource, name: str, namespace: str, uid: str, *, resource_version: str = ""
    ) -> None:
        """Delete a Lease or ConfigMap that nodeplan made. Raises Conflict for another UID or version."""
        self.require_writable()
        if resource not in (LEASES, CONFIG_MAPS) or not uid:
            raise Refused("nodeplan deletes only its own Lease or ConfigMap, and only by its UID.")
        preconditions = {"uid": uid} | ({"resourceVersion": resource_version} if resource_version else {})
        await self._delete(resource, name, namespace, preconditions)

    def require_writable(self) -> None:
        if self.read_only:
            raise ReadOnly

    @abstractmethod
    async def _patch(
        self, resource: Resource, name: str, patch: Mapping[str, Any], *, dry_run: bool
    ) -> bytes: ...

    @abstractmethod
    async def _apply(
        self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool, force: bool
    ) -> bytes: ...

    @abstractmethod
    async def _evict(self, namespace: str, name: str, uid: str, *, dry_run: bool) -> None: ...

    async def _evict_within(
        self, namespace: str, name: str, uid: str, grace_period: int, *, dry_run: bool
    ) -> None:
        raise self._unsupported("evict with a grace period")

    async def _create(self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool) -> bytes:
        raise self._unsupported(f"create {resource.plural}")

    async def _patch_object(
        self, resource: Resource, name: str, namespace: str, patch: Patch, subresource: str, *, dry_run: bool
    ) -> bytes:
        if resource.namespaced or subresource or isinstance(patch, list):
            raise self._unsupported(f"patch {resource.plural} in this way")
        return await self.patch(resource, name, patch, dry_run=dry_run)

    async def _delete(
        self, resource: Resource, name: str, namespace: str, preconditions: Mapping[str, str]
    ) -> None:
        raise self._unsupported(f"delete {resource.plural}")

    def _unsupported(self, action: str) -> Unsupported:
        return Unsupported(f"Cannot {action}: not supported by {type(self).__name__}.")
