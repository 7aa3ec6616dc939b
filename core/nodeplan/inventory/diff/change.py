"""One difference between a node and what is wanted of it."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from nodeplan.inventory.diff.ownership import Key
from nodeplan.kube.node import Field, Node
from nodeplan.steps import Operation


@dataclass(frozen=True, slots=True)
class Change:
    node: str
    field: Field
    operation: Operation
    key: str
    """A taint's key is `key:Effect`."""
    value: str | None = None
    """None for a removal."""
    old: str | None = None
    """None for an addition."""
    record_key: str = dataclasses.field(default="", compare=False, repr=False)
    """The annotation in which its ownership is recorded, if any."""
    inventory: str = dataclasses.field(default="", compare=False, repr=False)
    """The name under which it is recorded there."""

    @classmethod
    def between(
        cls,
        node: str,
        field: Field,
        key: str,
        old: str | None,
        value: str | None,
        record_key: str,
        inventory: str = "",
    ) -> "Change":
        return cls(node, field, operation_between(old, value), key, value, old, record_key, inventory)

    @property
    def target(self) -> Key:
        return self.field, self.key

    @property
    def description(self) -> str:
        """The same for equal changes on different nodes."""
        kind = "" if self.field is Field.LABEL else f"{self.field} "
        was = f" (was {self.old or '<empty>'})" if self.operation is Operation.UPDATE else ""
        return f"{kind}{self.field.spell(self.key, self.value)}{was}"

    def __str__(self) -> str:
        return f"[{self.operation.sign}] {self.node}: {self.description}"

    def found_on(self, node: Node) -> str | None:
        return node.values(self.field).get(self.key)

    def as_json(self) -> dict[str, Any]:
        return {
            "node": self.node,
            "field": self.field.value,
            "operation": self.operation.value,
            "key": self.key,
            "value": self.value,
            "old": self.old,
        }


def operation_between(old: str | None, value: str | None) -> Operation:
    """The operation that leads from one value to another. With equal values, only the ownership changes."""
    if old == value:
        return Operation.ADOPT
    if old is None:
        return Operation.ADD
    return Operation.REMOVE if value is None else Operation.UPDATE


def new_values(changes: Iterable[Change]) -> dict[Field, dict[str, str | None]]:
    """What to set, or remove by None, for each field that has any."""
    values: dict[Field, dict[str, str | None]] = {}
    for change in changes:
        if change.operation is not Operation.ADOPT:
            values.setdefault(change.field, {})[change.key] = change.value
    return values
