"""Running many trials on real control planes, and running again those that break off."""

import json
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException, HTTPSConnection
from queue import Empty, SimpleQueue
from tempfile import mkdtemp

from nodeplan.cluster.backend.errors import BackendError
from tests.support.control_plane import ApiFailure, ControlPlane

_ATTEMPTS = 3
_IDLE_SECONDS = 30
_HICCUPS = (ApiFailure, AssertionError, BackendError, HTTPException, OSError)


class TrialPlane(ControlPlane):
    """Once its controllers run, it keeps connections open. A TLS handshake costs more than a request."""

    _connections = None

    def start_controllers(self, *flags):
        super().start_controllers(*flags)
        self._connections, self._used = {}, {}

    def disconnect(self):
        while self._connections:
            self._connections.popitem()[1].close()

    def request(self, method, path, body=None, content_type="application/json"):
        if self._connections is None:
            return super().request(method, path, body, content_type)
        if (thread := threading.get_ident()) not in self._connections:
            self._connections[thread] = HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=60)
        connection = self._connections[thread]
        # The server closes a connection that has been idle, and a closed one opens again by itself.
        if time.monotonic() - self._used.get(thread, 0) > _IDLE_SECONDS:
            connection.close()
        self._used[thread] = time.monotonic()
        headers = {"Authorization": "Bearer admin-token", "Content-Type": content_type}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        if (content := reply.read()) and reply.status < 400:
            return json.loads(content)
        raise ApiFailure(reply.status, content)


def run_each(run, folder, seeds, side_by_side, *, server_flags=(), controller_flags=(), reuses=True):
    """Yields each seed with `run(cluster, seed)`. Trials mostly wait, so several run at once."""
    waiting, ended = deque((seed, 1) for seed in seeds), SimpleQueue()

    def work():
        while waiting:
            with TrialPlane(mkdtemp(dir=folder), audit=False, extra_flags=server_flags) as cluster:
                cluster.start_controllers(*controller_flags)
                while waiting:
                    if not (_attempt(run, cluster, waiting, ended) and reuses):
                        break

    with ThreadPoolExecutor(side_by_side) as pool:
        workers = [pool.submit(work) for _ in range(side_by_side)]
        try:
            while not (all(worker.done() for worker in workers) and ended.empty()):
                with suppress(Empty):
                    yield ended.get(timeout=1)
        finally:
            waiting.clear()
    for worker in workers:
        worker.result()


def _attempt(run, cluster, waiting, ended):
    """A trial that breaks off has no outcome. It is run again, and its control plane is not used again."""
    seed, attempt = waiting.popleft()
    try:
        ended.put((seed, run(cluster, seed)))
    except _HICCUPS as error:
        print(f"seed {seed}: attempt {attempt} broke off: {error!r:.300}", flush=True)
        if attempt < _ATTEMPTS:
            waiting.append((seed, attempt + 1))
        return False
    finally:
        cluster.disconnect()
    return True
