"""What the API server refuses in an object's metadata and a node's taints."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from nodeplan.cluster.backend.mock._objects import Head
from nodeplan.kube.node import Node, Taint
from nodeplan.kube.syntax import (
    MOST_ANNOTATION_BYTES,
    check_annotation_key,
    check_effect,
    check_key,
    check_subdomain,
    check_value,
)


class Violation(NamedTuple):
    path: tuple[str | int, ...]
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path[:2]))}: {self.message}"


def metadata_violations(head: Head) -> Iterator[Violation]:
    labels, annotations = head.metadata.labels, head.metadata.annotations
    for key, value in labels.items():
        if message := _fault(check_key, key) or _fault(check_value, value):
            yield Violation(("metadata", "labels", key), message)
    for key in annotations:
        if message := _fault(check_annotation_key, key):
            yield Violation(("metadata", "annotations", key), message)
    if (
        sum(len(key.encode()) + len(value.encode()) for key, value in annotations.items())
        > MOST_ANNOTATION_BYTES
    ):
        yield Violation(
            ("metadata", "annotations"), f"Too long: may not be more than {MOST_ANNOTATION_BYTES} bytes."
        )


def node_violations(node: Node) -> Iterator[Violation]:
    if message := _fault(lambda name: check_subdomain(name, "node name"), node.name):
        yield Violation(("metadata", "name"), message)
    seen = set()
    for index, taint in enumerate(node.taints):
        if message := _taint_fault(taint):
            yield Violation(("spec", "taints", index), message)
        elif taint.identity in seen:
            message = f"{taint.identity} is there twice: taints must be unique by key and effect pair."
            yield Violation(("spec", "taints", index), message)
        seen.add(taint.identity)


def _taint_fault(taint: Taint) -> str:
    return (
        _fault(check_key, taint.key) or _fault(check_value, taint.value) or _fault(check_effect, taint.effect)
    )


def _fault(check: Callable[[str], object], text: str) -> str:
    try:
        check(text)
    except ValueError as error:
        return str(error)
    return ""
