import asyncio
import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from nodeplan.cluster.backend.errors import Unauthorized
from nodeplan.kube.resources import NODES
from tests.support.fault_proxy import answer
from tests.support.kubeconfigs import PLUGIN_VERSION, QUICK, StubPlugin, encoded
from tests.support.waiting import eventually


def authorizations(stub):
    return [seen.headers["Authorization"] for seen in stub.requests()]


def accept_only(stub, token):
    def check(exchange):
        exchange.reply(200 if exchange.headers["Authorization"] == f"Bearer {token}" else 401)

    stub.on("*", "", check, times=None)


async def many(backend):
    return await asyncio.gather(*(backend.get(NODES, "a") for _ in range(20)), return_exceptions=True)


async def test_a_password(connect, stub):
    await connect({"username": "me", "password": "pw"}).get(NODES, "a")
    assert authorizations(stub) == [f"Basic {encoded(b'me:pw')}"]


async def test_a_token_that_cannot_be_a_header(connect):
    with pytest.raises(Unauthorized, match="line break"):
        await connect({"token": "first\nsecond"}).get(NODES, "a")


async def test_a_token_file_is_read_again_after_a_401(connect, stub, tmp_path):
    (tmp_path / "token").write_text("old\n")
    backend = connect({"tokenFile": "token"})
    await backend.get(NODES, "a")
    (tmp_path / "token").write_text("new\r\n", encoding="utf-8-sig")
    accept_only(stub, "new")
    await backend.get(NODES, "a")
    assert authorizations(stub) == ["Bearer old", "Bearer old", "Bearer new"]


async def test_without_its_token_nothing_is_sent(connect, stub, tmp_path):
    (tmp_path / "empty").touch()
    for name, message in (("absent", "cannot be read"), ("empty", "is empty")):
        with pytest.raises(Unauthorized, match=message):
            await connect({"tokenFile": name}).get(NODES, "a")
    assert not stub.requests()


async def test_a_401_causes_one_refresh_for_all(connect, stub, tmp_path):
    plugin = StubPlugin(tmp_path)
    backend = connect(plugin.user())
    assert await many(backend) == [b"{}"] * 20
    assert len(plugin.runs()) == 1
    accept_only(stub, "token-2")
    assert await many(backend) == [b"{}"] * 20
    assert len(plugin.runs()) == 2


async def test_an_expired_token_causes_one_refresh_and_is_not_sent(connect, stub, tmp_path, monkeypatch):
    expiry = datetime.now(UTC) + timedelta(hours=1)
    plugin = StubPlugin(tmp_path, f'issue "token-$RUN" {expiry:%Y-%m-%dT%H:%M:%SZ}')
    backend = connect(plugin.user())
    await backend.get(NODES, "a")
    monkeypatch.setattr(time, "time", expiry.timestamp)
    await many(backend)
    # The second token seems expired on arrival, as with a skewed clock.
    await many(backend)
    assert authorizations(stub) == ["Bearer token-1"] + ["Bearer token-2"] * 40


async def test_a_refresh_that_does_not_help_is_not_repeated(connect, stub, tmp_path):
    plugin = StubPlugin(tmp_path)
    backend = connect(plugin.user(), settings=replace(QUICK, refresh_cooldown=600))
    stub.on("*", "", answer(401), times=None)
    assert {type(outcome) for outcome in await many(backend) + await many(backend)} == {Unauthorized}
    assert len(plugin.runs()) == 2


async def test_a_failed_plugin_shows_its_message_to_all_and_runs_once(connect, stub, tmp_path):
    plugin = StubPlugin(tmp_path, r"printf 'SSO session expired\033[2J\n' >&2; echo SECRET; exit 3")
    backend = connect(plugin.user(), settings=replace(QUICK, refresh_cooldown=600))
    assert {str(outcome) for outcome in await many(backend) + await many(backend)} == {
        f"The credential plugin {plugin.path} failed with exit code 3.\nSSO session expired\\x1b[2J"
    }
    assert (len(plugin.runs()), stub.requests()) == (1, [])


async def test_a_failed_plugin_is_tried_again_after_the_cooldown(connect, tmp_path):
    plugin = StubPlugin(tmp_path, '[ "$RUN" = 2 ] && issue t')
    backend = connect(plugin.user(), settings=replace(QUICK, refresh_cooldown=0))
    with pytest.raises(Unauthorized):
        await backend.get(NODES, "a")
    assert await backend.get(NODES, "a") == b"{}"


async def test_one_cancelled_request_leaves_the_refresh_to_the_others(connect, tmp_path):
    plugin = StubPlugin(tmp_path, f"until [ -e '{tmp_path}/go' ]; do sleep 0.02; done; issue t")
    backend = connect(plugin.user())
    first, second = (asyncio.create_task(backend.get(NODES, name)) for name in "ab")
    await eventually(plugin.runs)
    first.cancel()
    (tmp_path / "go").touch()
    assert (await second, len(plugin.runs())) == (b"{}", 1)


async def test_a_plugin_can_issue_and_renew_a_certificate(connect, stub, authority, tmp_path):
    for run, name in enumerate(["first", "second"], 1):
        pair = authority.issue(name)
        status = {"clientCertificateData": pair.certificate.decode(), "clientKeyData": pair.key.decode()}
        (tmp_path / f"answer-{run}").write_text(json.dumps({"apiVersion": PLUGIN_VERSION, "status": status}))
    stub.on("GET", "", answer(401))
    await connect(StubPlugin(tmp_path, f"cat '{tmp_path}'/answer-$RUN").user()).get(NODES, "a")
    assert [seen.client_name for seen in stub.requests()] == ["first", "second"]


async def test_a_token_stands_in_for_a_missing_file_and_beside_a_lone_key(connect, stub):
    await connect({"token": "a", "tokenFile": "absent"}).get(NODES, "a")
    await connect({"token": "b", "client-key-data": encoded(b"-----BEGIN EC PRIVATE KEY-----")}).get(
        NODES, "a"
    )
    assert authorizations(stub) == ["Bearer a", "Bearer b"]


async def test_null_in_a_plugins_answer_is_an_absent_field(connect, stub, tmp_path):
    status = {"token": "t"} | dict.fromkeys(("clientCertificateData", "clientKeyData", "expirationTimestamp"))
    printed = json.dumps({"apiVersion": PLUGIN_VERSION, "status": status})
    await connect(StubPlugin(tmp_path, f"echo '{printed}'").user()).get(NODES, "a")
    assert authorizations(stub) == ["Bearer t"]
