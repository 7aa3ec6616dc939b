"""Which nodes would take a pod that does not exist yet, and why the others would not."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from nodeplan.errors import NodeplanError
from nodeplan.kube.constraints import NAME_FIELD, Term
from nodeplan.kube.kinds import without_nulls
from nodeplan.kube.node import Effect, Node
from nodeplan.kube.pod_spec import NodeChoice
from nodeplan.text import counted, listed, suggestion

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_FIELDS = [field.encode_name for field in msgspec.structs.fields(NodeChoice)]
_DEEPEST = 10
"""Levels from a pod's spec to the values of a node affinity, with some to spare."""


class MalformedPodSpec(NodeplanError):
    title = "Problem in a pod's spec"


@dataclass(frozen=True, slots=True)
class Fit:
    accepted: tuple[str, ...]
    refused: Mapping[str, tuple[str, ...]]
    """Node names by reason, the commonest first. A node is under its first reason only."""

    def __str__(self) -> str:
        if self.accepted:
            total = len(self.accepted) + sum(map(len, self.refused.values()))
            return f"fits {len(self.accepted):,} of {counted(total, 'node')}"
        reasons = [f"{reason} ({counted(len(names), 'node')})" for reason, names in self.refused.items()]
        return f"fits no node: {listed(reasons, 3) or 'there are none'}"


def fit(pod_spec: Mapping[str, Any], nodes: Iterable[Node], *, daemon: bool = False) -> Fit:
    """`daemon` is for a DaemonSet's template, whose pods tolerate more. Raises MalformedPodSpec."""
    constraints = _parsed(pod_spec).as_template(daemon=daemon)
    by_reason = defaultdict(list)
    for node in nodes:
        by_reason[constraints.refusal(node)].append(node.name)
    accepted = tuple(by_reason.pop("", ()))
    commonest_first = sorted(by_reason.items(), key=lambda entry: -len(entry[1]))
    return Fit(accepted, {reason: tuple(names) for reason, names in commonest_first})


def _parsed(pod_spec: object) -> NodeChoice:
    if isinstance(pod_spec, Mapping):
        pod_spec = {name: pod_spec.get(name) for name in _FIELDS}
    try:
        spec = msgspec.convert(without_nulls(pod_spec, _DEEPEST), NodeChoice)
    except msgspec.ValidationError as error:
        raise MalformedPodSpec(f"The pod's spec is malformed: {str(error).replace('$.', '')}.") from error
    if faults := list(dict.fromkeys(_faults(spec))):
        raise MalformedPodSpec(f"The pod's spec is malformed: {' '.join(faults)}")
    return spec


def _unknown(what: str, word: str, known: Iterable[str]) -> str:
    return f"unknown {what} {word!r}: use {', '.join(known)}.{suggestion(word, known)}"


def _faults(spec: NodeChoice) -> Iterator[str]:
    """What the API server would refuse, and would otherwise pass here for a pod that fits nowhere."""
    for toleration in spec.tolerations:
        if toleration.operator not in ("", "Equal", "Exists") and not toleration.compares:
            yield _unknown("toleration operator", toleration.operator, ("Equal", "Exists"))
        elif not toleration.key and toleration.operator != "Exists":
            yield "a toleration with no key needs the operator Exists."
        if toleration.effect not in ("", *Effect):
            yield _unknown("toleration effect", toleration.effect, [effect.value for effect in Effect])
    for term in spec.required_affinity.terms if spec.required_affinity else ():
        yield from _term_faults(term)


def _term_faults(term: Term) -> Iterator[str]:
    for requirement in term.requirements:
        if requirement.operator not in _OPERATORS:
            yield _unknown("node affinity operator", requirement.operator, _OPERATORS)
        elif requirement.fault:
            yield requirement.fault
    for requirement in term.match_fields:
        if requirement.key != NAME_FIELD:
            yield f"matchFields takes only {NAME_FIELD}, not {requirement.key!r}."
