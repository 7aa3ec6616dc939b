"""What a pod asks of a node, and how the scheduler and the controllers of Kubernetes 1.34 check it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from msgspec import field

from nodeplan.kube.node import Effect, Node, Taint, Wire
from nodeplan.kube.selectors import Requirement

NAME_FIELD = "metadata.name"
"""The one field that `matchFields` may name."""

TaintPattern = tuple[str, str | None, str]
"""Key, value and effect. An empty key or effect stands for any, as does None for the value."""

_DECIMAL = re.compile("0|-?[1-9][0-9]*")
"""Unlike a selector, a toleration compares no number that has a plus sign or a leading zero."""

CORDON = Taint("node.kubernetes.io/unschedulable", Effect.NO_SCHEDULE.value)
UNREACHABLE = Taint("node.kubernetes.io/unreachable", Effect.NO_EXECUTE.value)


@lru_cache(maxsize=4096)
def patterns_of(taint: Taint) -> frozenset[TaintPattern]:
    """Every pattern that tolerates the taint."""
    return frozenset(product((taint.key, ""), (taint.value, None), (taint.effect, "")))


class Toleration(Wire, frozen=True, cache_hash=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    @property
    def pattern(self) -> TaintPattern:
        """The taints that it tolerates. One that `compares` tolerates only some of them."""
        return self.key, None if self.operator == "Exists" or self.compares else self.value, self.effect

    @property
    def compares(self) -> bool:
        """Gt and Lt, which Kubernetes has from 1.35 behind a feature gate."""
        return self.operator in ("Gt", "Lt")

    def tolerates(self, taint: Taint) -> bool:
        if self.compares and not (_DECIMAL.fullmatch(self.value) and _DECIMAL.fullmatch(taint.value)):
            return False
        return self.pattern in patterns_of(taint) and (
            not self.compares or Requirement("", self.operator, (self.value,)).matches({"": taint.value})
        )


def _tolerating(effect: Effect, *conditions: str) -> tuple[Toleration, ...]:
    return tuple(Toleration(f"node.kubernetes.io/{name}", "Exists", "", effect.value) for name in conditions)


ADMITTED_TOLERATIONS = _tolerating(Effect.NO_EXECUTE, "not-ready", "unreachable")
"""Every new pod gets these: from its DaemonSet for good, otherwise from admission for a while."""

DAEMON_TOLERATIONS = ADMITTED_TOLERATIONS + _tolerating(
    Effect.NO_SCHEDULE, "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"
)
HOST_NETWORK_TOLERATIONS = _tolerating(Effect.NO_SCHEDULE, "network-unavailable")

PASSING_TOLERATIONS = tuple(
    Toleration(key, "Exists")
    for key in dict.fromkeys(each.key for each in (*DAEMON_TOLERATIONS, *HOST_NETWORK_TOLERATIONS))
)
"""For the taints of a cordon and of a node's conditions, which go when the node is back in service."""

ANY_NO_SCHEDULE = Toleration(operator="Exists", effect=Effect.NO_SCHEDULE.value)
"""For whatever the scheduler has no say in: a pod that runs already, or one that names its node."""


class Term(Wire, frozen=True):
    """Requirements that must all hold. A term with none matches no node."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return self.match_expressions + self.match_fields

    def matches(self, node: Node) -> bool:
        return (
            bool(self.requirements)
            and all(requirement.matches(node.labels) for requirement in self.match_expressions)
            and all(requirement.matches({NAME_FIELD: node.name}) for requirement in self.match_fields)
        )

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements)) or "(an empty term)"


class Affinity(Wire, frozen=True, cache_hash=True):
    """Terms of which one must match."""

    terms: tuple[Term, ...] = field(default=(), name="nodeSelectorTerms")

    def matches(self, node: Node) -> bool:
        return any(term.matches(node) for term in self.terms)

    def __str__(self) -> str:
        return " or ".join(map(str, self.terms)) or "(no term)"


@lru_cache(maxsize=4096)
def _unmatched(field_name: str, rule: Requirement | Affinity) -> str:
    """Remembered, since thousands of nodes fail one rule and wording it costs more than checking it."""
    return f"{field_name} {rule} does not match"


class Eviction(NamedTuple):
    taint: Taint
    tolerated_for: int | None
    """Seconds, or None if the taint is not tolerated at all."""

    @property
    def after_seconds(self) -> int:
        return self.tolerated_for or 0

    def __str__(self) -> str:
        extent = "not tolerated" if self.tolerated_for is None else f"tolerated for {self.tolerated_for} s"
        return f"taint {self.taint} is {extent}"


def barring_taints(node: Node, *, cordon: bool = True) -> list[Taint]:
    """Those that keep new pods away. The scheduler treats a cordon as one, even before it is mirrored."""
    taints = [taint for taint in node.taints if taint.effect != Effect.PREFER_NO_SCHEDULE]
    return [CORDON, *taints] if cordon and node.spec.unschedulable else taints


class Constraints(Wire, frozen=True, cache_hash=True):
    selector: tuple[Requirement, ...] = ()
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    node_name: str = ""
    """Set only where a template names its node."""

    def mismatch(self, node: Node) -> str:
        """Why the pod does not select the node. Empty if it does."""
        if self.node_name and self.node_name != node.name:
            return f"nodeName is {self.node_name}"
        for requirement in self.selector:
            if not requirement.matches(node.labels):
                return _unmatched("nodeSelector", requirement)
        if self.affinity is not None and not self.affinity.matches(node):
            return _unmatched("node affinity", self.affinity)
        return ""

    def refusal(self, node: Node) -> str:
        """Why a new pod cannot go to the node. Empty if it can."""
        if mismatch := self.mismatch(node):
            return mismatch
        for taint in barring_taints(node):
            if not self.tolerates(taint):
                return "the node is cordoned" if taint is CORDON else f"taint {taint} is not tolerated"
        return ""

    def eviction(self, taints: Iterable[Taint]) -> Eviction | None:
        """Which taint makes the taint-eviction controller delete the pod soonest, if any does."""
        soonest = None
        for taint in taints:
            if taint.effect != Effect.NO_EXECUTE:
                continue
            toleration = self._toleration_of(taint)
            if toleration is None:
                return Eviction(taint, None)
            seconds = toleration.toleration_seconds
            if seconds is not None and (soonest is None or seconds < soonest.after_seconds):
                soonest = Eviction(taint, max(seconds, 0))
        return soonest

    def tolerates(self, taint: Taint) -> bool:
        return self._toleration_of(taint) is not None

    def tolerating(self, *more: Toleration) -> "Constraints":
        return Constraints(self.selector, self.affinity, self.tolerations + more, self.node_name)

    def _toleration_of(self, taint: Taint) -> Toleration | None:
        # The controller takes the first that matches, not the most generous.
        return next((toleration for toleration in self.tolerations if toleration.tolerates(taint)), None)
