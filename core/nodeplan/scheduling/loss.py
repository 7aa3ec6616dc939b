"""Nodes that are taken out of service, and the three ways in which that happens."""

from enum import StrEnum

from nodeplan.kube.constraints import CORDON
from nodeplan.kube.node import Effect, Taint

UNREACHABLE = Taint("node.kubernetes.io/unreachable", Effect.NO_EXECUTE.value)


class Loss(StrEnum):
    DRAINED = "drained"
    """Cordoned and emptied. It is still a domain of topology spread."""
    REMOVED = "removed"
    """Deleted, with all its pods."""
    FAILED = "failed"
    """Unreachable. Its pods are marked for deletion, but never finish."""

    @property
    def taints(self) -> tuple[Taint, ...]:
        """Those that the node controller adds."""
        if self is Loss.FAILED:
            return UNREACHABLE, Taint(UNREACHABLE.key, Effect.NO_SCHEDULE.value)
        return (CORDON,) if self is Loss.DRAINED else ()
