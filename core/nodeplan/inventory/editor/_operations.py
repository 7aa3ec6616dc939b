"""Changes to YAML data, apart from how the text is laid out. They give what the edited text must parse to."""

from dataclasses import dataclass
from typing import Any

from nodeplan.files.tree import is_null

Route = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


@dataclass(frozen=True, slots=True)
class Put:
    """Sets the value at the route. The collection that holds it may be missing."""

    route: Route
    value: Any


@dataclass(frozen=True, slots=True)
class Extend:
    """Adds to the end of the list at the route, which may be missing."""

    route: Route
    items: list[Any]


@dataclass(frozen=True, slots=True)
class Drop:
    route: Route


Operation = Put | Extend | Drop


def performed(data: Any, operation: Operation, depth: int = 0) -> Any:
    """A copy along the route, so that what shares a value through an alias keeps the old one."""
    route = operation.route
    if depth == len(route):
        if isinstance(operation, Put):
            return operation.value
        assert isinstance(operation, Extend)
        return [*(() if is_null(data) else data), *operation.items]
    step = route[depth]
    copy: Any = {} if is_null(data) else data.copy()
    if isinstance(operation, Drop) and depth == len(route) - 1:
        del copy[step]
    else:
        copy[step] = performed(copy[step] if isinstance(step, int) else copy.get(step), operation, depth + 1)
    return copy


def means_the_same(expected: Any, found: Any) -> bool:
    """A collection that lost its last item may read as nothing, or be left where it was."""
    if expected == found or (expected in ({}, []) and is_null(found)):
        return True
    if isinstance(expected, dict) and isinstance(found, dict) and expected.keys() <= found.keys():
        return all(
            means_the_same(expected[key], value) if key in expected else value in ({}, [])
            for key, value in found.items()
        )
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return all(map(means_the_same, expected, found))
    return False
