"""What a dump holds of its cluster. What it lacks is not known to be absent."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from msgspec import Struct

from nodeplan.kube.resources import Resource
from nodeplan.text import counted, listed

SNAPSHOT_VERSION = 1


class SnapshotHeader(Struct, frozen=True, rename="camel", omit_defaults=True):
    """The `snapshot` field of a List, which vouches for whole kinds."""

    version: int
    kinds: tuple[str, ...] | Literal["all"] = ()
    """The kinds that were read whole, as in `deployments.apps`."""
    unread: dict[str, str] = {}
    """The kinds that could not be read, each with the cause."""
    time: datetime | None = None
    server_version: str = ""
    warnings: tuple[str, ...] = ()
    """The signs of missing pods in the dump that it was made from, if it was."""
    missing_pods: tuple[str, ...] = ()
    """Those of the signs that are proof."""


@dataclass(frozen=True, slots=True)
class Coverage:
    nodes: int
    pods: int
    namespaces: int
    """How many have pods."""
    known: frozenset[str] | None
    """The kinds that the dump shows to be whole. None stands for all."""
    faulty: Mapping[str, str] = field(default_factory=dict)
    """The kinds of which it holds only a part, or that could not be read, each with the cause."""
    warnings: tuple[str, ...] = ()
    header: SnapshotHeader | None = None
    missing_pods: tuple[str, ...] = ()
    """The proofs that it leaves pods out, which may take any room that looks free."""

    @property
    def time(self) -> datetime | None:
        return self.header.time if self.header else None

    def lacks(self, resource: Resource) -> str:
        """Why the dump cannot stand for the cluster's objects of a kind. Empty if it can."""
        if cause := self.faulty.get(resource.name):
            return cause
        return (
            ""
            if self.known is None or resource.name in self.known
            else f"The dump holds no {resource.plural}."
        )

    def summary(self, wanted: Iterable[Resource], most: int) -> str:
        """One line that says what was read, and which of the wanted kinds were not there."""
        time = self.time
        source = f"the snapshot of {time.astimezone():%Y-%m-%d %H:%M}" if time else "the dump"
        read = f"{counted(self.nodes, 'node')} and {counted(self.pods, 'pod')}"
        read += f" in {counted(self.namespaces, 'namespace')}"
        missing = listed([resource.plural for resource in wanted if self.lacks(resource)], most)
        return f"Read {read} from {source}." + (f" Not there, so unknown: {missing}." if missing else "")
