"""Paged lists. Every page of one list comes from the snapshot taken for its first."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import count

import msgspec

from nodeplan.cluster.backend.errors import Expired, Refused
from nodeplan.cluster.backend.mock._objects import decoded, encoded, head_of
from nodeplan.cluster.backend.mock._store import Store
from nodeplan.kube.kinds import dig
from nodeplan.kube.resources import Resource
from nodeplan.kube.selectors import Selector

MOST_OPEN_LISTS = 32
_SCANNED_BETWEEN_YIELDS = 500
_SELECTABLE = {
    "Node": ("spec.unschedulable",),
    "Pod": ("spec.nodeName", "spec.restartPolicy", "spec.schedulerName", "status.phase"),
    "Namespace": ("status.phase",),
    "Secret": ("type",),
    "Event": (
        "reason",
        "type",
        *(f"involvedObject.{field}" for field in ("apiVersion", "kind", "namespace", "name", "uid")),
    ),
}

_Test = Callable[[bytes], bool]


class Lister:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[str, tuple[int, Sequence[bytes]]] = {}
        self._numbers = count(1)

    async def page(self, resource: Resource, limit: int, token: str, labels: str, fields: str) -> bytes:
        tests = [*_label_tests(labels), *(_field_test(resource, term) for term in fields.split(",") if term)]
        number, _, start = (token or self._start(resource)).partition(":")
        if not start.isdecimal():
            raise Refused(f"invalid continue token {token!r}")
        if number not in self._open:
            raise Expired("The provided continue parameter is too old to display a consistent list result.")
        version, objects = self._open[number]
        items: list[msgspec.Raw] = []
        position = int(start)
        while position < len(objects) and not 0 < limit <= len(items):
            if all(test(objects[position]) for test in tests):
                items.append(msgspec.Raw(objects[position]))
            position += 1
            if position % _SCANNED_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)
        metadata = {"resourceVersion": str(version)}
        if position < len(objects):
            metadata["continue"] = f"{number}:{position}"
        else:
            self._open.pop(number, None)
        kind = f"{resource.kind}List"
        return encoded(
            {"apiVersion": resource.api_version, "kind": kind, "metadata": metadata, "items": items}
        )

    def _start(self, resource: Resource) -> str:
        number = str(next(self._numbers))
        self._open[number] = (self._store.version, self._store.snapshot(resource))
        if len(self._open) > MOST_OPEN_LISTS:
            del self._open[next(iter(self._open))]
        return f"{number}:0"


def _label_tests(text: str) -> list[_Test]:
    try:
        selector = Selector.parse(text)
    except ValueError as error:
        raise Refused(f"unable to parse requirement: {error}") from error
    return [lambda content: selector.matches(head_of(content).metadata.labels)] if text else []


def _field_test(resource: Resource, term: str) -> _Test:
    field, equals, wanted = term.replace("==", "=").partition("=")
    negated, field = field.endswith("!"), field.removesuffix("!")
    if not equals or field not in (
        "metadata.name",
        "metadata.namespace",
        *_SELECTABLE.get(resource.kind, ()),
    ):
        raise Refused(f"field label not supported: {field}")
    path = field.split(".")
    if field == "spec.unschedulable":
        return lambda content: (str(bool(dig(decoded(content), *path))).lower() == wanted) != negated
    # Most objects do not hold the text at all, which is far quicker to see than to decode them.
    text = encoded(wanted) if wanted else b""
    return lambda content: (text in content and (dig(decoded(content), *path) or "") == wanted) != negated
