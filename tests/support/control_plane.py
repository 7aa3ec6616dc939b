"""A real etcd and kube-apiserver on loopback, with an admin's view that shares no code with the product."""

import http.client
import json
import random
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.programs import find_program
from tests.support.waiting import wait_until

# `product` is the user of `kubeconfig`, so the audit log tells its requests from the test's own.
# The last three have no rights until a test binds a role to them.
USERS = {"admin": "system:masters", "product": "system:masters", "reader": "", "writer": "", "nobody": ""}
CONTROLLERS = "deployment,replicaset,statefulset,job,daemonset,disruption,taint-eviction-controller"
_READING_VERBS = {"get", "list", "watch"}
_CHANGING_NOTHING = {"selfsubjectreviews", "events"}
# Owners come first, or they would make their pods again.
_EMPTIED = (
    "/apis/batch/v1/cronjobs",
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/statefulsets",
    "/apis/apps/v1/daemonsets",
    "/apis/apps/v1/replicasets",
    "/apis/apps/v1/controllerrevisions",
    "/apis/batch/v1/jobs",
    "/apis/autoscaling/v2/horizontalpodautoscalers",
    "/apis/policy/v1/poddisruptionbudgets",
    "/api/v1/pods",
    "/api/v1/persistentvolumeclaims",
    "/api/v1/persistentvolumes",
    "/apis/storage.k8s.io/v1/storageclasses",
    "/apis/storage.k8s.io/v1/csinodes",
    "/apis/node.k8s.io/v1/runtimeclasses",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/coordination.k8s.io/v1/leases",
    "/api/v1/configmaps",
    "/api/v1/events",
    "/api/v1/nodes",
)
# Below those of outgoing connections, and in an order of this process's own.
_PORTS = iter(random.SystemRandom().sample(range(20_000, 32_000), 12_000))
_MOST_IDLE_SECONDS = 30
_SERVERS_OWN = ("system-", "apiserver-", "extension-apiserver-", "kube-apiserver-")


def free_port():
    """Each is given out once, since a port stays free until its server has started."""
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is left")


class ApiFailure(Exception):
    def __init__(self, code, body):
        super().__init__(f"{code}: {body}")
        self.code = code


@contextmanager
def ignoring(*codes):
    try:
        yield
    except ApiFailure as failure:
        if failure.code not in codes:
            raise


