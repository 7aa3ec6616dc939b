"""Kubeconfigs and credential plugins for tests."""

import base64
import json

from nodeplan.cluster.backend.live.settings import Settings

QUICK = Settings(retry_delays=(0.01, 0.01), longest_pause=0.01)
PLUGIN_VERSION = "client.authentication.k8s.io/v1"


def encoded(content):
    return base64.b64encode(content).decode()


def write_kubeconfig(path, cluster, user=None, name="test"):
    """One context, cluster and user, all called `name`."""
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(config, indent=1))
    return path


class StubPlugin:
    """A shell script. `$RUN` counts its runs from 1, and `issue TOKEN [EXPIRY]` prints a credential."""

    def __init__(self, folder, script='issue "token-$RUN"'):
        self.path = folder / "plugin"
        self._log = folder / "plugin-runs"
        self._log.touch()
        credential = '{"apiVersion":"%s","kind":"ExecCredential","status":{"token":"%s"%s}}'
        self.path.write_text(
            f"""#!/bin/sh
printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> '{self._log}'
RUN=$(($(wc -l < '{self._log}')))
issue() {{ printf '{credential}' {PLUGIN_VERSION} "$1" "${{2:+,\\"expirationTimestamp\\":\\"$2\\"}}"; }}
{script}
"""
        )
        self.path.chmod(0o755)

    def user(self, mode="Never", **fields):
        entry = {"apiVersion": PLUGIN_VERSION, "command": str(self.path), "interactiveMode": mode}
        return {"exec": entry | fields}

    def runs(self):
        """The `spec` that each run was given."""
        return [json.loads(line)["spec"] for line in self._log.read_text().splitlines()]
