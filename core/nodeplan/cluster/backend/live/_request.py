"""One request to the API server: how it is spelled, and what its failure means."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import msgspec

from nodeplan.cluster.backend import errors
from nodeplan.cluster.backend.errors import BackendError, Refused
from nodeplan.cluster.backend.protocol import FIELD_MANAGER
from nodeplan.kube.resources import NODE_METRICS, Resource
from nodeplan.text import printable

_BY_CODE: dict[int, type[BackendError]] = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    408: errors.Unavailable,
    409: errors.Conflict,
    410: errors.Expired,
    429: errors.Unavailable,
}
# Final answers that can come with a code which would otherwise mean "try again".
_REFUSALS = (
    "denied the request",
    "failed to create typed patch object",
    "more than one PodDisruptionBudget",
)
_WARNING = re.compile(r'(?:^|,)\s*299 \S+ "((?:[^"\\]|\\.)+)"')
_MOST_STATUS_CHARACTERS = 4000
_MOST_BODY_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    action: str
    """In RBAC's words: `patch nodes`."""
    query: Mapping[str, str] = field(default_factory=dict)
    body: Mapping[str, Any] | list[Any] | bytes | None = None
    """The client turns a mapping or a list into JSON."""
    content_type: str = "application/json"
    fail_fast: bool = False
    """One retry and a short timeout."""
    on_data: Callable[[bytes], None] | None = None
    """Gets nothing when the request is sent, and then each piece of a good reply."""

    @property
    def stores(self) -> bool:
        return self.method != "GET" and "dryRun" not in self.query


class NoAnswer(errors.Unavailable):
    """The connection broke or timed out."""


class NoConnection(NoAnswer):
    """Nothing was sent."""


class Throttled(errors.Unavailable):
    """429: the server did nothing."""


class Postponed(errors.Unavailable):
    """A 5xx with `Retry-After`."""

    seconds = 0.0


def warnings_in(header: str) -> list[str]:
    """The texts of one `Warning` header. As in client-go, only code 299 counts."""
    return [printable(re.sub(r"\\(.)", r"\1", text)) for text in _WARNING.findall(header)]


def failure(request: Request, code: int, body: bytes, retry_after: str = "") -> BackendError:
    """The error for a reply that is not a success."""
    status = _status_in(body)
    if words := str(status.get("message") or "")[:_MOST_STATUS_CHARACTERS]:
        words = printable(words.strip(), keep_newlines=True)
    else:
        words = printable(" ".join(body[:_MOST_BODY_CHARACTERS].decode(errors="replace").split()))
        words = f"HTTP {code}: {words}" if words else f"HTTP {code}"
    if code == HTTPStatus.FORBIDDEN:
        return errors.Forbidden(f"Cannot {request.action}: {words}", status)
    if code == HTTPStatus.TOO_MANY_REQUESTS and request.path.endswith("/eviction"):
        return errors.EvictionBlocked(" ".join([words, *map(printable, _budget_causes(status))]), status)
    if any(refusal in words for refusal in _REFUSALS):
        return errors.Refused(words, status)
    if code == HTTPStatus.UNAUTHORIZED:
        return errors.Unauthorized(f"The cluster refused the credentials ({words}). Sign in again.", status)
    if code == HTTPStatus.TOO_MANY_REQUESTS:
        return Throttled(f"The cluster is too busy to {request.action}: {words}", status)
    if code >= 500 and retry_after.isdecimal() and not request.fail_fast:
        return Postponed(f"Cannot {request.action}: {words}", status)
    kind = _BY_CODE.get(code, errors.Refused if code < 500 else errors.Unavailable)
    return kind(f"Cannot {request.action}: {words}" if kind is errors.Unavailable else words, status)


def _status_in(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return {}


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] = []


def _budget_causes(status: Mapping[str, Any]) -> list[str]:
    try:
        details = msgspec.convert(status.get("details"), _Details)
    except msgspec.ValidationError:
        return []
    return [cause.message for cause in details.causes if cause.reason == "DisruptionBudget"]


_ESCAPED_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff-\uffff]")


def list_request(resource: Resource, labels: str, fields: str, query: Mapping[str, str]) -> Request:
    query = {**query, "labelSelector": labels, "fieldSelector": fields}
    return Request(
        "GET",
        collection_path(resource),
        action_on("list", resource),
        {name: value for name, value in query.items() if value},
        # metrics-server is often down, and nothing is worth holding up for it.
        fail_fast=resource.group == NODE_METRICS.group,
    )


def collection_path(resource: Resource) -> str:
    return f"{version_path(resource.api_version)}/{segment(resource.plural)}"


def version_path(api_version: str) -> str:
    group, slash, version = api_version.rpartition("/")
    return f"/apis/{segment(group)}/{segment(version)}" if slash else f"/api/{segment(version)}"


def segment(name: str) -> str:
    """Kubernetes allows none of these as a name, and in a URL they would address something else."""
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise Refused(f"{name!r} cannot be the name of anything in Kubernetes.")
    return quote(name, safe="", errors="replace")


def as_yaml(manifest: Mapping[str, Any]) -> bytes:
    """JSON that is YAML too. The client's own is not: it writes an emoji as a pair of escapes."""
    text = json.dumps(manifest, ensure_ascii=False)
    return _ESCAPED_IN_YAML.sub(lambda found: f"\\u{ord(found.group()):04x}", text).encode()


def action_on(verb: str, resource: Resource) -> str:
    return f"{verb} {resource.plural}.{resource.group}".removesuffix(".")


def write_query(dry_run: bool) -> dict[str, str]:
    return {"fieldManager": FIELD_MANAGER} | ({"dryRun": "All"} if dry_run else {})
