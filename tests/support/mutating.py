"""A mutating admission webhook on loopback, which applies the JSON patch in a new pod's annotation."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.certificates import Authority
from tests.support.control_plane import ignoring
from tests.support.waiting import wait_until
from tests.support.workloads import pod_spec

_PATCH = "example.com/patch"
_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


def mutated(metadata, patch):
    """The metadata of a pod or a template, so that the webhook applies the patch."""
    return metadata | {"annotations": {_PATCH: json.dumps(patch)}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        response = {"uid": request["uid"], "allowed": True}
        if patch := request["object"]["metadata"].get("annotations", {}).get(_PATCH):
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def mutating_webhook(cluster):
    """Enters once the API server calls the webhook."""
    authority = Authority()
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = authority.server_tls(cluster.folder).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bundle = base64.b64encode(authority.certificate).decode()
        client = {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": bundle}
        try:
            _register(cluster, client)
            yield
        finally:
            server.shutdown()
            with ignoring(404):
                cluster.request("DELETE", f"{_CONFIGURATIONS}/patch")


def _register(cluster, client):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
    hook = {"name": "patch.example.com", "clientConfig": client, "rules": [rule], "timeoutSeconds": 30}
    hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    cluster.request("POST", _CONFIGURATIONS, {"metadata": {"name": "patch"}, "webhooks": [hook]})
    patch = [{"op": "add", "path": "/spec/hostname", "value": "mutated"}]
    probe = {"metadata": mutated({"name": "probe"}, patch), "spec": pod_spec()}
    path = "/api/v1/namespaces/default/pods?dryRun=All"

    def is_called():
        # For a moment, the server may still try the address of the last one.
        with ignoring(500):
            return "hostname" in cluster.request("POST", path, probe)["spec"]

    wait_until(is_called, "the webhook to be called")
