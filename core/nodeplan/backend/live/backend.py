"""The backend protocol in the API server's terms."""

import json
import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import msgspec

from nodeplan.backend.errors import NotFound, Refused
from nodeplan.backend.live._plugin import Terminal
from nodeplan.backend.live._request import Request, failure
from nodeplan.backend.live._transport import Transport
from nodeplan.backend.live.connection import Connection
from nodeplan.backend.live.kubeconfig import Kubeconfig
from nodeplan.backend.live.settings import Settings
from nodeplan.backend.protocol import FIELD_MANAGER, Backend, Target
from nodeplan.backend.replies import decode
from nodeplan.kube.resources import PODS, Resource

_DEFAULTS = Settings()
# The charset makes the client send the body as it is given.
_APPLY_PATCH = "application/apply-patch+yaml; charset=utf-8"
_ESCAPED_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff-\uffff]")


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Status(msgspec.Struct):
    code: int = 500


class _Served(msgspec.Struct):
    name: str
    kind: str
    namespaced: bool


class _Discovery(msgspec.Struct):
    resources: list[_Served] | None = None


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

    @classmethod
    def open(
        cls,
        kubeconfig: Path | None = None,
        context: str | None = None,
        *,
        read_only: bool = False,
        settings: Settings = _DEFAULTS,
    ) -> Self:
        return cls(Kubeconfig.load(kubeconfig).connection(context), read_only=read_only, settings=settings)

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
        query = {
            "limit": str(limit),
            "continue": page_token,
            "labelSelector": label_selector,
            "fieldSelector": field_selector,
        }
        query = {name: value for name, value in query.items() if value}
        return await self._transport.fetch(
            Request("GET", _collection_path(resource), _action("list", resource), query)
        )

    async def get(self, resource: Resource, name: str, namespace: str = "") -> bytes:
        path = self._object_path(resource, name, namespace)
        return await self._transport.fetch(Request("GET", path, _action("get", resource)))

    async def watch(self, resource: Resource, resource_version: str) -> AsyncGenerator[bytes, None]:
        query = {
            "watch": "true",
            "resourceVersion": resource_version,
            "allowWatchBookmarks": "true",
            # Bookmarks are not promised, so only an end that is due tells a quiet watch from a dead one.
            "timeoutSeconds": str(max(1, int(self._settings.watch_silence * 2 / 3))),
        }
        request = Request("GET", _collection_path(resource), _action("watch", resource), query)
        async with aclosing(await self._transport.stream(request)) as lines:
            async for line in lines:
                event = decode(line, _Event)
                if event.type == "ERROR":
                    status = bytes(event.object)
                    raise failure(request, decode(status, _Status).code, status)
                yield line

    async def discover(self, api_version: str) -> Sequence[Resource]:
        request = Request("GET", _version_path(api_version), f"discover {api_version}", fail_fast=True)
        try:
            served = decode(await self._transport.fetch(request), _Discovery).resources or []
        except NotFound:
            return []
        return [Resource(api_version, it.kind, it.name, it.namespaced) for it in served if "/" not in it.name]

    async def openapi(self, api_version: str) -> bytes:
        path = f"/openapi/v3{_version_path(api_version)}"
        return await self._transport.fetch(Request("GET", path, f"get the schema of {api_version}"))

    async def _patch(
        self, resource: Resource, name: str, patch: Mapping[str, Any], *, dry_run: bool
    ) -> bytes:
        path, action = self._object_path(resource, name), _action("patch", resource)
        return await self._transport.fetch(
            Request("PATCH", path, action, _write_query(dry_run), patch, "application/merge-patch+json")
        )

    async def _apply(
        self, resource: Resource, manifest: Mapping[str, Any], *, dry_run: bool, force: bool
    ) -> bytes:
        metadata = manifest.get("metadata") or {}
        path = self._object_path(resource, metadata.get("name") or "", metadata.get("namespace") or "")
        query = _write_query(dry_run) | {"fieldValidation": "Strict", "force": str(force).lower()}
        action = _action("patch", resource)
        return await self._transport.fetch(
            Request("PATCH", path, action, query, _as_yaml(manifest), _APPLY_PATCH)
        )

    async def _evict(self, namespace: str, name: str, uid: str, *, dry_run: bool) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        path = f"{self._object_path(PODS, name, namespace)}/eviction"
        await self._transport.fetch(
            Request("POST", path, "create pods/eviction", _write_query(dry_run), eviction)
        )

    def _object_path(self, resource: Resource, name: str, namespace: str = "") -> str:
        scope = f"/namespaces/{_segment(namespace or self.target.namespace)}" if resource.namespaced else ""
        return f"{_version_path(resource.api_version)}{scope}/{_segment(resource.plural)}/{_segment(name)}"


def _collection_path(resource: Resource) -> str:
    return f"{_version_path(resource.api_version)}/{_segment(resource.plural)}"


def _version_path(api_version: str) -> str:
    group, slash, version = api_version.rpartition("/")
    return f"/apis/{_segment(group)}/{_segment(version)}" if slash else f"/api/{_segment(version)}"


def _segment(name: str) -> str:
    """Kubernetes allows none of these as a name, and in a URL they would address something else."""
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise Refused(f"{name!r} cannot be the name of anything in Kubernetes.")
    return quote(name, safe="", errors="replace")


def _as_yaml(manifest: Mapping[str, Any]) -> bytes:
    """JSON that is YAML too. The client's own is not: it writes an emoji as a pair of escapes."""
    text = json.dumps(manifest, ensure_ascii=False)
    return _ESCAPED_IN_YAML.sub(lambda found: f"\\u{ord(found.group()):04x}", text).encode()


def _action(verb: str, resource: Resource) -> str:
    return f"{verb} {resource.plural}.{resource.group}".removesuffix(".")


def _write_query(dry_run: bool) -> dict[str, str]:
    return {"fieldManager": FIELD_MANAGER} | ({"dryRun": "All"} if dry_run else {})
