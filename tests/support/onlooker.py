"""A watcher outside nodeplan, which sees every change to the pods of a real cluster."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.backend.replies import decode
from nodeplan.kube.resources import PODS
from tests.support.kubelets import is_ready
from tests.support.waiting import eventually


class Onlooker:
    """A context manager. `fewest` has, by `app` label, the fewest pods that were ready at any moment."""

    def __init__(self, cluster):
        self._cluster, self._stopping = cluster, threading.Event()

    def __enter__(self):
        listed = self._cluster.request("GET", "/api/v1/pods")
        self._ready = {it["metadata"]["uid"]: _serving(it) for it in listed["items"]}
        self._version = int(listed["metadata"]["resourceVersion"])
        self.fewest = Counter(filter(None, self._ready.values()))
        self._thread = ThreadPoolExecutor(1)
        self._running = self._thread.submit(asyncio.run, self._run())
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.shutdown()
        self._running.result()

    async def _run(self):
        async with LiveBackend.open(self._cluster.kubeconfig) as backend:
            watching = asyncio.create_task(self._watch(backend))
            await asyncio.to_thread(self._stopping.wait)
            pods = self._cluster.request("GET", "/api/v1/pods")["items"]
            newest = max((int(it["metadata"]["resourceVersion"]) for it in pods), default=0)
            await eventually(lambda: self._version >= newest or watching.done(), "the watch to catch up")
            if not watching.cancel():
                watching.result()

    async def _watch(self, backend):
        while True:
            async for line in backend.watch(PODS, str(self._version)):
                event = decode(line, dict)
                metadata = event["object"]["metadata"]
                if event["type"] != "BOOKMARK":
                    self._ready[metadata["uid"]] = event["type"] != "DELETED" and _serving(event["object"])
                    now = Counter(self._ready.values())
                    self.fewest = {app: min(count, now[app]) for app, count in self.fewest.items()}
                self._version = int(metadata["resourceVersion"])


def _serving(pod):
    metadata = pod["metadata"]
    return is_ready(pod) and "deletionTimestamp" not in metadata and metadata.get("labels", {}).get("app")
