"""Playing CloudNativePG, Longhorn and Strimzi: their pods and budgets, and what they do in a drain."""

import base64
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.certificates import Authority
from tests.support.control_plane import ignoring
from tests.support.kubelets import is_ready
from tests.support.waiting import wait_until
from tests.support.workloads import (
    budget_object,
    claim_object,
    create,
    path_of,
    pod_object,
    pods_in,
    volume_object,
)

_MERGE = "application/merge-patch+json"
_ROLE, _RESTART = "cnpg.io/instanceRole", "strimzi.io/manual-rolling-update"


def owned_pod(name, api_version, kind, owner, node="", **more):
    pod = pod_object(name, node, owner=f"{kind}/{owner}", **more)
    pod["metadata"]["ownerReferences"][0]["apiVersion"] = api_version
    return pod


def _create_missing(cluster, content):
    with ignoring(409):
        create(cluster, {key: value for key, value in content.items() if key != "status"})


def _is_serving(pod):
    return is_ready(pod) and "deletionTimestamp" not in pod["metadata"]


class CloudNativePG:
    """One instance on each of the nodes, with a local volume. A cordon makes the primary switch over."""

    def __init__(self, cluster, nodes):
        self._cluster, self.primary, self.switchovers = cluster, "pg-1", 0
        self._names = [f"pg-{number}" for number, _ in enumerate(nodes, 1)]
        for name, node in zip(self._names, nodes, strict=True):
            volume = volume_object(name, f"kubernetes.io/hostname={node}", claim=name)
            create(cluster, volume, claim_object(name, name))
        _create_missing(cluster, budget_object("pg-primary", {_ROLE: "primary"}))
        if len(nodes) >= 3:
            _create_missing(cluster, budget_object("pg", {_ROLE: "replica"}, desired=len(nodes) - 2))

    def reconcile(self, pods, closed):
        for name in set(self._names) - pods.keys():
            labels = {"app": "pg", _ROLE: "primary" if name == self.primary else "replica"}
            spec = {"labels": labels, "claims": [name], "empty_dir": True}
            _create_missing(self._cluster, owned_pod(name, "postgresql.cnpg.io/v1", "Cluster", "pg", **spec))
        if not all(name in pods and _is_serving(pods[name]) for name in self._names):
            return
        on_open_nodes = [name for name in self._names if pods[name]["spec"]["nodeName"] not in closed]
        if on_open_nodes and self.primary not in on_open_nodes:
            for name, role in ((self.primary, "replica"), (on_open_nodes[0], "primary")):
                self._cluster.request(
                    "PATCH", path_of(pods[name]), {"metadata": {"labels": {_ROLE: role}}}, _MERGE
                )
            self.primary, self.switchovers = on_open_nodes[0], self.switchovers + 1


class Longhorn:
    """An instance manager on each open node. Its budget goes once no volume is in use on the closed node."""

    def __init__(self, cluster, nodes):
        self._cluster, self._nodes, self.released = cluster, nodes, set()

    def reconcile(self, pods, closed):
        for node in self._nodes:
            name, labels = f"instance-manager-{node}", {"longhorn.io/node": node}
            budget = budget_object(name, labels)
            if node not in closed and name not in pods:
                _create_missing(self._cluster, budget)
                owner = "longhorn.io/v1beta2", "InstanceManager", name
                _create_missing(self._cluster, owned_pod(name, *owner, node, labels=labels))
            elif (
                node in closed and name in pods and not any(self._mounts(pod, node) for pod in pods.values())
            ):
                with ignoring(404):
                    self._cluster.request("DELETE", path_of(budget))
                self.released.add(node)

    @staticmethod
    def _mounts(pod, node):
        volumes = pod["spec"].get("volumes", ())
        return pod["spec"].get("nodeName") == node and any(
            "persistentVolumeClaim" in each for each in volumes
        )


class Strimzi:
    """Three brokers. It restarts those that Drain Cleaner has marked, one at a time and after a delay."""

    def __init__(self, cluster):
        self._cluster, self._names, self._due, self.restarts = (
            cluster,
            [f"kafka-{n}" for n in range(3)],
            None,
            0,
        )
        _create_missing(cluster, budget_object("kafka", {"app": "kafka"}, desired=2))

    def reconcile(self, pods, closed):
        for name in set(self._names) - pods.keys():
            owner, labels = (
                ("core.strimzi.io/v1beta2", "StrimziPodSet", "kafka"),
                {"strimzi.io/kind": "Kafka"},
            )
            _create_missing(self._cluster, owned_pod(name, *owner, labels=labels | {"app": "kafka"}))
        marked = [pod for pod in pods.values() if _RESTART in pod["metadata"].get("annotations", {})]
        if marked and all(name in pods and _is_serving(pods[name]) for name in self._names):
            self._due = self._due or time.monotonic() + 0.7
            if time.monotonic() > self._due:
                self._cluster.request("DELETE", path_of(marked[0]))
                self._due, self.restarts = None, self.restarts + 1


@contextmanager
def playing(cluster, *operators):
    """The operators reconcile until the block ends. It begins once their pods are ready."""
    stopping = threading.Event()

    def reconcile():
        closed = {name for name, node in cluster.nodes().items() if node["spec"].get("unschedulable")}
        pods = {pod["metadata"]["name"]: pod for pod in pods_in(cluster)}
        for operator in operators:
            operator.reconcile(pods, closed)

    def run():
        while not stopping.wait(0.1):
            reconcile()

    reconcile()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        try:
            wait_until(lambda: all(map(is_ready, pods_in(cluster))), "the operators' pods")
            cluster.kubelets.settle()
            yield
        finally:
            stopping.set()
            running.result()


@contextmanager
def drain_cleaner(cluster, folder):
    """Strimzi's webhook, on loopback. It marks a broker for a restart, and denies its eviction with 500."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            seen.append(request["name"])
            response = {"uid": request["uid"], "allowed": True}
            if request["name"].startswith("kafka-"):
                path = f"/api/v1/namespaces/{request['namespace']}/pods/{request['name']}"
                uid = request["object"]["deleteOptions"]["preconditions"]["uid"]
                with ignoring(404, 409, 422):
                    cluster.request(
                        "PATCH", path, {"metadata": {"uid": uid, "annotations": {_RESTART: "true"}}}, _MERGE
                    )
                message = "The pod will be rolled by the Strimzi Cluster Operator"
                response |= {"allowed": False, "status": {"code": 500, "message": message}}
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            body = json.dumps(review).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def is_called():
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "probe"}}
        with ignoring(404):
            cluster.request("POST", "/api/v1/namespaces/default/pods/probe/eviction", eviction)
        return seen

    authority, server = Authority(), ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = authority.server_tls(folder).wrap_socket(server.socket, server_side=True)
    target = {
        "url": f"https://127.0.0.1:{server.server_port}",
        "caBundle": base64.b64encode(authority.certificate).decode(),
    }
    webhook = {
        "name": "strimzi-drain-cleaner.strimzi.io",
        "clientConfig": target,
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": ["pods/eviction"],
            }
        ],
        "failurePolicy": "Ignore",
        "sideEffects": "NoneOnDryRun",
        "admissionReviewVersions": ["v1"],
    }
    configuration = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "strimzi-drain-cleaner"},
        "webhooks": [webhook],
    }
    with server, ThreadPoolExecutor(1) as thread:
        thread.submit(server.serve_forever, 0.05)
        try:
            create(cluster, configuration)
            wait_until(is_called, "the webhook to take effect")
            yield
        finally:
            server.shutdown()
            with ignoring(404):
                cluster.request("DELETE", path_of(configuration))
