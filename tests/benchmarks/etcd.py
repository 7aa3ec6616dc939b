"""Writing straight into the benchmark's own etcd, which is many times faster than through the API server.

The values are always what the API server stored, so it reads them as it reads any other.
"""

import http.client
import json
from base64 import b64decode, b64encode
from contextlib import closing
from itertools import islice

from tests.support.waiting import wait_until

_PUTS_A_TRANSACTION = 100


class Etcd:
    def __init__(self, server):
        self._server = server

    def read(self, prefix):
        """Keys and values below a prefix such as `minions/`, which is where nodes are kept."""
        start = f"/registry/{prefix}".encode()
        end, pairs = _text(start + b"\xff"), []
        while found := self._call("range", key=_text(start), range_end=end, limit=500).get("kvs"):
            pairs += [(b64decode(pair["key"]), b64decode(pair["value"])) for pair in found]
            start = pairs[-1][0] + b"\0"
        return pairs

    def write(self, pairs, collection):
        """Returns when the API server's cache of that collection, a path, has caught up."""
        pairs = iter(pairs)
        while batch := list(islice(pairs, _PUTS_A_TRANSACTION)):
            revision = self.put(batch)
        cached = f"{collection}?resourceVersion=0&fieldSelector=metadata.name=none"
        wait_until(
            lambda: int(self._server.request("GET", cached)["metadata"]["resourceVersion"]) >= revision,
            "the watch cache",
            timeout=600,
        )

    def put(self, pairs):
        """In one transaction, whose revision it returns."""
        puts = [{"request_put": {"key": _text(key), "value": _text(value)}} for key, value in pairs]
        return int(self._call("txn", success=puts)["header"]["revision"])

    def _call(self, verb, **body):
        with closing(http.client.HTTPConnection(self._server.etcd_url.removeprefix("http://"))) as connection:
            connection.request("POST", f"/v3/kv/{verb}", json.dumps(body))
            reply = connection.getresponse()
            content = reply.read()
        assert reply.status == 200, content
        return json.loads(content)


def _text(content):
    return b64encode(content).decode()
