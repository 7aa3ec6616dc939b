"""What the API server refuses in an object's metadata and a node's taints."""

from collections.abc import Callable, Iterator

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


def metadata_violations(head: Head) -> Iterator[str]:
    labels, annotations = head.metadata.labels, head.metadata.annotations
    for key, value in labels.items():
        if message := _fault(check_key, key) or _fault(check_value, value):
            yield f"metadata.labels: {message}"
    for key in annotations:
        if message := _fault(check_annotation_key, key):
            yield f"metadata.annotations: {message}"
    if (
        sum(len(key.encode()) + len(value.encode()) for key, value in annotations.items())
        > MOST_ANNOTATION_BYTES
    ):
        yield f"metadata.annotations: Too long: may not be more than {MOST_ANNOTATION_BYTES} bytes."


def node_violations(node: Node) -> Iterator[str]:
    if message := _fault(lambda name: check_subdomain(name, "node name"), node.name):
        yield f"metadata.name: {message}"
    seen = set()
    for taint in node.taints:
        if message := _taint_fault(taint):
            yield f"spec.taints: {message}"
        elif taint.identity in seen:
            message = f"{taint.identity} is there twice: taints must be unique by key and effect pair."
            yield f"spec.taints: {message}"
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
