"""What a namespace adds to scheduling: its labels, its quotas and its claims on devices."""

from fractions import Fraction
from typing import NamedTuple

from msgspec import field

from nodeplan.cluster.kind import Kind, Metadata
from nodeplan.kube import resources
from nodeplan.kube.constraints import Affinity
from nodeplan.kube.needs import Needs
from nodeplan.kube.node import Quantities, Wire
from nodeplan.kube.quantity import parse_quantity
from nodeplan.kube.selectors import Requirement

NAME_LABEL = "kubernetes.io/metadata.name"
_COMPUTE = ("pods", "count/pods", "cpu", "memory", "ephemeral-storage", "requests.", "limits.", "hugepages-")


class Quota(NamedTuple):
    namespace: str
    name: str
    is_exceeded: bool
    """Whether more is in use than it allows, so that a pod that goes may not be let in again."""
    free: tuple[tuple[str, Fraction], ...] = ()
    """What is left of each limit. Empty for a quota with scopes, which may not count a given pod."""
    hard: Quantities = {}
    used: Quantities = {}
    scopes: tuple[Requirement, ...] = ()
    """Each with the scope's name as its key."""

    def lacks_for(self, needs: Needs) -> str:
        """The first limit that one more such pod would pass, if there is any."""
        asked = {"pods": 1, "count/pods": 1} | {f"limits.{name}": amount for name, amount in needs.limits}
        asked |= {
            f"{prefix}{name}": amount for name, amount in needs.requests for prefix in ("", "requests.")
        }
        for name, left in self.free:
            if name in asked and asked[name] > left * (1000 if name.rpartition(".")[2] == "cpu" else 1):
                return name
        return ""


class DeviceClaim(NamedTuple):
    is_allocated: bool
    nodes: Affinity | None
    users: tuple[str, ...]
    """The names of the pods for which it is reserved."""


class _Namespace(Wire, frozen=True):
    metadata: Metadata


class _QuotaStatus(Wire, frozen=True):
    hard: Quantities = {}
    used: Quantities = {}


class _Scope(Wire, frozen=True):
    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class _ScopeSelector(Wire, frozen=True):
    match_expressions: tuple[_Scope, ...] = ()


class _QuotaSpec(_QuotaStatus, frozen=True):
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class _Quota(Wire, frozen=True):
    metadata: Metadata
    spec: _QuotaSpec = field(default_factory=_QuotaSpec)
    status: _QuotaStatus = field(default_factory=_QuotaStatus)


def _quota(wire: _Quota) -> Quota:
    hard, used = wire.status.hard | wire.spec.hard, wire.status.used
    names = [name for name in hard if name.startswith(_COMPUTE) and name != "requests.storage"]
    scopes = (*map(_Scope, wire.spec.scopes), *wire.spec.scope_selector.match_expressions)
    rules = tuple(Requirement(each.scope_name, each.operator, each.values) for each in scopes)
    quota = Quota(wire.metadata.namespace, wire.metadata.name, True, (), hard, used, rules)
    try:
        free = tuple((name, parse_quantity(hard[name]) - parse_quantity(used.get(name, 0))) for name in names)
    except ValueError:
        return quota
    return quota._replace(is_exceeded=any(left < 0 for _, left in free), free=() if scopes else free)


class _Allocation(Wire, frozen=True):
    node_selector: Affinity | None = None


class _User(Wire, frozen=True):
    name: str = ""


class _DeviceStatus(Wire, frozen=True):
    allocation: _Allocation | None = None
    reserved_for: tuple[_User, ...] = ()


class _DeviceClaim(Wire, frozen=True):
    metadata: Metadata
    status: _DeviceStatus = _DeviceStatus()


def _device_claim(wire: _DeviceClaim) -> DeviceClaim:
    allocation = wire.status.allocation
    nodes = allocation.node_selector if allocation else None
    return DeviceClaim(allocation is not None, nodes, tuple(user.name for user in wire.status.reserved_for))


class _DeviceClassSpec(Wire, frozen=True):
    extended_resource_name: str = ""


class _DeviceClass(Wire, frozen=True):
    metadata: Metadata
    spec: _DeviceClassSpec = _DeviceClassSpec()


NAMESPACE_LABELS_KIND: Kind[dict[str, str]] = Kind(
    resources.NAMESPACES, _Namespace, lambda wire: wire.metadata.labels
)
QUOTA_KIND = Kind(resources.RESOURCE_QUOTAS, _Quota, _quota)
DEVICE_CLAIM_KIND = Kind(resources.RESOURCE_CLAIMS, _DeviceClaim, _device_claim, is_optional=True)
DEVICE_CLASS_KIND: Kind[str] = Kind(
    resources.DEVICE_CLASSES, _DeviceClass, lambda wire: wire.spec.extended_resource_name, is_optional=True
)
"""For each class, the extended resource that its devices stand for, if any."""
