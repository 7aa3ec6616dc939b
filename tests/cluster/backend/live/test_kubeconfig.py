import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from nodeplan.cluster.backend.errors import ConfigError, NoKubeconfig
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.live.kubeconfig import Kubeconfig
from nodeplan.errors import InputError
from nodeplan.kube.resources import NODES
from tests.support.kubeconfigs import PLUGIN_VERSION, encoded, write_kubeconfig

SERVER = {"server": "https://127.0.0.1:1"}
PLUGIN = {"apiVersion": PLUGIN_VERSION, "command": "sign-in"}
PEM = b"-----BEGIN CERTIFICATE-----\nSECRET\n-----END CERTIFICATE-----\n"
TYPED = """\
apiVersion: v1
kind: Config
preferences: {}
current-context: 2024
clusters:
- name: lab
  cluster:
    server: 127.0.0.1:6443/
    insecure-skip-tls-verify: yes
    extensions: [{name: cluster_info, extension: {provider: minikube}}]
contexts:
- name: 2024
  context: {cluster: lab, user: me, namespace: shop}
users:
- name: me
  user:
    token: 0123
    as-user-extra: {}
    exec: null
"""


def connection(tmp_path, cluster=None, user=None):
    return Kubeconfig.load(write_kubeconfig(tmp_path / "config", SERVER | (cluster or {}), user)).connection()


@pytest.mark.parametrize(
    "content",
    [
        TYPED.encode(),
        TYPED.encode("utf-8-sig"),
        TYPED.encode("utf-16"),
        TYPED.replace("\n", "\r\n").encode(),
        f"---\n{TYPED}---\n".encode(),
    ],
    ids=["plain", "bom", "powershell", "crlf", "markers"],
)
def test_a_file_as_people_save_it(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    found = Kubeconfig.load(tmp_path / "config").connection()
    assert (found.context, found.namespace, found.user.token) == ("2024", "shop", "0123")
    assert (found.cluster.server, found.cluster.insecure) == ("https://127.0.0.1:6443", True)


def test_the_order_of_the_sources(tmp_path, private_home, monkeypatch):
    with pytest.raises(NoKubeconfig, match=r"\.kube/config.*--kubeconfig"):
        Kubeconfig.load()
    write_kubeconfig(private_home / ".kube" / "config", SERVER, name="home")
    assert Kubeconfig.load().contexts == ("home",)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "listed"))
    with pytest.raises(NoKubeconfig):
        Kubeconfig.load()
    write_kubeconfig(tmp_path / "listed", SERVER, name="listed")
    assert Kubeconfig.load().contexts == ("listed",)
    assert Kubeconfig.load(write_kubeconfig(tmp_path / "given", SERVER, name="given")).contexts == ("given",)


def test_a_file_asked_for_by_name_must_be_a_kubeconfig(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        Kubeconfig.load(tmp_path / "config")
    (tmp_path / "config").touch()
    with pytest.raises(ConfigError, match="defines no context"):
        Kubeconfig.load(tmp_path / "config")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: [", "broken YAML"),
        ("just text", "expected a mapping"),
        ("users: {name: a}", "users: expected a list"),
        ("users: [{name: a}, {name: a}]", "defined twice"),
        ("a: b\n---\nc: d", "first:3: a kubeconfig is one YAML document"),
    ],
)
def test_a_broken_file_in_the_list_is_never_passed_over(tmp_path, monkeypatch, content, message):
    (tmp_path / "first").write_text(content)
    second = write_kubeconfig(tmp_path / "second", SERVER)
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'first'}{os.pathsep}{second}")
    with pytest.raises(InputError, match=message):
        Kubeconfig.load()


def test_a_broken_entry_spoils_only_its_own_context(tmp_path, monkeypatch):
    broken = write_kubeconfig(tmp_path / "a", SERVER, {"auth-provider": {"name": "gcp"}}, name="old")
    monkeypatch.setenv("KUBECONFIG", f"{broken}{os.pathsep}{write_kubeconfig(tmp_path / 'b', SERVER)}")
    assert Kubeconfig.load().connection("test").context == "test"


@pytest.mark.parametrize(
    ("old", "new", "context", "message"),
    [
        ("", "", "2042", "no context '2042'. Did you mean '2024'"),
        ("current-context: 2024", "", None, "No current-context is set. Pass --context with one of: 2024"),
        ("user: me,", "user: mee,", None, "config:13: user: no user named 'mee'.*Did you mean 'me'"),
        ("cluster: lab,", "", None, "cluster: this field is required"),
    ],
)
def test_a_name_that_leads_nowhere(tmp_path, old, new, context, message):
    (tmp_path / "config").write_text(TYPED.replace(old, new))
    with pytest.raises((ConfigError, InputError), match=message):
        Kubeconfig.load(tmp_path / "config").connection(context)


def test_relative_paths_belong_to_their_file(tmp_path, monkeypatch):
    user = {"tokenFile": "token", "exec": PLUGIN | {"command": "./bin/sign-in"}}
    write_kubeconfig(tmp_path / "sub" / "config", SERVER | {"certificate-authority": "../ca.crt"}, user)
    (tmp_path / "ca.crt").write_bytes(PEM)
    monkeypatch.chdir(tmp_path)
    found = Kubeconfig.load(Path("sub/config")).connection()
    assert found.cluster.authority == PEM
    assert found.user.token_file == tmp_path / "sub" / "token"
    assert found.user.plugin.command == str(tmp_path / "sub" / "bin" / "sign-in")
    assert connection(tmp_path, user={"exec": PLUGIN}).user.plugin.command == "sign-in"


