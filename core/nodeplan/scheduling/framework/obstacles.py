"""What keeps a pod off one node, and the fixes that would let it in."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from nodeplan.kube.node import Taint
from nodeplan.kube.quantity import spell_amount
from nodeplan.kube.selectors import Requirement
from nodeplan.text import counted


class Cause(StrEnum):
    CORDON = "cordon"
    TAINT = "taint"
    LABEL = "label"
    NODE_NAME = "node_name"
    RESOURCE = "resource"
    PORT = "port"
    VOLUME = "volume"
    SPREAD = "spread"
    POD_AFFINITY = "pod_affinity"
    DEVICE = "device"
    FEATURE = "feature"


class Amount(Struct, frozen=True):
    resource: str
    units: int
    """Millicores for cpu."""

    def __str__(self) -> str:
        return f"{spell_amount(self.resource, self.units)} {self.resource}"


class _Fix(Struct, frozen=True, tag=True):
    pass


class Uncordon(_Fix, frozen=True):
    node: str

    def __str__(self) -> str:
        return f"uncordon {self.node}"


class RemoveTaint(_Fix, frozen=True):
    node: str
    taint: Taint

    def __str__(self) -> str:
        return f"tolerate the taint {self.taint}, or remove it from {self.node}"


class SetLabel(_Fix, frozen=True):
    node: str
    key: str
    value: str | None
    """None removes the label."""
    old: str | None

    def __str__(self) -> str:
        if self.value is None:
            return f"remove the label {self.key} from {self.node}"
        return f"label {self.node} {self.key}={self.value}" + (
            "" if self.old is None else f" (it has {self.old!r})"
        )


class FreeRoom(_Fix, frozen=True):
    node: str
    amount: Amount

    def __str__(self) -> str:
        return f"free {self.amount} on {self.node}"


class LowerRequest(_Fix, frozen=True):
    most: Amount

    def __str__(self) -> str:
        return f"request at most {self.most}"


class AddNodes(Struct, frozen=True):
    count: int
    like: str
    pool: str = ""
    zone: str = ""

    def __str__(self) -> str:
        where = ", ".join(filter(None, [self.pool and f"pool {self.pool}", self.zone]))
        return f"{counted(self.count, 'node')} like {self.like}" + (where and f" ({where})")


class Grow(_Fix, frozen=True):
    nodes: tuple[AddNodes, ...]

    def __str__(self) -> str:
        return f"Add {' and '.join(map(str, self.nodes))}"


class Advice(_Fix, frozen=True):
    """A fix that only a person can carry out."""

    text: str

    def __str__(self) -> str:
        return self.text


Fix = Uncordon | RemoveTaint | SetLabel | FreeRoom | LowerRequest | Grow | Advice


class Obstacle(Struct, frozen=True):
    cause: Cause
    message: str
    """True of every node that has this obstacle, so that nodes can be grouped by it."""
    fixes: tuple[Fix, ...]
    """Any one of them removes the obstacle."""
    key: str = ""
    """The label's key, the taint's `key:Effect`, or the resource."""
    effort: float = 1
    """Ranks fixes: below 1 for a little more of a resource, far above it for what can hardly change."""
    new_node: Amount | Requirement | None = None
    """What a node must have, where this one cannot be given it. The fixes are then to the pod."""


def smallest_change(obstacles: Sequence[Obstacle]) -> str:
    """The words for removing all the obstacles of one node."""
    fixes = [", or ".join(map(str, obstacle.fixes)) for obstacle in obstacles]
    wanted = " and ".join(str(obstacle.new_node) for obstacle in obstacles if obstacle.new_node)
    ways = [wanted and f"add a node with {wanted}", "; and ".join(fixes) if all(fixes) else ""]
    return "; or else ".join(filter(None, ways))
