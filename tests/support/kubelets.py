"""Playing the kubelets, and the taints of the node lifecycle controller, beside a real control plane."""

import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from tests.support.control_plane import ignoring
from tests.support.waiting import wait_until

_MERGE = "application/merge-patch+json"
_STRATEGIC = "application/strategic-merge-patch+json"
_UNSCHEDULABLE = "node.kubernetes.io/unschedulable"
_BY_READY = {"False": "node.kubernetes.io/not-ready", "Unknown": "node.kubernetes.io/unreachable"}
_PAUSE = 0.1


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _condition(content, kind):
    return next((it for it in content["status"].get("conditions", ()) if it["type"] == kind), {})


def _path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def is_ready(content):
    """Of a pod or a node."""
    return _condition(content, "Ready").get("status") == "True"


class Kubelets:
    """A context manager. A bound pod becomes Running and Ready, and a deleted one goes.

    The delays are seconds, and may be changed at any time. A node that is not Ready does nothing. With
    `lifecycle`, nodes get the `unschedulable`, `not-ready` and `unreachable` taints that suit their state.
    """

    def __init__(self, cluster, *, start_delay=0, stop_delay=0, lifecycle=True):
        self.start_delay, self.stop_delay = start_delay, stop_delay
        self._cluster, self._lifecycle = cluster, lifecycle
        self._first_seen = {}
        self._stopping = threading.Event()
        self._turn = threading.Lock()

    def __enter__(self):
        self._thread = ThreadPoolExecutor(1)
        self._running = self._thread.submit(self._run)
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.shutdown()
        self._running.result()

    def kill(self, node):
        """The machine stops answering: its pods are not ready, and never finish."""
        with self._turn:
            self._set_node(node, "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")
            self._step()

    def revive(self, node):
        """It has booted again."""
        with self._turn:
            booted = {"nodeInfo": {"bootID": str(uuid.uuid4())}}
            self._set_node(node, "True", "KubeletReady", "kubelet is posting ready status", **booted)
            self._step()

    def set_ready(self, pod, ready):
        """A pod that is made unready stays so, whatever its node does."""
        with self._turn:
            self._set_pod(pod, ready=ready, reason="ContainersNotReady")

    def settle(self, timeout=120):
        """Returns the pods, once each is ready or unschedulable and the controllers have made all of them."""
        return wait_until(self._settled, "the pods to settle", timeout)[0]

    def _settled(self):
        if self._running.done():
            self._running.result()
        pods, nodes = self._list("/api/v1/pods"), self._cluster.nodes()
        alive = {name for name, node in nodes.items() if is_ready(node)}

        def at_rest(pod):
            if "nodeName" not in pod["spec"]:
                return _condition(pod, "PodScheduled").get("status") == "False"
            if pod["spec"]["nodeName"] not in alive:
                return True
            done = is_ready(pod) or pod["status"]["phase"] in ("Succeeded", "Failed")
            return done and "deletionTimestamp" not in pod["metadata"]

        return all(map(at_rest, pods)) and self._controllers_are_done(pods) and (pods,)

    def _controllers_are_done(self, pods):
        pods = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        owned = [(it["uid"], pod) for pod in pods for it in pod["metadata"].get("ownerReferences", ())]
        made = Counter(uid for uid, _ in owned)
        ready = Counter(uid for uid, pod in owned if is_ready(pod))

        def is_done(plural, metadata, spec, status):
            uid = metadata["uid"]
            if status.get("observedGeneration") != metadata["generation"]:
                return False
            match plural:
                case "deployments":
                    return status.get("replicas", 0) == spec["replicas"]
                case "replicasets":
                    return made[uid] == spec["replicas"] and ready[uid] == status.get("readyReplicas", 0)
                case "statefulsets":
                    # It makes its pods in order, and waits at the first that is not ready.
                    return made[uid] == spec["replicas"] or ready[uid] < made[uid]
                case "daemonsets":
                    return made[uid] >= status["desiredNumberScheduled"]
            return True

        collections = [f"/apis/apps/v1/{it}sets" for it in ("replica", "stateful", "daemon")]
        collections += ["/apis/apps/v1/deployments", "/apis/policy/v1/poddisruptionbudgets"]
        return all(
            is_done(path.rpartition("/")[2], item["metadata"], item["spec"], item["status"])
            for path in collections
            for item in self._list(path)
        )

    def _list(self, path):
        return self._cluster.request("GET", path)["items"]

    def _run(self):
        seen = None
        while not self._stopping.wait(_PAUSE):
            try:
                # Any write raises this number, and asking for it costs far less than listing the pods.
                version = self._cluster.request("GET", "/api/v1/nodes?limit=1")["metadata"]["resourceVersion"]
                if version != seen or self._first_seen:
                    with self._turn:
                        self._step()
                seen = version
            except OSError:
                # A test may be restarting the API server.
                continue

    def _step(self):
        nodes = self._cluster.nodes()
        for node in nodes.values() if self._lifecycle else ():
            self._taint(node)
        waiting, self._first_seen = self._first_seen, {}

        def is_due(pod, action, delay):
            key = pod["metadata"]["uid"], action
            self._first_seen[key] = waiting.get(key, time.monotonic())
            return time.monotonic() >= self._first_seen[key] + delay

        for pod in self._list("/api/v1/pods?fieldSelector=spec.nodeName!="):
            node = nodes.get(pod["spec"]["nodeName"])
            if node and not is_ready(node):
                if is_ready(pod):
                    self._set_pod(pod, ready=False)
            elif "deletionTimestamp" in pod["metadata"]:
                if is_due(pod, "stop", self.stop_delay):
                    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
                    with ignoring(404, 409):
                        self._cluster.request("DELETE", _path(pod), options)
            elif node and self._should_start(pod) and is_due(pod, "start", self.start_delay):
                self._set_pod(pod, ready=True)

    @staticmethod
    def _should_start(pod):
        """A pod that a test made Running but not ready stays so."""
        return pod["status"]["phase"] == "Pending" or _condition(pod, "Ready").get("reason") == "NodeNotReady"

    def _set_pod(self, pod, *, ready, reason="NodeNotReady"):
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": _now()}
        status = {
            "phase": "Running",
            "conditions": [condition | {"reason": None if ready else reason}],
        }
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        with ignoring(404, 409, 422):
            self._cluster.request("PATCH", f"{_path(pod)}/status", patch, _STRATEGIC)

    def _set_node(self, name, ready, reason, message, **more):
        times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), _now())
        condition = {"type": "Ready", "status": ready, "reason": reason, "message": message, **times}
        patch = {"status": {"conditions": [condition], **more}}
        self._cluster.request("PATCH", f"/api/v1/nodes/{name}/status", patch, _STRATEGIC)

    def _taint(self, node):
        wanted = {(_UNSCHEDULABLE, "NoSchedule")} if node["spec"].get("unschedulable") else set()
        if key := _BY_READY.get(_condition(node, "Ready").get("status")):
            wanted |= {(key, "NoSchedule"), (key, "NoExecute")}
        taints = node["spec"].get("taints", [])
        ours = (_UNSCHEDULABLE, *_BY_READY.values())
        kept = [it for it in taints if it["key"] not in ours or (it["key"], it["effect"]) in wanted]
        missing = sorted(wanted - {(it["key"], it["effect"]) for it in kept})
        kept += [{"key": key, "effect": effect, "timeAdded": _now()} for key, effect in missing]
        if kept != taints:
            metadata = node["metadata"]
            path = f"/api/v1/nodes/{metadata['name']}?fieldManager=kube-controller-manager"
            patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "spec": {"taints": kept}}
            with ignoring(404, 409):
                self._cluster.request("PATCH", path, patch, _MERGE)
