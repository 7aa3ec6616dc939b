import asyncio
import json
from dataclasses import replace

import pytest

from nodeplan.cluster.backend import errors
from nodeplan.cluster.backend.errors import Unavailable
from nodeplan.cluster.backend.replies import server_warnings
from nodeplan.kube.resources import NODES
from tests.support.control_plane import free_port
from tests.support.fault_proxy import Hold, answer, drop_before, never_answer
from tests.support.kubeconfigs import QUICK
from tests.support.waiting import eventually

DENIED = 'admission webhook "racks.example.com" denied the request: no such rack'


@pytest.mark.parametrize(
    ("fault", "attempts", "message"),
    [
        (answer(500, "etcdserver: leader changed"), 3, "Cannot patch nodes: etcdserver: leader changed"),
        (answer(429, retry_after=86400), 11, "too busy to patch nodes"),
        (answer(429, retry_after="Fri, 31 Dec 2100 23:59:59 GMT"), 11, "too busy"),
        (drop_before, 3, "broke"),
        (
            lambda it: it.reply(502, b"<h1>Bad\n gateway\x1b[2J" + b"x" * 9999),
            3,
            r"<h1>Bad gateway\\x1b\[2Jx",
        ),
        (lambda it: it.wfile.write(b"SSH-2.0\r\n\r\n"), 3, "did not answer in HTTP"),
    ],
)
async def test_retries_are_bounded(connect, stub, fault, attempts, message):
    stub.on("PATCH", "", fault, times=None)
    with pytest.raises(Unavailable, match=message) as raised:
        await connect().patch(NODES, "a", {})
    assert len(stub.requests()) == attempts
    assert len(str(raised.value)) < 400


@pytest.mark.parametrize(
    ("code", "words", "error"),
    [
        (400, DENIED, errors.Refused),
        (401, "Unauthorized", errors.Unauthorized),
        (403, DENIED, errors.Forbidden),
        (404, 'nodes "a" not found', errors.NotFound),
        (409, "the object has been modified", errors.Conflict),
        (409, DENIED, errors.Refused),
        (410, "too old", errors.Expired),
        (422, "Invalid value", errors.Refused),
        (500, DENIED, errors.Refused),
    ],
)
async def test_a_final_answer_comes_at_once_in_the_servers_words(connect, stub, code, words, error):
    stub.on("PATCH", "", answer(code, words))
    with pytest.raises(error, match=words) as raised:
        await connect({"token": "t"}).patch(NODES, "a", {})
    assert (raised.value.status["code"], len(stub.requests())) == (code, 1)


async def test_every_kind_of_request_times_out(connect, stub):
    stub.on("*", "", never_answer, times=None)
    backend = connect(settings=replace(QUICK, request_timeout=0.2, watch_silence=0.2, retry_delays=()))
    outcomes = await asyncio.gather(
        backend.get(NODES, "a"),
        backend.list_page(NODES, limit=1),
        anext(backend.watch(NODES, "1")),
        backend.discover("v1"),
        backend.openapi("v1"),
        backend.patch(NODES, "a", {}),
        backend.apply(NODES, {"metadata": {"name": "a"}}),
        backend.evict("default", "web", "uid"),
        return_exceptions=True,
    )
    assert all(isinstance(it, Unavailable) and "did not answer in time" in str(it) for it in outcomes)


async def test_no_retry_starts_after_the_window(connect, stub):
    stub.on("GET", "", answer(503))
    with pytest.raises(Unavailable):
        await connect(settings=replace(QUICK, retry_window=0)).get(NODES, "a")


async def test_one_429_makes_every_request_wait(connect, stub):
    backend = connect(settings=replace(QUICK, longest_pause=30))
    stub.on("GET", "/a$", answer(429, retry_after=1))
    stub.on("GET", "/b$", hold := Hold(answer(503)))
    other = asyncio.create_task(backend.get(NODES, "b"))
    await eventually(lambda: hold.waiting)
    throttled = asyncio.create_task(backend.get(NODES, "a"))
    await eventually(lambda: backend._transport._paused_until)
    hold.release()
    await asyncio.gather(other, throttled, backend.get(NODES, "c"))
    _, refused, *later = stub.requests()
    assert [seen.at - refused.at >= 1 for seen in later] == [True] * 3


