"""The few verbs that nodeplan needs from a cluster. There is no verb that deletes."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from nodeplan.backend.errors import ReadOnly
from nodeplan.kube.resources import Resource

FIELD_MANAGER = "nodeplan"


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
    manager, or call `close`.
    """

    def __init__(self, target: Target, *, read_only: bool) -> None:
        self.target = target
        self.read_only = read_only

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
