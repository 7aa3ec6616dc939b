"""Kubernetes objects for tests, as the API takes them."""

import json

import msgspec

from nodeplan.kube.node import Node
from nodeplan.kube.syntax import parse_taint


def node_object(name, labels=None, taints=(), annotations=None, *, ready=True):
    """Taints are dicts, or text in kubectl's spelling."""
    room = {"cpu": "64", "memory": "256Gi", "pods": "500"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": dict(labels or {}), "annotations": dict(annotations or {})},
        "spec": {
            "taints": [
                msgspec.to_builtins(parse_taint(taint)) if isinstance(taint, str) else taint
                for taint in taints
            ]
        },
        "status": {
            "conditions": [{"type": "Ready", "status": str(ready)}],
            "capacity": room,
            "allocatable": room,
            "nodeInfo": {"kubeletVersion": "v1.34.3"},
        },
    }


def live_node(name, labels=None, taints=(), annotations=None):
    node = node_object(name, labels, taints, annotations)
    node["metadata"] |= {"uid": f"uid-{name}", "resourceVersion": "1"}
    return msgspec.convert(node, Node)


def whole_cluster(objects):
    """The text of a file for `--mock` that holds all that the cluster has."""
    header = {"apiVersion": "v1", "kind": "List", "snapshot": {"version": 1, "kinds": "all"}}
    return json.dumps(header | {"items": list(objects)})
