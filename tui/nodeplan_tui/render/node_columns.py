"""The columns of the table of nodes, for the command and the app alike."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, Protocol, TypeVar

from nodeplan.cluster.health.conditions import status_words, worst_first
from nodeplan.cluster.health.load import Fullness, gpus_in
from nodeplan.kube.node import Node
from nodeplan.kube.topology import ROLE_PREFIX, instance_type_of, pool_of, zone_of
from nodeplan.kube.version import version_sort_key
from nodeplan.nodes.cordon import Closure
from nodeplan.text import numeric_order
from nodeplan_tui.render.document import percent

_AGE_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


class Loaded(Protocol):
    """A node, or a group of them."""

    @property
    def fullness(self) -> Fullness: ...


class NodeFacts(Loaded, Protocol):
    @property
    def node(self) -> Node: ...

    @property
    def closure(self) -> Closure | None: ...

    @property
    def is_overloaded(self) -> bool: ...


Row = TypeVar("Row", contravariant=True)


@dataclass(frozen=True, eq=False)
class Column(Generic[Row]):
    title: str
    text: Callable[[Row], str]
    rank: Callable[[Row], Any] | None = None
    """What it is sorted by, where that is not its text."""
    is_number: bool = False
    largest_first: bool = False
    share: Callable[[Row], float | None] | None = None
    """How much of the whole its text stands for, to draw as a bar."""

    def rank_of(self, row: Row) -> Any:
        return (self.rank or self.text)(row)


def seconds_since(moment: datetime) -> float:
    return time.time() - moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def age(seconds: float) -> str:
    for unit, size in _AGE_UNITS:
        if seconds >= 2 * size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def age_of(moment: datetime | None) -> str:
    return age(seconds_since(moment)) if moment else ""


def closure_text(closure: Closure) -> str:
    """`3h by alice: new kernel`."""
    who = " ".join(filter(None, [age_of(closure.since), closure.by and f"by {closure.by}"]))
    return ": ".join(filter(None, [who, closure.reason])) or "yes"


def role_labels(node: Node) -> str:
    return ",".join([key.removeprefix(ROLE_PREFIX) for key in node.labels if key.startswith(ROLE_PREFIX)])


def _youngest_first(moment: datetime | None) -> float:
    return -moment.timestamp() if moment else -math.inf


def _share_column(title: str, share: Callable[[Loaded], float | None]) -> Column[Loaded]:
    def rank(row: Loaded) -> float:
        return -1 if (found := share(row)) is None else found

    return Column(title, lambda row: percent(share(row)), rank, True, True, share)


def _pods(row: Loaded) -> int:
    requested = row.fullness.requested
    return -1 if requested is None else requested.get("pods", 0)


def _gpus(row: Loaded) -> tuple[int, int]:
    allocatable, requested, _ = row.fullness
    return -1 if requested is None else gpus_in(requested), gpus_in(allocatable)


def _gpu_text(row: Loaded) -> str:
    requested, allocatable = _gpus(row)
    return f"{'?' if requested < 0 else requested}/{allocatable}" if allocatable or requested > 0 else ""


def _closed_longest(row: NodeFacts) -> tuple[bool, float]:
    closure = row.closure
    return closure is not None, _youngest_first(closure.since if closure else None)


def _of_node(title: str, text: Callable[[Node], str]) -> Column[NodeFacts]:
    return Column(title, lambda row: text(row.node))


def label_column(key: str) -> Column[NodeFacts]:
    def text(node: Node) -> str:
        value = node.labels.get(key)
        return '""' if value == "" else value or ""

    return _of_node(key.rpartition("/")[2].upper(), text)


NAME = Column[NodeFacts]("NAME", lambda row: row.node.name, lambda row: numeric_order(row.node.name))
STATUS = Column[NodeFacts](
    "STATUS",
    lambda row: ",".join(status_words(row.node)) + ",Overloaded" * row.is_overloaded,
    lambda row: (worst_first(row.node), not row.is_overloaded),
)
ROLE = Column[NodeFacts]("ROLE", lambda row: role_labels(row.node))
ZONE, POOL, TYPE = _of_node("ZONE", zone_of), _of_node("POOL", pool_of), _of_node("TYPE", instance_type_of)
CPU = _share_column("CPU", lambda row: row.fullness.requested_share("cpu"))
MEM = _share_column("MEM", lambda row: row.fullness.requested_share("memory"))
CPU_USED = _share_column("CPU-USED", lambda row: row.fullness.used_share("cpu"))
MEM_USED = _share_column("MEM-USED", lambda row: row.fullness.used_share("memory"))
PODS = Column[Loaded]("PODS", lambda row: "?" if _pods(row) < 0 else str(_pods(row)), _pods, True, True)
GPU = Column[Loaded]("GPU", _gpu_text, _gpus, True, True)
TAINTS = Column[NodeFacts](
    "TAINTS", lambda row: str(len(row.node.taints)), lambda row: len(row.node.taints), True, True
)
VERSION = Column[NodeFacts](
    "VERSION",
    lambda row: row.node.status.node_info.kubelet_version,
    lambda row: version_sort_key(row.node.status.node_info.kubelet_version),
)
AGE = Column[NodeFacts](
    "AGE",
    lambda row: age_of(row.node.metadata.creation_timestamp),
    lambda row: _youngest_first(row.node.metadata.creation_timestamp),
    is_number=True,
)
CORDONED = Column[NodeFacts](
    "CORDONED", lambda row: closure_text(row.closure) if row.closure else "", _closed_longest, False, True
)

LOAD_COLUMNS = (CPU, MEM, PODS, GPU, CPU_USED, MEM_USED)
WIDE_COLUMNS = (
    _of_node("ARCH", lambda node: node.status.node_info.architecture),
    _of_node("OS-IMAGE", lambda node: node.status.node_info.os_image),
    _of_node("KERNEL", lambda node: node.status.node_info.kernel_version),
    _of_node("INTERNAL-IP", lambda node: node.address("InternalIP")),
    _of_node("EXTERNAL-IP", lambda node: node.address("ExternalIP")),
)
