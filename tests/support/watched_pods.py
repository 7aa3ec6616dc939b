"""One watch on all pods, which records each app's ready count and plays the kubelets of many nodes."""

import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPException

from tests.support.control_plane import ignoring
from tests.support.kubelets import is_ready
from tests.support.workloads import path_of

_STRATEGIC = "application/strategic-merge-patch+json"
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_STOP_SECONDS, _HEARTBEAT_SECONDS = 0.3, 2


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def _app_of(pod):
    return pod["metadata"]["namespace"], pod["metadata"]["labels"]["app"]


class WatchedPods:
    """A context manager. An app is a namespace with an `app` label. `beating` names the nodes with Leases."""

    def __init__(self, cluster, beating):
        self._cluster, self._beating = cluster, beating
        self._lock, self._stopping = threading.RLock(), threading.Event()
        self._pods, self._due, self._planned = defaultdict(dict), [], set()
        self.changed = time.monotonic()
        self.history = defaultdict(list)
        """For each app, its ready count after each change."""
        self.log = defaultdict(list)
        """For each namespace, what happened to its pods."""
        self.dead = set()
        self.start_seconds = {}
        self.never_ready = set()
        """The namespaces and names of the pods that crash, however often they are made."""
        self.is_holding = False
        """While it is set, no pod starts."""

    def __enter__(self):
        threading.Thread(target=self._watch, daemon=True).start()
        self._threads = ThreadPoolExecutor(2)
        self._running = [self._threads.submit(loop) for loop in (self._play, self._beat)]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._threads.shutdown()
        for loop in self._running:
            loop.result()

    def of(self, app):
        with self._lock:
            return sorted(self._pods[app].values(), key=lambda pod: pod["metadata"]["name"])

    def serves(self, pod):
        return is_ready(pod) and not is_terminating(pod) and pod["spec"]["nodeName"] not in self.dead

    def quiet_seconds(self):
        return 0 if self._due else time.monotonic() - self.changed

    def begin(self, dying):
        """Starts the record afresh, and then stops the kubelets of those nodes."""
        with self._lock:
            self.history.clear()
            self.log.clear()
            for dead in (set(), set(dying)):
                self.dead = dead
                for app in self._pods:
                    self._record(app)
            self.changed = time.monotonic()

    def later(self, seconds, action, pod):
        with self._lock:
            self._due.append((time.monotonic() + seconds, action, pod))

    def start(self, pod):
        crashes = (pod["metadata"]["namespace"], pod["metadata"]["name"]) in self.never_ready
        self.set_status(pod, ready=not crashes, crashes=crashes)

    def set_status(self, pod, *, ready, crashes=False, phase="Running"):
        state = {"waiting": {"reason": "CrashLoopBackOff"}} if crashes else {"running": {}}
        if phase == "Failed":
            state = {"terminated": {"exitCode": 143}}
        main = {"name": "main", "ready": ready, "restartCount": 5 * crashes, "state": state}
        conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": _now("%FT%TZ")}]
        if phase == "Failed":
            state["terminated"]["finishedAt"] = _now("%FT%TZ")
        status = {"phase": phase, "conditions": conditions, "containerStatuses": [main]}
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        with ignoring(404, 409, 422):
            self._cluster.request("PATCH", f"{path_of(pod)}/status", patch, _STRATEGIC)

    def _stop(self, pod):
        self.set_status(pod, ready=False, phase="Failed")
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        with ignoring(404, 409):
            self._cluster.request("DELETE", path_of(pod), options)

    def _record(self, app):
        self.history[app].append(sum(map(self.serves, self._pods[app].values())))

    def _watch(self):
        with suppress(OSError, HTTPException):
            for event in self._cluster.watch("/api/v1/pods"):
                with self._lock:
                    self._see(event["object"], is_gone=event["type"] == "DELETED")
        self._stopping.set()

    @property
    def is_watching(self):
        return not (self._stopping.is_set() or any(loop.done() for loop in self._running))

    def _see(self, pod, *, is_gone):
        app, uid, node = _app_of(pod), pod["metadata"]["uid"], pod["spec"].get("nodeName")
        self._pods[app][uid], self.changed = pod, time.monotonic()
        if is_gone:
            del self._pods[app][uid]
        self._record(app)
        stage = "gone" if is_gone else "terminating" if is_terminating(pod) else pod["status"]["phase"]
        self.log[app[0]].append((round(self.changed, 2), pod["metadata"]["name"], node, stage, is_ready(pod)))
        if node and stage in ("terminating", "Pending") and (uid, stage) not in self._planned:
            self._planned.add((uid, stage))
            if stage == "terminating":
                self.later(_STOP_SECONDS, self._stop, pod)
            else:
                self.later(self.start_seconds.get(app, 0), self.start, pod)

    def _play(self):
        def act(entry):
            _, action, pod = entry
            newest = self._pods[_app_of(pod)].get(pod["metadata"]["uid"])
            is_alive = newest and pod["spec"]["nodeName"] not in self.dead
            if is_alive and (action == self._stop or not is_terminating(newest)):
                action(pod)
            with self._lock:
                self._due.remove(entry)
                self.changed = time.monotonic()

        with ThreadPoolExecutor(4) as pool:
            while not self._stopping.wait(0.05):
                with self._lock:
                    due = [entry for entry in self._due if entry[0] <= time.monotonic()]
                list(pool.map(act, [entry for entry in due if entry[1] == self._stop or not self.is_holding]))

    def _beat(self):
        def renew(name):
            lease = {"metadata": {"name": name}, "spec": {"renewTime": _now("%FT%T.%fZ")}}
            lease |= {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
            path = f"{_LEASES}/{name}?fieldManager=kubelet"
            self._cluster.request("PATCH", path, lease, "application/apply-patch+yaml")

        with ThreadPoolExecutor(4) as pool:
            while not self._stopping.wait(_HEARTBEAT_SECONDS):
                list(pool.map(renew, [name for name in self._beating if name not in self.dead]))


def _now(form):
    return datetime.now(UTC).strftime(form)
