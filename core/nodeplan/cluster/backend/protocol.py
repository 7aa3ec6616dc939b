"""The few verbs that nodeplan needs from a cluster. It deletes only a Lease or ConfigMap of its own."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from nodeplan.cluster.backend.dumps.coverage import Coverage
from nodeplan.cluster.backend.errors import ReadOnly, Refused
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
    manager, or call `close`. With `read_only`, every write raises ReadOnly, even a dry run.
    """

    def __init__(self, target: Target, *, read_only: bool) -> None:
        self.target = target
        self.read_only = read_only
        self.coverage: Coverage | None = None
        """What it holds of its cluster, if it was loaded from a dump."""

    def lacks(self, resource: Resource) -> str:
        """Why a list of that kind would not be the cluster's whole list. Empty if it would."""
        return self.coverage.lacks(resource) if self.coverage else ""

    @property
    def missing_pods(self) -> tuple[str, ...]:
        """The proofs that a dump leaves pods out."""
        return self.coverage.missing_pods if self.coverage else ()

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
        items = [item for page in pages for item in page.items]
        return msgspec.json.encode(RawPage(pages[-1].metadata, items))

    @abstractmethod
    async def api_versions(self) -> Sequence[str]:
        """The API versions that are served: first each group's preferred one, then the others."""

    async def server_version(self) -> str:
        """The server's version, as in `v1.34.1-eks-4f2d`. Empty if there is no server to ask."""
        return ""

    async def whoami(self) -> str:
        """The user's name as the cluster knows it; empty if it does not say. Never raises."""
        return ""

    @abstractmethod
    async def patch(
        self, resource: Resource, name: str, patch: Patch, namespace: str = "", *, dry_run: bool = False
    ) -> bytes:
        """Changes an object, and returns what was stored. Never creates.

        Raises Conflict for a stale `metadata.resourceVersion`, and Refused for a `test` that fails. A patch
        may be sent again after a lost answer, so guard one that must not take effect twice.
        """

    @abstractmethod
    async def apply(
        self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool = False, force: bool = False
    ) -> bytes:
        """Server-side apply. Returns what was stored. Raises Conflict over another manager's field."""

    @abstractmethod
    async def evict(
        self, namespace: str, name: str, uid: str, grace_period: int | None = None, *, dry_run: bool = False
    ) -> None:
        """Evicts a pod, with its own grace period unless one of 0 seconds or more is given.

        Raises EvictionBlocked at once, NotFound if the pod is gone, and Conflict if it has another UID.
        """

    @abstractmethod
    async def create(self, resource: Resource, manifest: Mapping[str, Any]) -> bytes:
        """Creates an object. Raises Conflict if its name is taken. With `generateName`, a retry makes two."""

    async def delete_own(self, resource: Resource, name: str, namespace: str, uid: str) -> None:
        """Deletes a Lease or ConfigMap that nodeplan made. Raises Conflict for another UID."""
        if resource not in (LEASES, CONFIG_MAPS) or not uid:
            raise Refused("nodeplan deletes only its own Lease or ConfigMap, and only by its UID.")
        await self._delete(resource, name, namespace, uid)

    @abstractmethod
    async def _delete(self, resource: Resource, name: str, namespace: str, uid: str) -> None: ...

    def require_writable(self) -> None:
        if self.read_only:
            raise ReadOnly


def grace_option(seconds: int | None) -> dict[str, int]:
    """The grace period as an eviction's options hold it. kubectl takes a negative one for the pod's own."""
    return {} if seconds is None or seconds < 0 else {"gracePeriodSeconds": seconds}
