"""A Helm repository over HTTPS on loopback, which is also an OCI registry, and the charts that it serves."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.certificates import Authority

_POD = """
  selector: {matchLabels: {app: {{ .Release.Name }} }}
  template:
    metadata:
      labels: {app: {{ .Release.Name }} }
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      containers: [{name: main, image: example.invalid/pause}]
"""
_HEAD = "apiVersion: {}\nkind: {}\nmetadata:\n  name: {{{{ .Release.Name }}}}\n"

DEPLOYMENT = (
    _HEAD.format("apps/v1", "Deployment") + "spec:\n  replicas: {{ .Values.replicas | default 1 }}" + _POD
)
DAEMON_SET = _HEAD.format("apps/v1", "DaemonSet") + "spec:" + _POD
CRON_JOB = (
    _HEAD.format("batch/v1", "CronJob")
    + """spec:
  schedule: "@yearly"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          nodeSelector: {{ toJson .Values.nodeSelector }}
          containers: [{name: main, image: example.invalid/pause}]
"""
)
CONFIG_MAP = _HEAD.format("v1", "ConfigMap") + "data:\n  values: {{ toJson .Values | b64enc | quote }}\n"
SECRET = _HEAD.format("v1", "Secret") + "data:\n  licence: {{ .Values.licence | b64enc }}\n"
WIDGET = _HEAD.format("example.com/v1", "Widget")


class ChartServer:
    """A context manager. Helm trusts it when SSL_CERT_FILE is `ca_file`."""

    def __init__(self, folder):
        authority = Authority()
        self.ca_file = folder / "chart-ca.pem"
        self.ca_file.write_bytes(authority.certificate)
        self.requests = []
        self._files = {}
        self._index = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._server.socket = authority.server_tls(folder).wrap_socket(self._server.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        self.oci_url = f"oci://127.0.0.1:{self._server.server_port}/charts"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, name, version, *templates, crds=(), **more):
        metadata = {"apiVersion": "v2", "name": name, "version": version, **more}
        files = {f"templates/{number}.yaml": template for number, template in enumerate(templates)}
        files |= {f"crds/{number}.yaml": json.dumps(crd) for number, crd in enumerate(crds)}
        archive = _archive(name, {"Chart.yaml": json.dumps(metadata), **files})
        self._files[f"/{name}-{version}.tgz"] = archive, "application/gzip"
        self._index.setdefault(name, []).append(metadata | {"urls": [f"{name}-{version}.tgz"]})
        index = json.dumps({"apiVersion": "v1", "entries": self._index})
        self._files["/index.yaml"] = index.encode(), "application/json"
        self._publish_image(name, version, json.dumps(metadata).encode(), archive)

    def _publish_image(self, name, version, config, archive):
        def stored(folder, content, media_type):
            self._files[f"/v2/charts/{name}/{folder}/{_digest(content)}"] = content, media_type
            return {"mediaType": media_type, "digest": _digest(content), "size": len(content)}

        manifest = {
            "schemaVersion": 2,
            "config": stored("blobs", config, "application/vnd.cncf.helm.config.v1+json"),
            "layers": [stored("blobs", archive, "application/vnd.cncf.helm.chart.content.v1.tar+gzip")],
        }
        served = json.dumps(manifest).encode(), "application/vnd.oci.image.manifest.v1+json"
        stored("manifests", *served)
        self._files[f"/v2/charts/{name}/manifests/{version}"] = served

    def _handler(self):
        files, requests = self._files, self.requests

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                requests.append(self.path)
                content, media_type = files.get(self.path, (b"", "text/plain"))
                self.send_response(200 if content else 404)
                self.send_header("Content-Type", media_type)
                self.send_header("Content-Length", str(len(content)))
                self.send_header("Docker-Content-Digest", _digest(content))
                self.end_headers()
                return content

            def do_GET(self):
                self.wfile.write(self.do_HEAD())

            def log_message(self, *_):
                pass

        return Handler


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _archive(name, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue())
