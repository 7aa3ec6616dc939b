"""RFC 6902, without `move` and `copy`."""

from copy import deepcopy
from typing import Any

from nodeplan.cluster.backend.errors import Refused
from nodeplan.cluster.backend.mock._objects import Object


def json_patched(target: Object, operations: list[Any]) -> Object:
    result = deepcopy(target)
    for operation in operations:
        try:
            _perform(result, operation)
        except (LookupError, TypeError, ValueError) as error:
            raise Refused(f"the server rejected the JSON patch at {operation}") from error
    return result


def _perform(content: Object, operation: Object) -> None:
    *above, last = (step.replace("~1", "/").replace("~0", "~") for step in operation["path"].split("/")[1:])
    parent: Any = content
    for step in above:
        parent = parent[int(step) if isinstance(parent, list) else step]
    if isinstance(parent, list):
        last = len(parent) if last == "-" else int(last)
    match operation["op"]:
        case "add" if isinstance(parent, list):
            parent.insert(last, operation["value"])
        case "add" | "replace":
            parent[last] = operation["value"]
        case "remove":
            del parent[last]
        case "test" if parent[last] == operation["value"]:
            pass
        case _:
            raise ValueError(operation["op"])