class ControlPlane:
    """A context manager. `extra_flags` go to kube-apiserver."""

    def __init__(self, folder, *, audit=True, extra_flags=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.ca_file = self.folder / "certs" / "apiserver.crt"
        self.kubeconfig = self.kubeconfig_for("product")
        self._audit_log = self.folder / "audit.log"
        self._audit_start = 0
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self._flags = [*(self._audit_flags() if audit else []), *extra_flags]
        self._processes = {}
        self._tls, self._idle = None, []

    def __enter__(self):
        with ExitStack() as on_failure:
            on_failure.callback(self.__exit__)
            self._start_etcd()
            self._write_credentials()
            self.start_api_server()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        for name in reversed(list(self._processes)):
            self.kill(name)

    def kubeconfig_for(self, user, server=None):
        """Its context is `test`, and the user's token is `<user>-token`."""
        cluster = {"server": server or self.server, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": f"{user}-token"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        path = self.folder / f"kubeconfig-{user}-{cluster['server'].rpartition(':')[2].replace('/', '-')}"
        path.write_text(json.dumps(config))
        return path

    def start_api_server(self):
        key = self.folder / "service-account.key"
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            f"--cert-dir={self.ca_file.parent}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://127.0.0.1",
            "--service-cluster-ip-range=10.96.0.0/16",
            # Webhooks and aggregated APIs then resolve to endpoints, of which there are none, and not to a
            # Service's address, so the server never dials anything off loopback.
            "--enable-aggregator-routing=true",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--allow-privileged=true",
            *self._flags,
        )
        wait_until(self._is_ready, "kube-apiserver", timeout=120)

    def start_controllers(self, *flags):
        """kube-scheduler, and kube-controller-manager with those flags. They really place and evict pods."""
        shared = [
            f"--kubeconfig={self.kubeconfig_for('admin')}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]
        self._start("kube-controller-manager", f"--controllers={CONTROLLERS}", *shared, *flags)
        self._start("kube-scheduler", *shared)

    def kill(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()
        for connection, _ in list(self._idle) if name == "kube-apiserver" else ():
            connection.close()

    def request(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": "Bearer admin-token", "Content-Type": content_type}
        with self._connection() as connection:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            content = reply.read().decode()
        if reply.status >= 400:
            raise ApiFailure(reply.status, content)
        return json.loads(content) if "json" in reply.getheader("Content-Type", "") else content

    @contextmanager
    def _connection(self):
        """A handshake costs more than most requests, so one that worked lately is used again."""
        self._tls = self._tls or ssl.create_default_context(cafile=self.ca_file)
        try:
            connection, since = self._idle.pop()
        except IndexError:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=120)
        else:
            if time.monotonic() - since > _MOST_IDLE_SECONDS:
                connection.close()
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            yield connection
            on_failure.pop_all()
        self._idle.append((connection, time.monotonic()))

    def watch(self, path):
        """The events of a collection from its start. It resumes where the server ends it."""
        version = "0"
        while True:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls)
            with closing(connection):
                headers = {"Authorization": "Bearer admin-token"}
                connection.request("GET", f"{path}?watch=1&resourceVersion={version}", headers=headers)
                reply = connection.getresponse()
                for event in map(json.loads, reply if reply.status == 200 else ()):
                    if event["type"] == "ERROR":
                        return
                    version = event["object"]["metadata"]["resourceVersion"]
                    yield event

    def add_nodes(self, *nodes):
        return [self.request("POST", "/api/v1/nodes", node) for node in nodes]

    def node(self, name):
        return self.request("GET", f"/api/v1/nodes/{name}")

    def nodes(self):
        return {node["metadata"]["name"]: node for node in self.request("GET", "/api/v1/nodes")["items"]}

    def patch_node(self, name, patch):
        path = f"/api/v1/nodes/{name}?fieldManager=someone-else"
        return self.request("PATCH", path, patch, "application/merge-patch+json")

    def delete_node(self, name):
        self.request("DELETE", f"/api/v1/nodes/{name}")

    def reset(self):
        """Remove every node and pod, and forget the requests so far."""
        for namespace in {
            pod["metadata"]["namespace"] for pod in self.request("GET", "/api/v1/pods")["items"]
        }:
            self.request("DELETE", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0")
        self.request("DELETE", "/api/v1/nodes")
        self.forget_requests()

    def empty(self):
        """`reset`, and also workloads, budgets, storage, Leases, ConfigMaps and Events. Namespaces stay."""
        wait_until(lambda: not sum(map(self._delete_all, _EMPTIED)), "the cluster to be empty")
        self.forget_requests()

    def _delete_all(self, collection):
        root, _, plural = collection.rpartition("/")
        found = [item["metadata"] for item in self.request("GET", collection)["items"]]
        found = [metadata for metadata in found if not metadata["name"].startswith(_SERVERS_OWN)]
        for metadata in found:
            scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
            path = f"{root}{scope}/{plural}/{metadata['name']}"
            with ignoring(404):
                if metadata.get("finalizers"):
                    patch = {"metadata": {"finalizers": None}}
                    self.request("PATCH", path, patch, "application/merge-patch+json")
                self.request("DELETE", f"{path}?gracePeriodSeconds=0&propagationPolicy=Background")
        return len(found)

    def forget_requests(self):
        self._audit_start = self._audit_log.stat().st_size if self._audit_log.exists() else 0

    def requests(self):
        """Audit events, one a request, of the users other than `admin`, since `forget_requests`."""
        with self._audit_log.open("rb") as log:
            log.seek(self._audit_start)
            return [json.loads(line) for line in log if line.endswith(b"\n")]

    def writes(self):
        """Dry runs count: their `requestURI` has `dryRun=All`. Events and asking who one is do not."""
        return [
            event
            for event in self.requests()
            if event["verb"] not in _READING_VERBS
            and event.get("objectRef", {}).get("resource") not in _CHANGING_NOTHING
        ]

    def _start(self, name, *arguments):
        with (self.folder / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                [find_program(name), *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            f"--quota-backend-bytes={8 * 1024**3}",
            "--unsafe-no-fsync",
        )

    def _write_credentials(self):
        rows = [f"{user}-token,{user},{user},{group or 'testers'}\n" for user, group in USERS.items()]
        (self.folder / "tokens.csv").write_text("".join(rows))
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self.folder / "service-account.key").write_bytes(key)

    def _audit_flags(self):
        # Logging on receipt puts a request in the log before its sender has the answer.
        rule = {
            "level": "Metadata",
            "users": [user for user in USERS if user != "admin"],
            "omitStages": ["ResponseStarted", "ResponseComplete"],
        }
        policy = self.folder / "audit-policy.json"
        policy.write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}))
        return [f"--audit-policy-file={policy}", f"--audit-log-path={self._audit_log}"]

    def _is_ready(self):
        for name, process in self._processes.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-2000:]
        try:
            return self.request("GET", "/readyz") == "ok" and self.request(
                "GET", "/api/v1/namespaces/default"
            )
        except (OSError, ApiFailure):
            # The certificate may have been read while it was being written.
            self._tls = None
            return False
