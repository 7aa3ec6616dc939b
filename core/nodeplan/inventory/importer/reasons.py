"""Why an import leaves a key out."""

from enum import Enum
from typing import NamedTuple

from nodeplan.kube.node import Field


class Rule(Enum):
    """The least certain first, since those are the ones to check."""

    SOME_OF_POOL = "only some nodes of the pool {} have it"
    PASSING_STATE = "its name tells of a passing state"
    TIME_ADDED = "it has timeAdded, as a controller's taints do"
    DOUBTFUL = "it may be secret or a program's state"
    SIBLING = "it shares its domain with {}, which a program keeps"
    ECHO = "it repeats the node's own name, address or version"
    PER_NODE = "each node of the pool {} has its own value, which looks generated"
    GENERATED = "its value is a generated id or a time"
    PROGRAM = "set by {}"
    CLAIMED = "claimed by {}"
    ONE_POD = "the node is made for one pod"
    POOL_LABEL = "it names a provider's node pool"
    VENDOR = "a well-known key of a provider or a program"
    KUBERNETES = "a key of Kubernetes itself"
    BOOKKEEPING = "nodeplan's own record"


class Reason(NamedTuple):
    rule: Rule
    subject: str = ""

    def __str__(self) -> str:
        return self.rule.value.format(self.subject)


class LeftOut(NamedTuple):
    field: Field
    key: str
    """A taint's is `key:Effect`."""
    reason: Reason
    nodes: int
