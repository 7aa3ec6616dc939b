"""Nodes as a kubelet registers them, and the inventory that gives each three new labels."""

import hashlib

from nodeplan.files.yaml_writer import dump_yaml_documents

PREFIX = "bench.example.com"
FIRST_NOT_READY = 7
_HEARTBEAT = "2026-01-05T10:00:00Z"


def node_names(count):
    return [f"node-{number:0{len(str(count - 1))}}" for number in range(count)]


def new_labels(number, count=3):
    values = {"rack": f"r{number // 40}", "team": f"t{number % 25}", "tier": ("web", "batch")[number % 2]}
    return {f"{PREFIX}/{key}": value for key, value in list(values.items())[:count]}


def inventory(names, labels=3):
    nodes = [{"name": name, "labels": new_labels(number, labels)} for number, name in enumerate(names)]
    return dump_yaml_documents([{"cluster": "bench", "label_prefix": PREFIX, "nodes": nodes}])


def kubelet_node(number, name, images=30, all_ready=False):
    """One in 50 is not ready, so that sorting by status moves rows."""
    zone = f"region-1{'abc'[number % 3]}"
    labels = {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "m6i.4xlarge",
        "topology.kubernetes.io/region": "region-1",
        "topology.kubernetes.io/zone": zone,
    }
    annotations = {
        "node.alpha.kubernetes.io/ttl": "0",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"providerID": f"bench:///{zone}/i-{_digest(name)[:17]}"},
        "status": _status(number, name, images, all_ready or number % 50 != FIRST_NOT_READY),
    }


def _status(number, name, images, is_ready):
    room = {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "110"}
    return {
        "capacity": room,
        "allocatable": room,
        "addresses": [
            {"type": "InternalIP", "address": f"10.0.{number // 250}.{number % 250 + 1}"},
            {"type": "Hostname", "address": name},
        ],
        "conditions": [
            _condition("MemoryPressure", False, "HasSufficientMemory", "has sufficient memory available"),
            _condition("DiskPressure", False, "HasNoDiskPressure", "has no disk pressure"),
            _condition("PIDPressure", False, "HasSufficientPID", "has sufficient PID available"),
            _condition("Ready", is_ready, "Ready", "is posting ready status"),
        ],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "nodeInfo": {
            "architecture": "amd64",
            "bootID": _digest(f"boot {name}")[:36],
            "containerRuntimeVersion": "containerd://2.1.4",
            "kernelVersion": "6.12.40",
            "kubeletVersion": "v1.34.3",
            "machineID": _digest(f"machine {name}")[:32],
            "operatingSystem": "linux",
            "osImage": "Debian GNU/Linux 13 (trixie)",
            "systemUUID": _digest(f"system {name}")[:36],
        },
        "images": [_image((number + offset) % 200) for offset in range(images)],
    }


def _condition(kind, status, reason, message):
    return {
        "type": kind,
        "status": str(status),
        "reason": f"Kubelet{reason}",
        "message": f"kubelet {message}",
        "lastHeartbeatTime": _HEARTBEAT,
        "lastTransitionTime": _HEARTBEAT,
    }


def _image(number):
    name = f"example.invalid/app-{number}"
    return {"names": [f"{name}@sha256:{_digest(name)}", f"{name}:v1.{number}"], "sizeBytes": 10**7 + number}


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()
