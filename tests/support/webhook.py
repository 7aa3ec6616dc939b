"""An admission webhook on loopback, which answers only while one of its pods is ready."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.certificates import Authority
from tests.support.workloads import create

SERVER_FLAGS = ("--enable-aggregator-routing=false",)
"""No endpoint may be on loopback, so the Service is an ExternalName, which the server follows only so."""


@contextmanager
def serving_webhook(cluster, namespace, is_up, **fields):
    """It judges the new pods of the namespace, and its Service selects `app=hook` there."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not is_up():
                return self.send_error(503)
            response = {"uid": review.pop("request")["uid"], "allowed": True}
            body = json.dumps(review | {"response": response}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body)

        def log_message(self, *_):
            pass

    authority = Authority()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        tls = authority.server_tls(cluster.folder, f"hook.{namespace}.svc")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            create(cluster, *_registration(namespace, server.server_port, authority, fields))
            yield
        finally:
            server.shutdown()


def _registration(namespace, port, authority, fields):
    service = {"name": "hook", "namespace": namespace}
    spec = {"type": "ExternalName", "externalName": "127.0.0.1", "selector": {"app": "hook"}}
    yield {"apiVersion": "v1", "kind": "Service", "metadata": service, "spec": spec}
    client = {
        "service": service | {"port": port},
        "caBundle": base64.b64encode(authority.certificate).decode(),
    }
    hook = {
        "name": f"{namespace}.example.com",
        "clientConfig": client,
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    yield {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [hook | fields],
    }
