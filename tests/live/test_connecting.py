"""Who the real API server takes us for, and whether the real kubectl agrees."""

import json
import os
import subprocess
from itertools import permutations

import pytest

from nodeplan.cluster.backend.errors import Forbidden, Unauthorized
from nodeplan.cluster.backend.live._request import Request
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.live.kubeconfig import Kubeconfig
from nodeplan.kube.resources import NODES
from tests.support.certificates import Authority
from tests.support.fault_proxy import StubServer, tunnel
from tests.support.kubeconfigs import StubPlugin, write_kubeconfig


@pytest.fixture(scope="module")
def client_authority():
    return Authority()


@pytest.fixture(scope="module")
def server(new_control_plane, client_authority, tmp_path_factory):
    ca_file = tmp_path_factory.mktemp("clients") / "ca.crt"
    ca_file.write_bytes(client_authority.certificate)
    with new_control_plane(extra_flags=[f"--client-ca-file={ca_file}"]) as server:
        yield server


@pytest.fixture
def kubeconfig(server, tmp_path):
    server.forget_requests()
    entry = {"server": server.server, "certificate-authority": str(server.ca_file)}
    return lambda user, cluster=None: write_kubeconfig(tmp_path / "config", entry | (cluster or {}), user)


@pytest.fixture
def kubectl(program):
    return lambda *words: json.loads(subprocess.check_output([program("kubectl"), *words, "-o", "json"]))


def test_files_merge_as_in_kubectl(kubectl, overlapping_files, tmp_path, monkeypatch):
    for order in permutations(overlapping_files):
        paths = [tmp_path / "absent", tmp_path / "empty", "", *order, order[0]]
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
        ours = Kubeconfig.load()
        assert list(ours.contexts) == [entry["name"] for entry in kubectl("config", "view")["contexts"]]
        for context in (None, "prod"):
            theirs = kubectl("config", "view", "--minify", "--flatten", f"--context={context or ''}")
            document = ours.connection(context).kubeconfig_document()
            assert document["current-context"] == theirs["current-context"]
            for kind in ("cluster", "user"):
                assert document[f"{kind}s"][0][kind] == theirs[f"{kind}s"][0][kind]


@pytest.fixture
def overlapping_files(tmp_path):
    """Two files with a current context each, and a third that redefines half of each and names none."""
    (tmp_path / "empty").touch()
    files = []
    for port, name in enumerate(["dev", "prod", "overrides"], 1):
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.crt"}
        files.append(write_kubeconfig(tmp_path / name / "config", cluster, {"token": name}, name))
        (tmp_path / name / "ca.crt").write_bytes(Authority(name).certificate)
    overrides = {
        "clusters": [{"name": "prod", "cluster": cluster | {"tls-server-name": "other"}}],
        "users": [{"name": "dev", "user": {"token": "other", "as": "someone"}}],
    }
    files[-1].write_text(json.dumps(overrides))
    return files


@pytest.mark.parametrize(
    "way",
    [
        "token",
        "token file",
        "certificate",
        "plugin",
        "impersonation",
        "file over token",
        "token over plugin",
        "certificate over plugin",
    ],
)
async def test_the_server_sees_the_user_that_kubectl_is(kubeconfig, kubectl, client_authority, tmp_path, way):
    pair = client_authority.issue("alice")
    for name, content in {"token": b"writer-token\n", "a.crt": pair.certificate, "a.key": pair.key}.items():
        (tmp_path / name).write_bytes(content)
    plugin = StubPlugin(tmp_path, "issue nobody-token").user(command="./plugin")
    certificate = {"client-certificate": "a.crt", "client-key": "a.key"}
    user, expected = {
        "token": ({"token": "reader-token"}, "reader"),
        "token file": ({"tokenFile": "token"}, "writer"),
        "certificate": (certificate, "alice"),
        "plugin": (plugin, "nobody"),
        "impersonation": ({"token": "product-token", "as": "bob"}, "bob"),
        "file over token": ({"token": "reader-token", "tokenFile": "token"}, "writer"),
        "token over plugin": ({"token": "reader-token"} | plugin, "reader"),
        "certificate over plugin": (certificate | {"exec": plugin["exec"] | {"command": "false"}}, "alice"),
    }[way]
    async with LiveBackend.open(kubeconfig(user)) as backend:
        with pytest.raises(Forbidden, match=f'User "{expected}" cannot list'):
            await backend.list_page(NODES, limit=1)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "handed-on").write_text(json.dumps(backend.connection.kubeconfig_document()))
    for path in ("config", "elsewhere/handed-on"):
        review = kubectl("auth", "whoami", f"--kubeconfig={tmp_path / path}")
        assert review["status"]["userInfo"]["username"] == expected


async def test_all_of_an_impersonation_arrives(server, kubeconfig):
    extra = {"example.com/reason": ["drill", "audit"]}
    groups = ["ops", "system:masters"]
    user = {"token": "product-token", "as": "zoë", "as-uid": "7", "as-groups": groups, "as-user-extra": extra}
    who_am_i = Request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "ask", body={})
    async with LiveBackend.open(kubeconfig(user)) as backend:
        reply = await backend._transport.fetch(who_am_i)
    assert json.loads(reply)["status"]["userInfo"] == {
        "username": "zoë",
        "uid": "7",
        "groups": [*groups, "system:authenticated"],
        "extra": extra,
    }


async def test_a_stale_token_from_a_plugin_is_replaced(kubeconfig, tmp_path):
    plugin = StubPlugin(tmp_path, 'if [ "$RUN" = 1 ]; then issue stale; else issue product-token; fi')
    async with LiveBackend.open(kubeconfig(plugin.user())) as backend:
        assert b"NodeList" in await backend.list_page(NODES, limit=1)
    async with LiveBackend.open(kubeconfig({"token": "stale"})) as backend:
        with pytest.raises(Unauthorized, match="refused the credentials"):
            await backend.list_page(NODES, limit=1)


async def test_through_a_proxy_under_another_name(kubeconfig):
    with StubServer(otherwise=tunnel) as proxy:
        cluster = {"proxy-url": proxy.server, "tls-server-name": "kubernetes.default.svc"}
        async with LiveBackend.open(kubeconfig({"token": "product-token"}, cluster)) as backend:
            # Large enough for the server to compress.
            assert json.loads(await backend.openapi("v1"))["openapi"].startswith("3.")
    assert len(proxy.requests("CONNECT")) == 1


async def test_a_backend_stays_on_its_cluster_and_never_writes_the_file(server, kubeconfig, tmp_path):
    (tmp_path / "ca.crt").write_bytes(server.ca_file.read_bytes())
    path = kubeconfig(StubPlugin(tmp_path, "issue product-token").user(), {"certificate-authority": "ca.crt"})
    async with LiveBackend.open(path) as backend:
        with StubServer() as other:
            switched = write_kubeconfig(path, {"server": other.server}).read_bytes()
            (tmp_path / "ca.crt").unlink()
            await backend.list_page(NODES, limit=1)
    assert (len(server.requests()), other.requests(), path.read_bytes()) == (1, [], switched)
