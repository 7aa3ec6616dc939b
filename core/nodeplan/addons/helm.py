"""The few things that nodeplan asks of Helm."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from nodeplan.errors import NodeplanError
from nodeplan.inventory.releases import Release


class HelmError(NodeplanError):
    title = "Helm error"


class HelmFailed(HelmError):
    """Helm's own words, which may quote a secret: scrub them before they are shown."""


@dataclass(frozen=True, slots=True)
class Wanted:
    """A release with its namespace found and its values complete."""

    release: Release
    namespace: str
    values: Mapping[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.release.release_name}"


@dataclass(frozen=True, slots=True)
class Installed:
    """The latest revision of a release."""

    chart: str
    version: str
    status: str
    revision: int
    values: dict[str, Any] = field(repr=False)
    manifest: bytes = field(repr=False)


class Helm(Protocol):
    """Every method raises HelmError."""

    async def installed(self, wanted: Wanted) -> Installed | None: ...

    async def render(self, wanted: Wanted, *, against_cluster: bool, is_upgrade: bool) -> bytes:
        """Writes nothing. Against the cluster, the chart sees its kinds and is checked by its schemas."""

    async def upgrade(self, wanted: Wanted, *, dry_run: bool) -> str:
        """Installs if need be, waits until it is ready, and returns Helm's status."""
