"""TLS, proxies, addresses and headers."""

import gzip
import socket
import ssl

import pytest

from nodeplan.cluster.backend.errors import ConfigError, ReadOnly, Refused, Unauthorized, Unavailable
from nodeplan.cluster.backend.live._wire import proxy_for
from nodeplan.cluster.backend.live.connection import Cluster
from nodeplan.kube.resources import NODES, PODS
from tests.support.certificates import Authority
from tests.support.fault_proxy import StubServer, answer, tunnel
from tests.support.kubeconfigs import encoded


def certified(pair):
    return {"client-certificate-data": encoded(pair.certificate), "client-key-data": encoded(pair.key)}


@pytest.fixture
def strict_by_default(monkeypatch):
    """What Python 3.13 does of its own accord, so that older ones test it too."""
    default = ssl.create_default_context

    def strict(*arguments, **options):
        context = default(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


async def test_an_authority_without_key_identifiers_connects(connect, stub, authority, strict_by_default):
    strict = ssl.create_default_context(cadata=authority.certificate.decode())
    with (
        strict.wrap_socket(socket.socket(), server_hostname="127.0.0.1") as probe,
        pytest.raises(ssl.SSLError),
    ):
        probe.connect(("127.0.0.1", stub.port))
    assert await connect().get(NODES, "a") == b"{}"


@pytest.mark.parametrize(
    "change",
    [
        {"certificate-authority-data": encoded(Authority().certificate)},
        {"certificate-authority-data": None},
        {"tls-server-name": "other.invalid"},
    ],
    ids=["wrong CA", "system CAs", "wrong name"],
)
async def test_a_wrong_authority_or_name_is_refused(connect, stub, change):
    with pytest.raises(ConfigError, match="is not trusted"):
        await connect({"token": "t"}, change).get(NODES, "a")
    assert not stub.requests()


async def test_tls_server_name_stands_in_for_the_host(connect, authority, tmp_path):
    with StubServer(authority.server_tls(tmp_path, "api.invalid")) as named:
        with pytest.raises(ConfigError, match="mismatch"):
            await connect(cluster={"server": named.server}).get(NODES, "a")
        await connect(cluster={"server": named.server, "tls-server-name": "api.invalid"}).get(NODES, "a")
    assert len(named.requests()) == 1


async def test_verification_can_be_turned_off(connect):
    backend = connect(cluster={"certificate-authority-data": None, "insecure-skip-tls-verify": True})
    assert await backend.get(NODES, "a") == b"{}"


async def test_a_broken_authority(connect):
    broken = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    with pytest.raises(ConfigError, match="certificate-authority is not a usable certificate"):
        await connect(cluster={"certificate-authority-data": encoded(broken)}).get(NODES, "a")


async def test_a_client_key_is_presented_and_left_nowhere(connect, stub, authority, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    await connect(certified(authority.issue("alice"))).get(NODES, "a")
    assert stub.requests()[0].client_name == "alice"
    assert not list(scratch.iterdir())


async def test_a_client_key_that_cannot_be_used(connect, authority):
    mismatched = authority.issue("alice")._replace(key=authority.issue("bob").key)
    for pair in (mismatched, authority.issue("alice", password=b"locked")):
        with pytest.raises(Unauthorized, match="must match it and have no passphrase"):
            await connect(certified(pair)).get(NODES, "a")


async def test_a_server_with_a_path(connect, stub):
    backend = connect(cluster={"server": f"{stub.server}/k8s/clusters/c-1/"})
    await backend.list_page(NODES, limit=5, label_selector="a in (b+c),d!=e&f")
    await backend.get(PODS, "a:b?c")
    assert [seen.path for seen in stub.requests()] == [
        "/k8s/clusters/c-1/api/v1/nodes?limit=5&labelSelector=a+in+(b%2Bc),d!%3De%26f",
        "/k8s/clusters/c-1/api/v1/namespaces/default/pods/a:b%3Fc",
    ]


@pytest.mark.parametrize("name", ["", ".", "..", "a/status", "%2e%2e"])
async def test_a_name_never_addresses_something_else(connect, stub, name):
    with pytest.raises(Refused, match="cannot be the name"):
        await connect().patch(NODES, name, {})
    assert not stub.requests()


async def test_read_only_sends_no_write(connect, stub):
    with pytest.raises(ReadOnly):
        await connect(read_only=True).patch(NODES, "a", {}, dry_run=True)
    assert not stub.requests()


@pytest.mark.parametrize("code", [301, 302, 307, 308])
async def test_a_redirect_is_not_followed(connect, stub, authority, tmp_path, code):
    with StubServer(authority.server_tls(tmp_path)) as elsewhere:
        location = {"Location": f"{elsewhere.server}/login?state=SECRET"}
        stub.on("*", "", lambda exchange: exchange.reply(code, headers=location))
        with pytest.raises(ConfigError, match=f"redirects to {elsewhere.server}/login, "):
            await connect({"token": "t"}).patch(NODES, "a", {})
    assert not elsewhere.requests()


@pytest.mark.parametrize("secure", [False, True])
async def test_a_proxy_sees_only_its_own_password(connect, stub, authority, tmp_path, secure):
    with StubServer(authority.server_tls(tmp_path) if secure else None, tunnel) as proxy:
        url = proxy.server.replace("://", "://me:p%40ss@")
        await connect({"token": "t", "as": "alice"}, {"proxy-url": url}).get(NODES, "a")
    (outer,), (inner,) = proxy.requests(), stub.requests()
    assert (outer.method, outer.path) == ("CONNECT", f"127.0.0.1:{stub.port}")
    assert outer.headers["Proxy-Authorization"] == f"Basic {encoded(b'me:p@ss')}"
    assert not {"Authorization", "Impersonate-User"} & set(outer.headers)
    assert (inner.headers["Authorization"], inner.headers["Proxy-Authorization"]) == ("Bearer t", None)


@pytest.mark.parametrize(("code", "error"), [(407, ConfigError), (502, Unavailable)])
async def test_a_proxy_that_refuses(connect, code, error):
    with (
        StubServer(otherwise=answer(code)) as proxy,
        pytest.raises(error, match=f"answered {code}") as raised,
    ):
        await connect(cluster={"proxy-url": proxy.server.replace("://", "://me:SECRET@")}).get(NODES, "a")
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("api.corp.invalid", "", False),
        ("api.corp.invalid", "*", True),
        ("api.corp.invalid", "other, CORP.invalid", True),
        ("api.corp.invalid", ".corp.invalid", True),
        ("api.corp.invalid", "*.corp.invalid", True),
        ("corp.invalid", ".corp.invalid", False),
        ("notcorp.invalid", "corp.invalid", False),
        ("corp.invalid", "corp.invalid:443", True),
        ("corp.invalid:6443", "corp.invalid:443", False),
        ("192.0.2.7:6443", "192.0.2.0/24", True),
        ("192.0.2.7:6443", "192.0.2.8,198.51.100.0/24", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("localhost:6443", "", True),
        ("127.0.0.1:6443", "", True),
    ],
)
def test_the_proxy_from_the_environment(monkeypatch, server, no_proxy, direct):
    monkeypatch.setenv("https_proxy", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(Cluster(server=f"https://{server}")) == ("" if direct else "http://127.0.0.1:1")


def test_a_socks_proxy_in_the_environment_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(ConfigError, match="HTTPS_PROXY: socks5"):
        proxy_for(Cluster(server="https://cluster.invalid"))


async def test_netrc_is_not_consulted(connect, stub, private_home):
    (private_home / ".netrc").write_text("default login me password SECRET\n")
    await connect().get(NODES, "a")
    assert "Authorization" not in stub.requests()[0].headers


async def test_replies_are_compressed_unless_the_kubeconfig_says_no(connect, stub):
    stub.on("GET", "", lambda it: it.reply(200, gzip.compress(b"[]"), {"Content-Encoding": "gzip"}))
    assert await connect().get(NODES, "a") == b"[]"
    await connect(cluster={"disable-compression": True}).get(NODES, "a")
    assert [seen.headers["Accept-Encoding"] for seen in stub.requests()] == ["gzip", "identity"]
