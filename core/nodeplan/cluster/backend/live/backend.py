"""The backend protocol in the API server's terms."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import msgspec

from nodeplan.cluster.backend.errors import BackendError, NotFound
from nodeplan.cluster.backend.live._paging import read_ahead
from nodeplan.cluster.backend.live._plugin import Terminal
from nodeplan.cluster.backend.live._request import (
    Request,
    action_on,
    as_yaml,
    collection_path,
    failure,
    list_request,
    segment,
    version_path,
    write_query,
)
from nodeplan.cluster.backend.live._transport import Transport
from nodeplan.cluster.backend.live.connection import Connection
from nodeplan.cluster.backend.live.kubeconfig import Kubeconfig
from nodeplan.cluster.backend.live.settings import Settings
from nodeplan.cluster.backend.progress import reading
from nodeplan.cluster.backend.protocol import Backend, Patch, Target, grace_option
from nodeplan.cluster.backend.replies import WatchEvent, decode
from nodeplan.kube.kinds import dig_text
from nodeplan.kube.resources import PODS, Resource
from nodeplan.text import printable

_DEFAULTS = Settings()
_FAR_SECONDS, _FAR_PAGE_FACTOR = 0.02, 4
"""Each page costs a round trip. From that one up, larger pages are worth their memory."""
# The charset makes the client send the body as it is given.
_APPLY_PATCH = "application/apply-patch+yaml; charset=utf-8"


class _Status(msgspec.Struct):
    code: int = 500


class _Served(msgspec.Struct):
    name: str
    kind: str
    namespaced: bool


class _Discovery(msgspec.Struct):
    resources: list[_Served] | None = None


class _Version(msgspec.Struct, rename="camel"):
    group_version: str


class _Group(msgspec.Struct, rename="camel"):
    versions: list[_Version]
    preferred_version: _Version | None = None


class _Groups(msgspec.Struct):
    groups: list[_Group]


class LiveBackend(Backend):
    """Making one does no I/O and needs no event loop; the first request loads the client, in a thread.

    `terminal` is entered while a credential plugin talks to a person, so that an app can step aside.
    """

    def __init__(
        self,
        connection: Connection,
        *,
        read_only: bool = False,
        terminal: Terminal | None = None,
        settings: Settings = _DEFAULTS,
    ) -> None:
        target = Target(
            connection.context, connection.cluster.server, live=True, namespace=connection.namespace
        )
        super().__init__(target, read_only=read_only)
        self.connection = connection
        self._settings = settings
        self._transport = Transport(connection, settings, terminal)
        self._user: str | None = None
        self._asking_user = asyncio.Lock()

    @classmethod
    def open(
        cls,
        kubeconfig: Path | str | None = None,
        context: str | None = None,
        *,
        read_only: bool = False,
        settings: Settings = _DEFAULTS,
    ) -> Self:
        connection = Kubeconfig.load(kubeconfig).connection(context)
        return cls(connection, read_only=read_only, settings=settings)

    @property
    def round_trip(self) -> float:
        return self._transport.round_trip

    async def close(self) -> None:
        await self._transport.close()

    async def list_page(
        self,
        resource: Resource,
        *,
        limit: int,
        page_token: str = "",
        label_selector: str = "",
        field_selector: str = "",
    ) -> bytes:
        query = {"limit": str(limit), "continue": page_token}
        return await self._transport.fetch(list_request(resource, label_selector, field_selector, query))

    async def list_pages(
        self, resource: Resource, *, limit: int, label_selector: str = "", field_selector: str = ""
    ) -> AsyncGenerator[bytes, None]:
        # No resourceVersion: a server that can prove its watch cache fresh uses it by itself, and one that
        # cannot keeps a `NotOlderThan` list waiting for 3 s and then refuses it.
        async def fetch(token: str, on_data: Callable[[bytes], None]) -> bytes:
            def receive(piece: bytes) -> None:
                read.advance(len(piece))
                on_data(piece)

            is_larger = token and self.round_trip >= _FAR_SECONDS
            query = {"limit": str(limit * _FAR_PAGE_FACTOR if is_larger else limit), "continue": token}
            request = list_request(resource, label_selector, field_selector, query)
            return await self._transport.fetch(replace(request, on_data=receive))

        with reading(action_on("list", resource)) as read:
            async with aclosing(read_ahead(fetch)) as replies:
                async for reply in replies:
                    yield reply

    async def get(self, resource: Resource, name: str, namespace: str = "") -> bytes:
        path = self._object_path(resource, name, namespace)
        return await self._transport.fetch(Request("GET", path, action_on("get", resource)))

    async def watch(self, resource: Resource, resource_version: str) -> AsyncGenerator[bytes, None]:
        query = {
            "watch": "true",
            "resourceVersion": resource_version,
            "allowWatchBookmarks": "true",
            # Bookmarks are not promised, so only an end that is due tells a quiet watch from a dead one.
            "timeoutSeconds": str(max(1, int(self._settings.watch_silence * 2 / 3))),
        }
        request = Request("GET", collection_path(resource), action_on("watch", resource), query)
        async with aclosing(await self._transport.stream(request)) as lines:
            async for line in lines:
                event = decode(line, WatchEvent[msgspec.Raw])
                if event.type == "ERROR":
                    status = bytes(event.object)
                    raise failure(request, decode(status, _Status).code, status)
                yield line

    async def discover(self, api_version: str) -> Sequence[Resource]:
        request = Request("GET", version_path(api_version), f"discover {api_version}", fail_fast=True)
        try:
            served = decode(await self._transport.fetch(request), _Discovery).resources or []
        except NotFound:
            return []
        return [
            Resource(api_version, kind.kind, kind.name, kind.namespaced)
            for kind in served
            if "/" not in kind.name
        ]

    async def openapi(self, api_version: str) -> bytes:
        path = f"/openapi/v3{version_path(api_version)}"
        return await self._transport.fetch(Request("GET", path, f"get the schema of {api_version}"))

    async def api_versions(self) -> Sequence[str]:
        reply = await self._transport.fetch(Request("GET", "/apis", "list the API versions"))
        groups = decode(reply, _Groups).groups
        preferred = [group.preferred_version for group in groups if group.preferred_version]
        every = [version for group in groups for version in group.versions]
        return ["v1", *dict.fromkeys(version.group_version for version in preferred + every)]

    async def server_version(self) -> str:
        """The server's version, as in `v1.34.1-eks-4f2d`."""
        reply = await self._transport.fetch(Request("GET", "/version", "get the server's version"))
        return dig_text(decode(reply, dict[str, Any]), "gitVersion")

    async def whoami(self) -> str:
        # A POST, but one that stores nothing, so read-only allows it.
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        request = Request("POST", path, "create selfsubjectreviews", body=review, fail_fast=True)
        async with self._asking_user:
            if self._user is None:
                try:
                    answer = decode(await self._transport.fetch(request), dict[str, Any])
                except BackendError:
                    return ""
                self._user = printable(dig_text(answer, "status", "userInfo", "username"))
            return self._user

    async def patch(
        self, resource: Resource, name: str, patch: Patch, namespace: str = "", *, dry_run: bool = False
    ) -> bytes:
        path, action = self._object_path(resource, name, namespace), action_on("patch", resource)
        content_type = f"application/{'json' if isinstance(patch, list) else 'merge'}-patch+json"
        return await self._write(Request("PATCH", path, action, write_query(dry_run), patch, content_type))

    async def create(self, resource: Resource, manifest: Mapping[str, Any]) -> bytes:
        path = self._scoped_path(resource, (manifest.get("metadata") or {}).get("namespace") or "")
        action = action_on("create", resource)
        return await self._write(Request("POST", path, action, write_query(False), manifest))

    async def _delete(self, resource: Resource, name: str, namespace: str, uid: str) -> None:
        path, options = self._object_path(resource, name, namespace), {"preconditions": {"uid": uid}}
        await self._write(Request("DELETE", path, action_on("delete", resource), body=options))

    async def apply(
        self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool = False, force: bool = False
    ) -> bytes:
        metadata = manifest.get("metadata") or {}
        path = self._object_path(resource, metadata.get("name") or "", metadata.get("namespace") or "")
        query = write_query(dry_run) | {"fieldValidation": "Strict", "force": str(force).lower()}
        action = action_on("patch", resource)
        return await self._write(Request("PATCH", path, action, query, as_yaml(manifest), _APPLY_PATCH))

    async def evict(
        self, namespace: str, name: str, uid: str, grace_period: int | None = None, *, dry_run: bool = False
    ) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            "deleteOptions": {"preconditions": {"uid": uid}, **grace_option(grace_period)},
        }
        path = f"{self._object_path(PODS, name, namespace)}/eviction"
        await self._write(Request("POST", path, "create pods/eviction", write_query(dry_run), eviction))

    async def _write(self, request: Request) -> bytes:
        self.require_writable()
        return await self._transport.fetch(request)

    def _object_path(self, resource: Resource, name: str, namespace: str = "") -> str:
        return f"{self._scoped_path(resource, namespace)}/{segment(name)}"

    def _scoped_path(self, resource: Resource, namespace: str) -> str:
        scope = f"/namespaces/{segment(namespace or self.target.namespace)}" if resource.namespaced else ""
        return f"{version_path(resource.api_version)}{scope}/{segment(resource.plural)}"
