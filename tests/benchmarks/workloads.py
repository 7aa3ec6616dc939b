"""Running workloads for a whole fleet: a few objects made by the API server, and copies of them in etcd.

A copy differs only in names and UIDs of the same length, so the stored bytes need no decoding.
"""

import hashlib
import uuid
from collections import defaultdict

from tests.support.workloads import budget_object, path_of

DAEMON_SETS, REPLICAS, TEAMS = 2, 20, 10
_SIZES = [("100m", "256Mi"), ("250m", "512Mi"), ("500m", "2Gi")]
_HASH, _OWNER, _TIME = "5d9c7b6f48", "00000000-0000-4000-8000-000000000000", "2026-01-05T10:00:00Z"


def add_workloads(server, etcd, names, pods_a_node):
    """Each node gets two DaemonSets' pods. The rest are Deployments with budgets. Gives stored pods."""
    for team in ["q", *range(TEAMS)]:
        server.request("POST", "/api/v1/namespaces", {"metadata": {"name": f"team-{team}"}})
    copier = _Copier(server, etcd, any_node="q" * len(names[0]))
    for number in range(DAEMON_SETS):
        place = {"team-q": "team-0", "agent-q": f"agent-{number}"}
        owner = copier.copy(("DaemonSet", len(names)), place)
        for index, node in enumerate(names):
            copier.copy(("daemon",), place | {"zzzzz": f"{index:05}", copier.any_node: node, _OWNER: owner})
    count = (pods_a_node - DAEMON_SETS) * len(names)
    for number in range(count // REPLICAS):
        place = {"team-q": f"team-{number % TEAMS}", "app-qqqq": f"app-{number:04}"}
        size = _SIZES[number % len(_SIZES)]
        owner = copier.copy(("Deployment", size), place)
        owner = copier.copy(("ReplicaSet", size), place | {_OWNER: owner})
        copier.copy(("budget",), place)
        for index in range(number * REPLICAS, (number + 1) * REPLICAS):
            where = {"zzzzz": f"{index % REPLICAS:05}", copier.any_node: names[index % len(names)]}
            copier.copy(("replica", size), place | where | {_OWNER: owner})
    copier.flush()
    return copier.copies["/api/v1/pods"]


def restarted(stored_pod, times):
    """In protobuf, a container's `restartCount` is field 5, between `ready` and `image`."""
    old = b"\x20\x01\x28\x00\x32"
    assert stored_pod.count(old) == 1
    return stored_pod.replace(old, b"\x20\x01\x28%c\x32" % (times % 128))


class _Copier:
    def __init__(self, server, etcd, any_node):
        self.any_node = any_node
        self._server, self._etcd = server, etcd
        self._originals, self.copies = {}, defaultdict(list)

    def copy(self, variant, replacements):
        """Returns the copy's UID."""
        if variant not in self._originals:
            self._originals[variant] = self._stored(_object(self.any_node, *variant))
        collection, old_uid, key, value = self._originals[variant]
        for old, new in replacements.items():
            assert len(old) == len(new), new
            key, value = key.replace(old.encode(), new.encode()), value.replace(old.encode(), new.encode())
        digest = hashlib.sha256(key).hexdigest()
        uid = str(uuid.UUID(digest[:32]))
        # Without a container ID of its own, a list would compress better than a real one does.
        value = value.replace(old_uid.encode(), uid.encode()).replace(b"c" * 64, digest.encode())
        self.copies[collection].append((key, value))
        return uid

    def flush(self):
        for collection, pairs in self.copies.items():
            self._etcd.write(pairs, collection)

    def _stored(self, content):
        server, path = self._server, path_of(content)
        made = server.request("POST", f"{path_of(content, named=False)}?fieldManager=controller", content)
        status = {"status": content["status"]}
        server.request("PATCH", f"{path}/status?fieldManager=kubelet", status, "application/merge-patch+json")
        plural = f"{content['kind'].lower()}s"
        [(key, value)] = self._etcd.read(f"{plural}/team-q/")
        server.request("DELETE", f"{path}?gracePeriodSeconds=0")
        return f"{path.partition('/namespaces/')[0]}/{plural}", made["metadata"]["uid"], key, value


def _object(node, variant, detail=None):
    ready = {"observedGeneration": 1} | dict.fromkeys(
        ("replicas", "readyReplicas", "availableReplicas"), REPLICAS
    )
    hashed = {"app": "app-qqqq", "pod-template-hash": _HASH}
    match variant:
        case "DaemonSet":
            counts = dict.fromkeys(
                ("desiredNumberScheduled", "currentNumberScheduled", "numberReady"), detail
            )
            return _workload(variant, "agent-q", {"app": "agent-q"}, _daemon_spec(), counts)
        case "Deployment":
            status = ready | {"updatedReplicas": REPLICAS}
            return _workload(
                variant, "app-qqqq", {"app": "app-qqqq"}, _spec(*detail), status, replicas=REPLICAS
            )
        case "ReplicaSet":
            made = _workload(variant, f"app-qqqq-{_HASH}", hashed, _spec(*detail), ready, replicas=REPLICAS)
            return _owned(made, "Deployment", "app-qqqq")
        case "budget":
            return budget_object("team-q/app-qqqq", {"app": "app-qqqq"}, allowed=2, desired=REPLICAS - 2)
        case "daemon":
            return _owned(_pod("agent-q", {"app": "agent-q"}, _daemon_spec(), node), "DaemonSet", "agent-q")
        case "replica":
            name = f"app-qqqq-{_HASH}"
            return _owned(_pod(name, hashed, _spec(*detail), node), "ReplicaSet", name)
    raise AssertionError(variant)


def _workload(kind, name, labels, pod_spec, status, **more):
    template = {"metadata": {"labels": labels}, "spec": pod_spec}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "team-q", "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": template, **more},
        "status": status,
    }


def _owned(content, kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": _OWNER, "controller": True}
    return content | {"metadata": content["metadata"] | {"ownerReferences": [owner]}}


def _daemon_spec():
    return _spec("50m", "64Mi") | {"tolerations": [{"operator": "Exists"}]}


def _spec(cpu, memory):
    container = {
        "name": "main",
        "image": "example.invalid/app:v1.2.3",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(6)],
        "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/app"}],
    }
    volumes = [{"name": "settings", "configMap": {"name": "settings"}}]
    return {"containers": [container], "volumes": volumes, "nodeSelector": {"kubernetes.io/os": "linux"}}


def _container_status():
    return {
        "name": "main",
        "image": "example.invalid/app:v1.2.3",
        "imageID": f"example.invalid/app@sha256:{'d' * 64}",
        "containerID": f"containerd://{'c' * 64}",
        "ready": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": _TIME}},
    }


def _pod(owner, labels, spec, node):
    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"{owner}-zzzzz", "namespace": "team-q", "labels": labels},
        "spec": spec | {"nodeName": node},
        "status": {
            "phase": "Running",
            "conditions": [{"type": it, "status": "True", "lastTransitionTime": _TIME} for it in conditions],
            "containerStatuses": [_container_status()],
            "hostIP": "10.0.0.1",
            "podIP": "10.64.0.1",
            "startTime": _TIME,
        },
    }
