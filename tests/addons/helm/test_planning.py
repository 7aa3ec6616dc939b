"""Planning on the mock, and what is asked of a stand-in for the helm program."""

import asyncio
import json
import os
import socket
import subprocess
import sys

import pytest

from nodeplan.addons.helm.namespaces import (
    NamespaceLookupError,
    NoNamespace,
    SeveralNamespaces,
    find_namespace,
)
from nodeplan.addons.helm.protocol import Pinned, Wanted
from nodeplan.addons.helm.rendered import parse_rendered
from nodeplan.addons.helm.values import Secrets
from nodeplan.cluster.backend.errors import Forbidden
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.live.connection import Cluster, Connection
from nodeplan.cluster.backend.mock.backend import MockBackend
from nodeplan.cluster.nodes import read_nodes
from nodeplan.errors import NodeplanError
from nodeplan.inventory.load import load_inventory
from nodeplan.operations.api import Labeler
from tests.addons.helm.inventories import inventory, release, states
from tests.support.commands import SAMPLES, nodeplan
from tests.support.objects import live_node
from tests.support.parts import plan_releases, plan_subnets
from tests.support.waiting import eventually

SAMPLE = SAMPLES / "eks-addons"
ROLE = {"node-role.kubernetes.io/control-plane": ""}


def namespaces(**labels_by_name):
    return MockBackend(
        {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": name, "labels": labels},
            "status": status,
        }
        for name, labels in labels_by_name.items()
        for status in [{"phase": "Terminating" if name == "ending" else "Active"}]
    )


async def test_a_namespace_is_found_by_all_its_labels():
    backend = namespaces(ending={"team": "a", "tier": "x"}, other={"team": "a"})
    assert await find_namespace(backend, {"team": "a", "tier": "x"}) == "ending"
    with pytest.raises(SeveralNamespaces, match="team=a: ending, other"):
        await find_namespace(backend, {"team": "a"})
    with pytest.raises(NoNamespace, match="team=b"):
        await find_namespace(backend, {"team": "b"})
    with pytest.raises(NamespaceLookupError, match="empty"):
        await find_namespace(backend, {})
    backend.fail("list", Forbidden("no"))
    with pytest.raises(Forbidden):
        await find_namespace(backend, {"team": "a"})


async def test_a_selector_may_not_lead_to_a_release_that_is_already_declared(tmp_path):
    read = inventory(
        tmp_path, release(namespace="a"), release(namespace=None, namespace_selector={"team": "a"})
    )
    with pytest.raises(NodeplanError, match="already declared"):
        await plan_releases(read, namespaces(a={"team": "a"}), {})


async def test_releases_of_one_name_are_told_apart(tmp_path):
    read = inventory(tmp_path, release(namespace="a"), release(namespace="b"), release(name="only"))
    assert list((await plan_releases(read, MockBackend(), {})).rendered) == ["a/app", "b/app", "only"]


@pytest.mark.parametrize(
    ("fields", "node", "warning"),
    [
        ({"placement": "control-plane"}, ({}, []), "hosted control plane"),
        (
            {"placement": "control-plane"},
            (ROLE, ["node-role.kubernetes.io/master:NoSchedule"]),
            "still taints",
        ),
        ({"placement": "control-plane"}, (ROLE, ["ours:NoSchedule"]), "taints of its own"),
        (
            {"placement": "bootstrap"},
            (ROLE, ["node.cilium.io/agent-not-ready=true:NoExecute"]),
            "NoExecute here",
        ),
        ({"placement": "web"}, ({}, []), "placement web fits no node: nodeSelector example.com/tier=web"),
        ({"placement": "bare"}, ({}, []), "has no label"),
        ({"placement": "web", "values": {"nodeSelector": {"example.com/tier": "db"}}}, ({}, []), "overrides"),
        ({"values": {"tolerations": [{"operator": "exists"}]}}, ({}, []), "Did you mean 'Exists'?"),
        ({}, ({}, ["a:NoSchedule"]), "Deployment default/app fits no node"),
    ],
)
async def test_warnings_about_the_nodes(tmp_path, fields, node, warning):
    read = inventory(tmp_path, release(**fields))
    section = await plan_releases(read, namespaces(default={}), {"a": live_node("a", *node)})
    assert warning in "\n".join(section.warnings)


def test_rendered_objects_hide_secrets_and_a_faulty_template_loses_no_other(tmp_path):
    good = (
        b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hunter2}\ndata: {a: x-hunter2, b: aHVudGVyMg==}\n"
    )
    output = b"Pulled: a\n---\n# Source: a/bad.yaml\nkind: Job\n---\n# Source: a/good.yaml\n" + good
    [declared] = inventory(tmp_path, release(namespace="team")).addons.releases
    [manifest], unread = parse_rendered(output, Wanted(Pinned.of(declared), {}, None))
    shown = Secrets({"password": "hunter2"}).concealed(manifest)
    assert (str(shown), str(shown.location), unread) == (
        "ConfigMap team/hunter2",
        "a/good.yaml",
        ["a/bad.yaml"],
    )
    assert shown.content["data"] == {"a": "x-(hidden)", "b": "(hidden)"}