@pytest.mark.parametrize(
    ("cluster", "user", "message"),
    [
        (
            {},
            {"auth-provider": {"name": "oidc", "config": {"id-token": "SECRET"}}},
            "auth-provider: not supp",
        ),
        ({"proxy-url": "socks5://me:SECRET@127.0.0.1:1"}, {}, "proxy-url: socks5 proxies are not supported"),
        ({"proxy-url": "me:SECRET@127.0.0.1"}, {}, "proxy-url: expected a URL"),
        ({}, {"tokenfile": "SECRET"}, "tokenfile: nodeplan does not support.*Did you mean 'tokenFile'"),
        ({"pinned-key": "SECRET"}, {}, "pinned-key: nodeplan does not support"),
        ({}, {"exec": PLUGIN | {"apiVersion": PLUGIN_VERSION + "alpha1"}}, "apiVersion: expected"),
        ({}, {"exec": PLUGIN | {"interactiveMode": "Maybe"}}, "interactiveMode: expected"),
        ({}, {"exec": PLUGIN | {"env": "KEY=SECRET"}}, "env: expected a list"),
        ({}, {"exec": PLUGIN | {"args": [["SECRET"]]}}, "args: expected a list of text"),
        ({}, {"as-groups": ["admins"]}, "as: this field is required"),
        ({}, {"token": "SECRET", "username": "me"}, "username: a token is set too"),
        ({}, {"client-key-data": encoded(PEM)}, "client-certificate must be set too"),
        ({}, "SECRET", "expected a mapping"),
        ({"server": "http://cluster.invalid"}, {"token": "SECRET"}, "token: credentials are not sent over"),
        ({"server": "https://me:SECRET@127.0.0.1"}, {}, "server: expected a URL"),
        ({"server": "https://127.0.0.1:port"}, {}, "server: expected a URL"),
        ({"server": "https://api..invalid"}, {}, "server: expected a URL"),
        ({"tls-server-name": ".invalid"}, {}, "tls-server-name: expected a host name"),
        ({}, {"exec": {}}, "command: this field is required"),
        ({"server": ""}, {}, "server: this field is required"),
        ({"certificate-authority": "absent.crt"}, {}, "absent.crt cannot be read"),
        ({"certificate-authority-data": "DATA+OMITTED"}, {}, "holds no PEM block"),
        ({"certificate-authority-data": PEM.decode()}, {}, "expected base64"),
        ({"certificate-authority-data": encoded(PEM), "insecure-skip-tls-verify": True}, {}, "Keep one"),
        ({"insecure-skip-tls-verify": "maybe"}, {}, "expected true or false"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, cluster, user, message):
    with pytest.raises(InputError, match=message) as raised:
        connection(tmp_path, cluster, user)
    assert "SECRET" not in str(raised.value)


def test_all_faults_come_at_once_each_on_its_line(tmp_path):
    (tmp_path / "config").write_text(TYPED.replace("yes", "maybe").replace("token:", "tokn:"))
    with pytest.raises(InputError) as raised:
        Kubeconfig.load(tmp_path / "config").connection()
    assert [problem.location.line for problem in raised.value.problems] == [9, 17]


def test_a_connection_survives_as_a_document_and_hides_its_secrets(tmp_path):
    (tmp_path / "pem").write_bytes(PEM)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "SECRET", "n": 1}}
    cluster = {
        "certificate-authority": "pem",
        "tls-server-name": "api",
        "proxy-url": "http://me:SECRET@127.0.0.1:1",
        "disable-compression": True,
        "extensions": [extension],
    }
    plugin = {"args": ["SECRET"], "env": [{"name": "A", "value": "SECRET"}], "provideClusterInfo": True}
    user = {"token": "SECRET", "tokenFile": "t", "client-certificate": "pem", "client-key": "pem"}
    user |= {"as": "a", "as-uid": "1", "as-groups": ["g"], "as-user-extra": {"k": ["v"]}}
    found = connection(tmp_path, cluster, user | {"exec": PLUGIN | plugin})
    (tmp_path / "pem").unlink()
    (tmp_path / "copy").write_text(json.dumps(found.kubeconfig_document()))
    assert Kubeconfig.load(tmp_path / "copy").connection() == found
    assert "SECRET" not in repr(found)


async def test_in_a_pod_the_service_account_is_used(tmp_path, monkeypatch, stub, authority):
    (tmp_path / "token").write_text("pod-token")
    (tmp_path / "namespace").write_text("ops")
    (tmp_path / "ca.crt").write_bytes(authority.certificate)
    monkeypatch.setattr("nodeplan.cluster.backend.live.kubeconfig._SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(stub.port))
    async with LiveBackend.open() as backend:
        await backend.get(NODES, "a")
    assert (backend.target.context, backend.target.namespace) == ("in-cluster", "ops")
    assert stub.requests()[0].headers["Authorization"] == "Bearer pod-token"
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    assert Kubeconfig.load().connection().cluster.server == f"https://[::1]:{stub.port}"


def test_opening_a_backend_loads_no_client(tmp_path):
    code = (
        "import sys; from nodeplan.cluster.backend.live.backend import LiveBackend; LiveBackend.open();"
        "print(*{'kubernetes', 'aiohttp', 'pydantic'} & set(sys.modules), end='')"
    )
    environment = os.environ | {"KUBECONFIG": str(write_kubeconfig(tmp_path / "config", SERVER))}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b""
