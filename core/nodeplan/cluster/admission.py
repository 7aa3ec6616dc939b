"""What the API server goes by when it admits a pod. It is read only for workloads that are proposed."""

from typing import Any

from msgspec import field

from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.kube import resources
from nodeplan.kube.constraints import Toleration
from nodeplan.kube.node import Quantities, Wire


class Limits(Wire, frozen=True):
    """One item of a LimitRange."""

    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}

    @property
    def default_limits(self) -> Quantities:
        """As the server fills them in when it stores the LimitRange. So does `default_requests`."""
        return self.max | self.default if self.type == "Container" else {}

    @property
    def default_requests(self) -> Quantities:
        return self.min | self.default_limits | self.default_request if self.type == "Container" else {}


class _LimitRangeSpec(Wire, frozen=True):
    limits: tuple[Limits, ...] = ()


class LimitRange(Wire, frozen=True):
    metadata: Metadata
    spec: _LimitRangeSpec = _LimitRangeSpec()


class PriorityClass(Wire, frozen=True):
    metadata: Metadata
    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class _Overhead(Wire, frozen=True):
    pod_fixed: Quantities = {}


class _Scheduling(Wire, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Wire, frozen=True):
    metadata: Metadata
    overhead: _Overhead = field(default_factory=_Overhead)
    scheduling: _Scheduling = field(default_factory=_Scheduling)


LIMIT_RANGE_KIND: Kind[LimitRange] = Kind(resources.LIMIT_RANGES, LimitRange, lambda wire: wire)
PRIORITY_CLASS_KIND: Kind[PriorityClass] = Kind(resources.PRIORITY_CLASSES, PriorityClass, lambda wire: wire)
RUNTIME_CLASS_KIND: Kind[RuntimeClass] = Kind(resources.RUNTIME_CLASSES, RuntimeClass, lambda wire: wire)
ADMISSION_KINDS: tuple[Kind[Any], ...] = (LIMIT_RANGE_KIND, PRIORITY_CLASS_KIND, RUNTIME_CLASS_KIND)