def test_a_file_of_several_definitions_is_shown_whole(tmp_path):
    crd = "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: %s}\n"
    output = f"---\n# Source: crds/all.yaml\n{crd % 'a'}{crd % 'b'}---\n# Source: empty.yaml\n".encode()
    [declared] = inventory(tmp_path, release(namespace="team")).addons.releases
    manifests, unread = parse_rendered(output, Wanted(Pinned.of(declared), {}, None))
    assert ([(it.namespace, it.name) for it in manifests], unread) == ([("", "a"), ("", "b")], [])


def live_backend():
    return LiveBackend(Connection(context="test", cluster=Cluster(server="https://127.0.0.1:1")))


async def test_without_helm_one_line_says_where_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NodeplanError, match=r"\AReleases need helm on PATH. Install it: \S+\Z"):
        await plan_releases(inventory(tmp_path, release()), live_backend(), {})


async def test_helm_gets_values_on_stdin_a_private_kubeconfig_and_whole_seconds(tmp_path, monkeypatch):
    log, program = tmp_path / "calls", tmp_path / "helm"
    program.write_text(f"""#!{sys.executable}
import json, os, sys
if sys.argv[1] == "version":
    sys.exit(print("v4.2.0"))
kubeconfig = sys.argv[-1].partition("=")[2]
call = [sys.argv[1:-1], sys.stdin.read(), kubeconfig, os.stat(kubeconfig).st_mode & 0o777]
print(json.dumps(call), file=open({str(log)!r}, "a"))
if sys.argv[1] == "get":
    sys.exit("Error: release: not found")
print('{{"info": {{"status": "deployed"}}}}')
""")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(LiveBackend, "get", namespaces(default={}).get)
    read = inventory(tmp_path, release(wait_timeout_ms=1001, values={"password": "hunter2"}))
    assert await states(await plan_releases(read, live_backend(), {})) == ["applied"]
    arguments, stdin, kubeconfig, mode = json.loads(log.read_text().splitlines()[-1])
    assert " ".join(arguments) == (
        "upgrade app app --repo=https://charts.example.invalid --version=1.2.3 --values=- --install "
        "--reset-values --wait --timeout=2s --output=json --namespace=default"
    )
    assert (stdin, mode, (tmp_path / kubeconfig).exists()) == ("password: hunter2\n", 0o600, False)


async def test_the_sample_plans_applies_and_settles_without_contacting_anything(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", None)
    monkeypatch.setattr(subprocess, "Popen", None)
    read, backend = load_inventory(SAMPLE), MockBackend.from_file(SAMPLE / "state.yaml")
    assert (await Labeler(backend).sync_labels(read)).applied

    async def sections(backend=backend):
        releases = await plan_releases(read, backend, await read_nodes(backend))
        return releases, await plan_subnets(read, backend, tmp_path / "state")

    for dry_run, state in ((True, "checked"), (False, "applied")):
        for section, size in zip(await sections(), (4, 8), strict=True):
            assert ["simulated" in warning for warning in section.warnings] == [True]
            assert await states(section, dry_run=dry_run) == [state] * size
    assert [section.steps for section in await sections()] == [(), ()]
    assert all(section.steps for section in await sections(MockBackend.from_file(SAMPLE / "state.yaml")))
    assert not (tmp_path / "state").exists()


def test_the_sample_is_valid_and_its_plan_hides_its_token():
    validated = nodeplan("validate", SAMPLE)
    assert (validated.code, validated.err) == (0, "")
    planned = nodeplan("plan", SAMPLE, "--mock", SAMPLE / "state.yaml")
    assert (planned.code, "hidden-in-every-diff" in planned.out) == (1, False)


def test_planning_imports_no_boto3():
    modules = "nodeplan.addons.helm.runner, nodeplan.addons.subnets.runner"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'botocore' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("cancels", [1, 2])
async def test_a_cancelled_run_ends_helm_and_takes_the_kubeconfig_off_the_disk(
    tmp_path, monkeypatch, cancels
):
    """This helm ends at the first signal, or ignores it and has to be killed at the second."""
    started, asked, program = tmp_path / "started", tmp_path / "asked", tmp_path / "helm"
    program.write_text(f"""#!{sys.executable}
import os, pathlib, signal, sys, time
def stop(*_):
    pathlib.Path({str(asked)!r}).touch()
    if {cancels} == 1:
        sys.exit(1)
signal.signal(signal.SIGTERM, stop)
pathlib.Path({str(started)!r}).write_text(f"{{os.getpid()}} {{os.getcwd()}}")
time.sleep(60)
""")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    running = asyncio.create_task(plan_releases(inventory(tmp_path, release()), live_backend(), {}))
    for sign in (lambda: started.exists() and started.read_text(), asked.exists)[:cancels]:
        await eventually(sign)
        running.cancel()
    await asyncio.wait([running])
    pid, folder = started.read_text().split(" ", 1)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)
    assert (running.cancelled(), asked.exists(), (tmp_path / folder).exists()) == (True, True, False)
