"""What a backend raises, sorted by what a caller can do about it."""

from typing import Any

from nodeplan.errors import NodeplanError


class BackendError(NodeplanError):
    title = "Cluster error"
    maybe_stored = False
    """A write got no answer, so it may have been stored. A Conflict that has this may be with that write."""

    def __init__(self, message: str, status: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.status = status or {}
        """The server's Status object, where it sent one."""


class ConfigError(BackendError):
    """The kubeconfig cannot be used as it is."""

    title = "Cannot connect"


class NoKubeconfig(ConfigError):
    """There is nothing to connect to."""


class Unauthorized(BackendError):
    """The credentials could not be had, or were refused even after a refresh."""

    title = "Not signed in"


class Forbidden(BackendError):
    """403: RBAC lacks a verb, or an admission rule says no."""

    title = "Not allowed"


class NotFound(BackendError):
    """404."""


class Conflict(BackendError):
    """409: a stale resourceVersion, another UID, or a field that another manager owns."""


class Expired(BackendError):
    """410: the resourceVersion or page token is too old, so list again."""


class Refused(BackendError):
    """Any other 4xx: the server's validation or an admission rule said no."""


class EvictionBlocked(BackendError):
    """429 from the Eviction API: a disruption budget, a webhook or a busy server says "later"."""


class Unavailable(BackendError):
    """No good answer after the retries. A write that ends so may still have been stored."""

    title = "Cluster unreachable"


class ReadOnly(BackendError):
    title = "Read-only"

    def __init__(self) -> None:
        super().__init__("--read-only allows no write, not even a dry run. Start again without it.")