@pytest.mark.parametrize(
    ("fault", "words", "pauses_all"),
    [
        (lambda it: it.reply(429, b"Too many requests, please try again later."), "Too many", True),
        (answer(429, DENIED), DENIED, False),
    ],
)
async def test_any_429_for_an_eviction_means_later(connect, stub, fault, words, pauses_all):
    stub.on("POST", "", fault)
    backend = connect()
    with pytest.raises(errors.EvictionBlocked, match=words):
        await backend.evict("default", "web", "uid-1")
    assert (len(stub.requests()), bool(backend._transport._paused_until)) == (1, pauses_all)


@pytest.mark.parametrize(("dry_run", "error"), [(False, Unavailable), (True, errors.Forbidden)])
async def test_a_refused_repeat_does_not_claim_that_nothing_was_stored(connect, stub, dry_run, error):
    stub.on("PATCH", "", drop_before)
    stub.on("PATCH", "", answer(403, "no"))
    with pytest.raises(error, match="Cannot patch nodes: no"):
        await connect().patch(NODES, "a", {}, dry_run=dry_run)


async def test_a_dead_server_costs_one_round_of_retries(connect, monkeypatch):
    pauses = []
    monkeypatch.setattr("random.uniform", lambda *_: pauses.append("pause") or 1)
    backend = connect(cluster={"server": f"https://127.0.0.1:{free_port()}"})
    for _ in range(5):
        with pytest.raises(Unavailable, match="Cannot connect to"):
            await backend.patch(NODES, "a", {})
    assert len(pauses) == len(QUICK.retry_delays)


async def test_watch_events_of_any_size_in_any_pieces(connect, stub):
    events = [
        json.dumps({"type": "ADDED", "object": {"a": "x" * size}}).encode() for size in (1, 5_000_000, 1)
    ]
    stream = b"\n".join(events) + b'\n{"type": "MODI'

    def in_pieces(exchange):
        exchange.start_stream(200)
        for piece in (stream[:9], stream[9:99], stream[99:], b""):
            exchange.write_chunk(piece)

    stub.on("GET", "watch=", in_pieces)
    watch = connect().watch(NODES, "1")
    assert [await anext(watch) for _ in events] == events
    with pytest.raises(Unavailable, match="inside an event"):
        await anext(watch)


async def test_retry_after_on_a_5xx_outlasts_the_usual_retries(connect, stub):
    stub.on("GET", "", answer(503, retry_after=1))
    stub.on("GET", "", answer(503, retry_after=0), times=5)
    await connect(settings=replace(QUICK, longest_pause=30)).get(NODES, "a")
    first, second, *rest = stub.requests()
    assert (second.at - first.at >= 1, len(rest)) == (True, 5)


@pytest.mark.parametrize(
    ("faults", "error", "maybe_stored"),
    [
        ([answer(409)], errors.Conflict, False),
        ([answer(429), answer(409)], errors.Conflict, False),
        ([drop_before, answer(409)], errors.Conflict, True),
        ([drop_before, answer(403)], Unavailable, True),
        ([drop_before] * 3, Unavailable, True),
        ([answer(429)] * 11, Unavailable, False),
    ],
)
async def test_an_error_says_whether_the_write_may_be_stored(connect, stub, faults, error, maybe_stored):
    for fault in faults:
        stub.on("PATCH", "", fault)
    with pytest.raises(error) as raised:
        await connect().patch(NODES, "a", {})
    assert raised.value.maybe_stored is maybe_stored


async def test_warning_headers_are_collected_as_text(connect, stub):
    header = r'299 - "would violate \"restricted\", twice", 299 - "old", 199 - "from a proxy"'
    stub.on("PATCH", "", lambda it: it.reply(200, headers={"Warning": header}), times=2)
    backend = connect()
    with server_warnings() as warnings:
        await backend.patch(NODES, "a", {})
        await backend.patch(NODES, "a", {})
    assert warnings == ['would violate "restricted", twice', "old"]


async def test_a_server_that_does_not_say_who_one_is(connect, stub):
    stub.on("POST", "", answer(404))
    assert await connect().whoami() == ""
