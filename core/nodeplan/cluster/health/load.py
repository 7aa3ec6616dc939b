"""How full nodes are: what their pods request, and what the metrics API says they use."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from nodeplan.cluster.backend.errors import NotFound
from nodeplan.cluster.backend.protocol import Backend
from nodeplan.cluster.backend.replies import decode
from nodeplan.cluster.listing import list_all
from nodeplan.cluster.pods import Pod
from nodeplan.kube.node import Node, Quantities, Wire
from nodeplan.kube.quantity import in_units, thousandths
from nodeplan.kube.resources import NODE_METRICS, POD_METRICS
from nodeplan.tasks import concurrently

OVERLOADED = 0.9
"""From this share of its cpu or memory in use, a node is in trouble."""
_READS_AT_A_TIME = 8

Amounts = dict[str, int]
"""By resource: cpu in millicores, all else in whole units."""


class _Name(Wire, frozen=True):
    name: str


class NodeMetrics(Wire, frozen=True):
    metadata: _Name
    usage: Quantities = {}


async def read_usage(backend: Backend) -> dict[str, Amounts]:
    """By node. Raises NotFound where nothing serves the API."""
    usage = {}
    for metrics in await list_all(backend, NODE_METRICS, NodeMetrics):
        # A node whose figures cannot be read shows none, as one that reports none.
        with suppress(ValueError):
            usage[metrics.metadata.name] = amounts(metrics.usage)
    return usage


class _ContainerMetrics(Wire, frozen=True):
    usage: Quantities = {}


class _PodMetrics(Wire, frozen=True):
    containers: tuple[_ContainerMetrics, ...] = ()


async def read_pod_usage(backend: Backend, pods: Sequence[Pod]) -> dict[str, Amounts]:
    """By `namespace/name`, for the pods that report any. One by one, as the API cannot list by node."""

    async def read(pod: Pod) -> Amounts | None:
        try:
            metrics = decode(await backend.get(POD_METRICS, pod.name, pod.namespace), _PodMetrics)
            return _sum(amounts(container.usage) for container in metrics.containers)
        except (NotFound, ValueError):
            return None

    found = await concurrently(read, pods, _READS_AT_A_TIME)
    return {pod.full_name: usage for pod, usage in zip(pods, found, strict=True) if usage}


def amounts(written: Quantities) -> Amounts:
    """Raises ValueError."""
    return {name: in_units(name, thousandths(str(amount))) for name, amount in written.items()}


_GPU_NAMES = ("gpu", "gpu.shared")
_INTEL_GPUS = ("gpu.intel.com/i915", "gpu.intel.com/xe")


class Fullness(NamedTuple):
    """Amounts by resource: cpu in millicores, all else in whole units."""

    allocatable: Mapping[str, int]
    requested: Mapping[str, int] | None
    """None unless every pod that counts was read."""
    used: Mapping[str, int] | None = None

    def requested_share(self, resource: str) -> float | None:
        return self._share(self.requested, resource)

    def used_share(self, resource: str) -> float | None:
        return self._share(self.used, resource)

    @property
    def fullest_share(self) -> float | None:
        """What is requested of cpu, memory or pods. A device that is all taken is as it should be."""
        shares = map(self.requested_share, ("cpu", "memory", "pods"))
        return max((share for share in shares if share is not None), default=None)

    @property
    def is_overloaded(self) -> bool:
        return any((self.used_share(resource) or 0) >= OVERLOADED for resource in ("cpu", "memory"))

    def _share(self, amounts: Mapping[str, int] | None, resource: str) -> float | None:
        whole = self.allocatable.get(resource)
        return amounts.get(resource, 0) / whole if whole and amounts is not None else None


def allocatable_of(node: Node) -> Mapping[str, int]:
    """Empty if it cannot be read, which leaves every share unknown."""
    written = node.status.allocatable or node.status.capacity
    return _parsed(tuple(written), tuple(map(str, written.values())))


# A sort by load asks for every node's, and machines of one type report the same.
@lru_cache(maxsize=8192)
def _parsed(resources: tuple[str, ...], quantities: tuple[str, ...]) -> Mapping[str, int]:
    try:
        return amounts(dict(zip(resources, quantities, strict=True)))
    except ValueError:
        return {}


@lru_cache(maxsize=256)
def is_gpu(resource: str) -> bool:
    """Whole devices and their slices, but not the memory or the cores that some plugins offer beside them."""
    name = resource.partition("/")[2]
    return name in _GPU_NAMES or name.startswith("mig-") or resource in _INTEL_GPUS


def gpus_in(amounts: Mapping[str, int]) -> int:
    return sum([amount for resource, amount in amounts.items() if is_gpu(resource)])


def summed(parts: Iterable[Fullness]) -> Fullness:
    """A total that would leave out a node is unknown."""
    every = list(parts)
    return Fullness(
        _sum([part.allocatable for part in every]) or {},
        _sum([part.requested for part in every]),
        _sum([part.used for part in every]),
    )


def _sum(parts: Iterable[Mapping[str, int] | None]) -> dict[str, int] | None:
    total = Counter[str]()
    for part in parts:
        if part is None:
            return None
        total.update(part)
    return dict(total)
