"""The few things that nodeplan asks of Helm."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec

from nodeplan.addons.helm.values import Additions
from nodeplan.errors import NodeplanError
from nodeplan.inventory.entries.releases import Release


class HelmError(NodeplanError):
    title = "Helm error"


class HelmFailed(HelmError):
    """Helm's own words, which may quote a secret: scrub them before they are shown."""


class ReleaseNotFound(HelmFailed):
    pass


class KindNotServed(HelmFailed):
    """The chart has an object of a kind that the cluster lacks."""


class FieldsOwned(HelmFailed):
    """Helm 4 applies on the server, where another manager owns a field that it would change."""


class Pinned(msgspec.Struct, frozen=True):
    """What Helm is told of a release, but for its values."""

    name: str
    namespace: str
    chart: str
    version: str
    repository: str
    wait_seconds: int

    @classmethod
    def of(cls, release: Release) -> "Pinned":
        """The release's namespace must have been found."""
        return cls(
            release.release_name,
            release.namespace,
            release.chart,
            release.version,
            release.repository,
            release.wait_seconds,
        )


@dataclass(frozen=True, slots=True)
class Wanted:
    """A release with its namespace found and its values complete."""

    release: Pinned
    values: Mapping[str, Any] = field(repr=False)
    additions: Additions

    @property
    def namespace(self) -> str:
        return self.release.namespace

    def __str__(self) -> str:
        return f"{self.namespace}/{self.release.name}"


@dataclass(frozen=True, slots=True)
class Installed:
    """The latest revision of a release."""

    chart: str
    version: str
    status: str
    revision: int
    values: dict[str, Any] = field(repr=False)
    manifest: bytes = field(repr=False)
    server_side: bool = False
    """Whether Helm 4 applied it on the server, as it then goes on doing."""


class Helm(Protocol):
    """Every method raises HelmError."""

    async def major_version(self) -> int: ...

    async def installed(self, wanted: Wanted) -> Installed | None: ...

    async def render(self, wanted: Wanted, *, against_cluster: bool, is_upgrade: bool) -> bytes:
        """Writes nothing. Against the cluster, the chart sees its kinds and is checked by its schemas."""

    async def upgrade(self, wanted: Wanted, *, dry_run: bool, force_conflicts: bool) -> str:
        """Installs if need be, waits until it is ready, and returns Helm's status.

        The server's warnings go to `server_warnings`. Helm refuses `force_conflicts` for a release that it
        applies on the client.
        """
