"""`sender.py KUBECONFIG REQUESTS [PER_SECOND]` sends bare requests, 32 at a time, and prints a dot for each.

It is the floor for `apply`, so it reads no node, decodes no reply and imports nothing of the product.
"""

import asyncio
import json
import ssl
import sys
import time
from pathlib import Path

import aiohttp

_AT_ONCE = 32
_CONTENT_TYPES = {"POST": "application/json", "PATCH": "application/merge-patch+json"}


async def _send(config, lines, per_second):
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=cluster["certificate-authority"]))
    queue, started = enumerate(lines), time.monotonic()

    async def work(session):
        for number, line in queue:
            if per_second:
                await asyncio.sleep(started + number / per_second - time.monotonic())
            method, path, body = line.split(" ", 2)
            headers = {"Authorization": f"Bearer {token}", "Content-Type": _CONTENT_TYPES[method]}
            async with session.request(method, path, data=body, headers=headers) as reply:
                content = await reply.read()
            assert reply.ok, content
            print(end=".", flush=bool(per_second))

    async with aiohttp.ClientSession(cluster["server"], connector=connector) as session:
        await asyncio.gather(*(work(session) for _ in range(_AT_ONCE)))


if __name__ == "__main__":
    kubeconfig, requests, *rate = sys.argv[1:]
    with Path(requests).open() as file:
        asyncio.run(_send(json.loads(Path(kubeconfig).read_text()), file, float(rate[0]) if rate else None))
