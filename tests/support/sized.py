"""Nodes and pods of a given size and health, as the API takes them."""

from datetime import UTC, datetime, timedelta

from tests.support.objects import node_object
from tests.support.workloads import pod_object


def ago(**span):
    return f"{datetime.now(UTC) - timedelta(**span):%Y-%m-%dT%H:%M:%SZ}"


def container(name="main", limits=None, **requests):
    resources = {"requests": requests} | ({"limits": limits} if limits else {})
    return {"name": name, "image": "example.invalid/pause", "resources": resources}


def sized_node(name, labels=None, taints=(), *, cpu="4", memory="8Gi", more=None):
    node = node_object(name, labels, taints)
    room = {"cpu": cpu, "memory": memory, "pods": "110", **(more or {})}
    node["status"] |= {"capacity": room, "allocatable": room}
    return node


def sized_pod(name, node="", *, cpu="1", memory="1Gi", **more):
    phase = "Running" if node else "Pending"
    return pod_object(
        name, node, **({"phase": phase, "containers": [container(cpu=cpu, memory=memory)]} | more)
    )


def with_condition(node, kind, status, reason="", message=""):
    condition = {"type": kind, "status": status, "reason": reason, "message": message}
    condition |= {"lastHeartbeatTime": ago(minutes=7), "lastTransitionTime": ago(hours=3)}
    node["status"]["conditions"] = [
        *(it for it in node["status"]["conditions"] if it["type"] != kind),
        condition,
    ]
    return node


def node_event(node, reason, message, **more):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{node}.{reason.lower()}", "namespace": "default"},
        "involvedObject": {"kind": "Node", "name": node, "uid": node},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "lastTimestamp": ago(minutes=5),
        "source": {"component": "kubelet"},
        **more,
    }


def node_metrics(node, cpu, memory):
    kind = {"apiVersion": "metrics.k8s.io/v1beta1", "kind": "NodeMetrics"}
    return kind | {"metadata": {"name": node}, "usage": {"cpu": cpu, "memory": memory}}
