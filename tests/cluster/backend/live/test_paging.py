"""Long lists: reading ahead, and saying that a read is slow."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest

from nodeplan.cluster.backend.errors import Expired
from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.progress import slow_reads
from nodeplan.kube.resources import NODES
from tests.support.fault_proxy import FaultProxy, Hold, answer, forward
from tests.support.objects import node_object
from tests.support.waiting import eventually


def page(name, token=""):
    content = {"metadata": {"continue": token}, "items": [{"name": name, "filler": "x" * 10_000}]}
    return json.dumps(content, separators=(",", ":")).encode()


def whole(content):
    return lambda exchange: exchange.reply(200, content)


def in_halves(content, between):
    def send(exchange):
        exchange.start_stream(200)
        exchange.write_chunk(content[:5000])
        between(exchange)
        exchange.write_chunk(content[5000:])
        exchange.write_chunk(b"")

    return send


async def names(backend):
    return [json.loads(reply)["items"][0]["name"] async for reply in backend.list_pages(NODES, limit=1)]


async def test_the_next_page_is_asked_for_before_this_one_has_arrived(connect, stub):
    asked = threading.Event()
    stub.on("GET", "continue=2", whole(page("b")))
    stub.on("GET", "", in_halves(page("a", "2"), lambda _: asked.wait(60)))
    listing = asyncio.create_task(names(connect()))
    await eventually(lambda: stub.requests("GET", "continue=2"), timeout=30)
    asked.set()
    assert await listing == ["a", "b"]


async def test_a_repeated_first_page_is_never_joined_to_the_earlier_list(connect, stub):
    stub.on("GET", "continue=old", whole(page("stale")))
    stub.on("GET", "continue=new", whole(page("b")))
    stub.on("GET", "", in_halves(page("lost", "old"), lambda exchange: exchange.hang_up()))
    stub.on("GET", "", whole(page("a", "new")))
    assert await names(connect()) == ["a", "b"]


async def test_a_token_after_the_items_is_followed(connect, stub):
    stub.on("GET", "continue=2", answer(410))
    stub.on("GET", "", whole(b'{"apiVersion":"v1","items":[{"name":"a"}],"metadata":{"continue":"2"}}'))
    with pytest.raises(Expired):
        await names(connect())


async def test_the_real_server_gives_every_node_once_and_compressed(cluster):
    cluster.add_nodes(*(node_object(f"n{number}", annotations={"a": "x" * 70_000}) for number in range(5)))
    encodings = []

    def note_encoding(exchange):
        upstream = exchange.send_upstream()
        encodings.append(upstream.getresponse().getheader("Content-Encoding"))
        upstream.close()
        forward(exchange)

    with FaultProxy(cluster) as proxy:
        proxy.on("GET", "", note_encoding)
        async with LiveBackend.open(proxy.kubeconfig) as backend:
            pages = [json.loads(reply)["items"] async for reply in backend.list_pages(NODES, limit=2)]
    assert [node["metadata"]["name"] for nodes in pages for node in nodes] == sorted(cluster.nodes())
    assert (len(pages[0]), encodings) == (2, ["gzip"])


async def test_only_a_slow_read_is_reported_and_its_end_too(connect, stub, monkeypatch):
    backend, shown = connect(), []
    with slow_reads(lambda reads: shown.append([(read.action, read.size) for read in reads])):
        monkeypatch.setattr("nodeplan.cluster.backend.progress.SLOW_SECONDS", 60)
        await backend.get(NODES, "a")
        assert not shown
        monkeypatch.setattr("nodeplan.cluster.backend.progress.SLOW_SECONDS", 0.01)
        stub.on("GET", "continue=2", hold := Hold(whole(page("b"))))
        stub.on("GET", "", whole(first := page("a", "2")))
        listing = asyncio.create_task(names(backend))
        await eventually(lambda: [("list nodes", len(first))] in shown)
        hold.release()
        await listing
    assert shown[-1] == []


def test_the_rest_layer_loads_without_the_rest_of_the_client():
    script = (
        "import sys;"
        "from nodeplan.cluster.backend.live.startup import skip_unused_client_modules as skip; skip();"
        "import nodeplan.cluster.backend.live._wire; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "kubernetes.aio.client.rest" in loaded and not loaded & {"requests", "pydantic", "urllib3"}
