"""One request to the API server, and what its failure means."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

import msgspec

from nodeplan.cluster.backend import errors
from nodeplan.cluster.backend.errors import BackendError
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
