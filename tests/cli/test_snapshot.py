"""`nodeplan snapshot`: what it leaves out, and that it answers as its cluster did."""

import json
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from nodeplan import MockBackend
from nodeplan.cluster.replicas import is_starting
from nodeplan.cluster.state import read_state
from nodeplan.operations.snapshot import take_snapshot
from tests.support.commands import nodeplan
from tests.support.objects import node_object
from tests.support.workloads import container, controller_object, pod_object

SAMPLES = Path(__file__).parents[2] / "sample-clusters"
SECRET = "hunter2"


def dump(file, *objects):
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return file


def planted_spec():
    handler = {"exec": {"command": [SECRET]}, "httpGet": {"path": SECRET, "httpHeaders": [{"value": SECRET}]}}
    planted = container(cpu="1") | {
        "command": [SECRET],
        "args": [SECRET],
        "workingDir": SECRET,
        "env": [{"name": SECRET, "value": SECRET}, {"valueFrom": {"secretKeyRef": {"name": SECRET}}}],
        "envFrom": [{"prefix": SECRET, "secretRef": {"name": SECRET}}],
        "ports": [{"name": SECRET, "containerPort": 80}],
        "volumeMounts": [{"name": "a", "mountPath": SECRET, "subPath": SECRET}],
        "volumeDevices": [{"devicePath": SECRET}],
        "lifecycle": {"postStart": handler, "preStop": handler},
        "terminationMessagePath": SECRET,
        "securityContext": {"windowsOptions": {"gmsaCredentialSpec": SECRET, "runAsUserName": SECRET}},
        "aFieldOfTheFuture": {"token": SECRET},
        **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), handler),
    }
    sources = {
        "secret": {"secretName": SECRET},
        "configMap": {"name": SECRET},
        "csi": {"driver": "d", "volumeAttributes": {"password": SECRET}},
        "flexVolume": {"options": {"password": SECRET}},
        "gitRepo": {"repository": SECRET},
        "nfs": {"server": SECRET, "path": SECRET},
        "hostPath": {"path": SECRET},
        "iscsi": {"iqn": "i", "targetPortal": SECRET, "secretRef": {"name": SECRET}},
        "rbd": {"image": "i", "user": SECRET, "keyring": SECRET},
        "azureFile": {"secretName": SECRET, "shareName": "s"},
        "projected": {"sources": [{"serviceAccountToken": {"audience": SECRET}}]},
        "ephemeral": {"volumeClaimTemplate": {"metadata": {"annotations": {"a": SECRET}}, "spec": {}}},
    }
    return {
        **{key: [planted] for key in ("containers", "initContainers", "ephemeralContainers")},
        **dict.fromkeys(("hostname", "subdomain", "serviceAccountName", "serviceAccount"), SECRET),
        "volumes": [{"name": kind.lower(), kind: source} for kind, source in sources.items()],
        "imagePullSecrets": [{"name": SECRET}],
        "hostAliases": [{"ip": SECRET, "hostnames": [SECRET]}],
        "dnsConfig": {"searches": [SECRET], "options": [{"name": SECRET, "value": SECRET}]},
        "readinessGates": [{"conditionType": SECRET}],
        "anotherFieldOfTheFuture": SECRET,
    }


def plant(content):
    """In each metadata and status, at any depth."""
    for key, value in list(content.items()):
        if key == "metadata":
            value["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": SECRET, SECRET: "x"}
            value["managedFields"] = [{"manager": SECRET, "fieldsV1": {"f:status": {SECRET: {}}}}] * (
                content.get("kind") != "Node"
            )
            value |= {"generateName": SECRET, "finalizers": [SECRET]}
        elif isinstance(value, dict):
            plant(value)
    if content.get("kind") not in (None, "Node"):
        state = {"waiting": {"reason": "Error", "message": SECRET}, "terminated": {"message": SECRET}}
        statuses = [{"name": "c", "state": state, "lastState": state, "containerID": SECRET}]
        conditions = [{"type": "Ready", "status": "False", "reason": "Other", "message": SECRET}]
        status = {"message": SECRET, "conditions": conditions, "containerStatuses": statuses}
        content["status"] = content.get("status", {}) | status
    return content


def test_no_planted_secret_is_saved(tmp_path):
    kinds = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob")
    workloads = [controller_object(kind, "web", **planted_spec()) for kind in kinds]
    pod = pod_object("web-1", "a", owner="Deployment/web", **planted_spec())
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": SECRET}}
    raw = dump(tmp_path / "raw", *map(plant, [node_object("a"), node_object("b"), pod, secret, *workloads]))
    assert raw.read_text().count(SECRET) > 500

    saved = tmp_path / "s.json"
    assert nodeplan("snapshot", saved, "--mock", raw).code == 0

    assert [line for line in saved.read_text().replace(",", "\n").splitlines() if SECRET in line] == []
    assert {item["kind"] for item in json.loads(saved.read_text())["items"]} == {"Node", "Pod", *kinds}
    before, after = (nodeplan("whatif", "a", "--mock", file, "-o", "json").json for file in (raw, saved))
    assert before == after and "anotherFieldOfTheFuture" in json.dumps(after)


@pytest.mark.parametrize("sample", ["crowded", "gpu-fleet"])
def test_a_snapshot_of_a_sample_answers_as_the_sample(tmp_path, sample):
    state, saved = SAMPLES / sample / "state.yaml", tmp_path / "s.json.gz"
    assert nodeplan("snapshot", saved, "--mock", state).code == 0
    for words in (
        "whatif --each zone --as failed",
        "why",
        "nodes",
        "roll -l kubernetes.io/hostname --dry-run",
    ):
        before, after = (nodeplan(*words.split(), "--mock", file, "-o", "json") for file in (state, saved))
        assert (before.code, before.json) == (after.code, after.json), words
    assert "from the snapshot of" in after.err and "Not there" not in after.err


def test_what_the_dump_lacked_stays_unknown(tmp_path):
    raw = dump(tmp_path / "raw", node_object("a"))
    nodeplan("snapshot", tmp_path / "s", "--mock", raw)
    assert nodeplan("whatif", "a", "--mock", tmp_path / "s", "-o", "json").json["room"] == "unknown"


async def test_a_pod_that_was_starting_is_still_starting_in_an_old_snapshot(tmp_path, monkeypatch):
    pod = pod_object("web", "a", phase="Pending")
    pod["metadata"]["creationTimestamp"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    raw = dump(tmp_path / "raw", node_object("a"), pod)
    async with MockBackend.from_file(raw) as backend:
        (tmp_path / "s").write_bytes((await take_snapshot(backend)).encode())
    tomorrow = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    states = [await read_state(MockBackend.from_file(file)) for file in (raw, tmp_path / "s")]
    assert [is_starting(*state.pods) for state in states] == [False, True]


def test_only_a_snapshot_is_overwritten(tmp_path):
    raw = dump(tmp_path / "raw", node_object("a"))
    content = raw.read_bytes()
    assert "is not a snapshot" in nodeplan("snapshot", raw, "--mock", raw).err and raw.read_bytes() == content
    for _ in range(2):
        assert nodeplan("snapshot", tmp_path / "s.gz", "--mock", raw).code == 0
    assert (tmp_path / "s.gz").stat().st_mode & 0o777 == 0o600
    assert json.loads(nodeplan("snapshot", "-", "--mock", raw).out)["snapshot"]["version"] == 1
