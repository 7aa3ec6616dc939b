"""Label selectors: kubectl's text form, and the requirements that it shares with affinity and budgets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from nodeplan.kube.node import Wire
from nodeplan.kube.syntax import check_key, check_value

_INTEGER = re.compile(r"[+-]?[0-9]+")
_TERM = re.compile(
    r"""\s*(?:
        !\s*(?P<absent>[^\s,=!<>()]+)
      | (?P<key>[^\s,=!<>()]+)
        (?: \s*(?P<sign>==|=|!=|<|>)\s*(?P<value>[^\s,=!<>()]*)
          | \s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\) )?
    )\s*(?:,(?!\s*\Z)|\Z)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


def _as_int64(text: str) -> int | None:
    number = int(text) if len(text) < 100 and _INTEGER.fullmatch(text) else None
    return number if number is not None and -(2**63) <= number < 2**63 else None


class Requirement(Wire, frozen=True):
    """One item of `matchExpressions`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                actual, bound = _as_int64(value), _as_int64(self.values[0])
                if actual is None or bound is None:
                    return False
                return actual > bound if self.operator == "Gt" else actual < bound
        return False

    @property
    def fault(self) -> str:
        """Why it has no meaning. Empty if it has one."""
        match self.operator:
            case "Exists" | "DoesNotExist":
                return ""
            case "In" | "NotIn":
                return "" if self.values else f"{self.operator} on {self.key!r} needs at least one value."
            case "Gt" | "Lt":
                return (
                    ""
                    if len(self.values) == 1
                    else f"{self.operator} on {self.key!r} needs exactly one value."
                )
        return f"{self.operator!r} is not an operator of selectors."

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        signs = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}
        if len(self.values) == 1 and self.operator in signs:
            return f"{self.key}{signs[self.operator]}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


@dataclass(frozen=True, slots=True)
class Selector:
    """Requirements that must all hold. With none, everything matches."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, text: str, *, any_values: bool = False) -> "Selector":
        """Raises ValueError. `any_values` is for annotations, whose values follow no rule."""
        requirements = []
        position = 0
        while text[position:].strip():
            term = _TERM.match(text, position)
            if term is None:
                raise ValueError(
                    f"{text!r} is not a selector. Write terms such as tier=web, tier!=web, "
                    "tier in (web,batch), tier or !tier, joined by commas."
                )
            requirements.append(_requirement(term, any_values))
            position = term.end()
        return cls(tuple(requirements))

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(requirement.key for requirement in self.requirements)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


class LabelSelector(Wire, frozen=True):
    """A selector as objects hold it."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def selector(self) -> Selector:
        return Selector(as_requirements(self.match_labels) + self.match_expressions)


def as_requirements(labels: Mapping[str, str]) -> tuple[Requirement, ...]:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def _requirement(term: re.Match[str], any_values: bool) -> Requirement:
    key = check_key(term["absent"] or term["key"])
    operator = _OPERATORS.get(term["sign"] or term["word"])
    if operator is None:
        return Requirement(key, "DoesNotExist" if term["absent"] else "Exists")
    values = [term["value"]] if term["sign"] else [value.strip() for value in term["values"].split(",")]
    if operator in ("Gt", "Lt") and _as_int64(values[0]) is None:
        raise ValueError(f"'{key}{term['sign']}' needs a whole number, not {values[0]!r}.")
    return Requirement(key, operator, tuple(values if any_values else map(check_value, values)))
