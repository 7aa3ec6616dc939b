"""Playing a scenario on the real controllers and scheduler, and noting what they do."""

import time
from dataclasses import replace
from datetime import datetime
from itertools import count
from typing import NamedTuple

from tests.support.scenarios import SHORT_SECONDS
from tests.support.waiting import wait_until
from tests.support.workloads import (
    claim_object,
    create,
    daemon_set_object,
    deployment_object,
    finish_terminating,
    path_of,
    pod_object,
    pods_in,
    toleration,
    volume_object,
)

API_SERVER_FLAGS = [
    f"--default-not-ready-toleration-seconds={SHORT_SECONDS}",
    # Its finalizers would keep volumes for ever, since their controller does not run.
    "--disable-admission-plugins=StorageObjectInUseProtection",
]
_MERGE = "application/merge-patch+json"
_PATIENCE = 180
_PASSING = [
    toleration(f"node.kubernetes.io/{name}") for name in ("unschedulable", "not-ready", "unreachable")
]


class Placed(NamedTuple):
    """A pod that ran before the plan."""

    name: str
    workload: str
    node: str


class Room(NamedTuple):
    """By pod name: whether a replacement was scheduled, and whether the pod's own node was still selected."""

    replaced: dict
    selected: dict


def _app(pod):
    return pod["metadata"]["labels"].get("app")


def _is_decided(pod):
    reasons = [condition.get("reason") for condition in pod["status"].get("conditions", ())]
    return "nodeName" in pod["spec"] or "Unschedulable" in reasons


def _bare_pod(name, app, **spec):
    pod = pod_object(name, labels={"app": app}, **spec)
    del pod["status"]
    return pod


class Trial:
    def __init__(self, cluster, scenario):
        self._cluster, self._scenario = cluster, scenario
        self.namespace = f"s{scenario.seed}"
        self._workloads = {workload.name: workload for workload in scenario.workloads}
        self._daemon_sets = []
        self._serial = count(1)

    def set_up(self):
        """Returns the pods that run once the scenario's history has happened."""
        cluster, scenario = self._cluster, self._scenario
        create(cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        for claim, terms in scenario.volumes.items():
            volume, claim = f"{self.namespace}-{claim}", self._named(claim)
            create(cluster, volume_object(volume, *terms, claim=claim), claim_object(claim, volume))
        cluster.add_nodes(*scenario.nodes)
        self._await_nodes_seen()
        for workload in scenario.workloads:
            self._create(workload, workload.name)
        deployments = [workload.name for workload in scenario.workloads if workload.kind == "Deployment"]
        self._wait(lambda pods: sum(_app(pod) in deployments for pod in pods) == 2 * len(deployments))
        self._settle(self._daemon_sets)
        if scenario.history:
            self._patch_nodes(scenario.history)
            self._settle(self._daemon_sets)
            finish_terminating(cluster, self.namespace)
        return [
            Placed(pod["metadata"]["name"], _app(pod), pod["spec"]["nodeName"])
            for pod in pods_in(cluster, self.namespace)
            if _app(pod) in self._workloads and "nodeName" in pod["spec"]
        ]

    def planned_nodes(self):
        """As the server would store them."""
        return [
            self._cluster.request("PATCH", f"/api/v1/nodes/{name}?dryRun=All", patch, _MERGE)
            for name, patch in self._scenario.plan.items()
        ]

    def apply_plan(self):
        """Returns once every controller has acted on it, and every timed toleration has run out."""
        self._applied_at = time.time()
        self._patch_nodes(self._scenario.plan)
        self._settle(self._daemon_sets)
        timed = any("tolerationSeconds" in str(workload.spec) for workload in self._scenario.workloads)
        canaries = []
        for name, patch in self._scenario.plan.items():
            if taints := [taint for taint in patch["spec"]["taints"] if taint["effect"] == "NoExecute"]:
                slow = timed or any("not-ready" in taint["key"] for taint in taints)
                last = toleration(effect="NoExecute", seconds=SHORT_SECONDS + 1 if slow else 0)
                canaries.append(
                    _bare_pod(self._named(f"canary-{name}"), "canary", node=name, tolerations=[last])
                )
        create(self._cluster, *canaries)
        self._wait(
            lambda pods: all("deletionTimestamp" in p["metadata"] for p in pods if _app(p) == "canary")
        )

    def deletions(self):
        """By pod name: whether the taint-eviction controller did it, and at most how long after the plan."""
        found = {}
        for pod in pods_in(self._cluster, self.namespace):
            if stamp := pod["metadata"].get("deletionTimestamp"):
                asked = (
                    datetime.fromisoformat(stamp).timestamp() - pod["metadata"]["deletionGracePeriodSeconds"]
                )
                reasons = [condition.get("reason") for condition in pod["status"].get("conditions", ())]
                # The timestamp is cut to the second.
                found[pod["metadata"]["name"]] = (
                    "DeletionByTaintManager" in reasons,
                    asked + 1 - self._applied_at,
                )
        return found

    def daemon_nodes(self):
        """Pairs of a DaemonSet and a node that has a pod of it."""
        daemons = {name for name, workload in self._workloads.items() if workload.kind == "DaemonSet"}
        pods = pods_in(self._cluster, self.namespace)
        return {(_app(pod), pod["spec"].get("nodeName")) for pod in pods if _app(pod) in daemons}

    def room(self, placed, *, in_service=False):
        """Creates each workload afresh, and each pod again on its own node with every taint tolerated.

        With `in_service`, cordons and the taints of conditions keep no fresh pod away.
        """
        tag = f"probe{next(self._serial)}"
        daemon_sets = len(self._daemon_sets)
        for name in {pod.workload for pod in placed}:
            workload = self._workloads[name]
            tolerations = [*workload.spec["tolerations"], *(_PASSING if in_service else ())]
            workload = replace(workload, spec=workload.spec | {"tolerations": tolerations})
            self._create(workload, f"{tag}-{name}", as_pod=True)
        for name, node in {pod[1:] for pod in placed if self._workloads[pod.workload].kind != "DaemonSet"}:
            spec = self._workloads[name].spec
            pinned = spec | {
                "selector": spec["selector"] | {"host": node},
                "tolerations": [toleration()],
                "claims": (),
            }
            create(
                self._cluster, _bare_pod(self._named(f"{tag}-{name}-{node}"), f"{tag}-{name}-pin", **pinned)
            )
        landed = {
            (_app(pod), pod["spec"].get("nodeName")) for pod in self._settle(self._daemon_sets[daemon_sets:])
        }
        for probe in self._daemon_sets[daemon_sets:]:
            self._cluster.request("DELETE", path_of(probe))
        del self._daemon_sets[daemon_sets:]
        anywhere = {app for app, node in landed if node}
        room = Room({}, {})
        for pod in placed:
            probe, is_daemon = f"{tag}-{pod.workload}", self._workloads[pod.workload].kind == "DaemonSet"
            room.replaced[pod.name] = (probe, pod.node) in landed if is_daemon else probe in anywhere
            room.selected[pod.name] = is_daemon or (f"{probe}-pin", pod.node) in landed
        return room

    def tear_down(self):
        for plural in ("daemonsets", "deployments", "replicasets"):
            self._cluster.request("DELETE", f"/apis/apps/v1/namespaces/{self.namespace}/{plural}")
        self._cluster.request("DELETE", f"/api/v1/namespaces/{self.namespace}/pods?gracePeriodSeconds=0")
        self._cluster.request("DELETE", "/api/v1/persistentvolumes")
        self._cluster.request("DELETE", "/api/v1/nodes")

    def _named(self, name):
        return f"{self.namespace}/{name}"

    def _create(self, workload, name, *, as_pod=False):
        if workload.kind == "DaemonSet":
            content = daemon_set_object(self._named(name), **workload.spec)
            self._daemon_sets.append(content)
        elif workload.kind == "Deployment" and not as_pod:
            content = deployment_object(self._named(name), 2, **workload.spec)
        else:
            content = _bare_pod(self._named(name), name, **workload.spec)
        create(self._cluster, content)

    def _patch_nodes(self, patches):
        for name, patch in patches.items():
            self._cluster.patch_node(name, patch)
        self._await_nodes_seen()

    def _await_nodes_seen(self):
        """Node events arrive in order, so whoever acts on one more has seen all before it."""
        name = f"barrier{next(self._serial)}"
        self._cluster.patch_node(
            self._scenario.nodes[0]["metadata"]["name"], {"metadata": {"labels": {name: ""}}}
        )
        barrier = daemon_set_object(self._named(name), selector={name: ""}, tolerations=[toleration()])
        create(self._cluster, barrier)
        self._wait(lambda pods: any(_app(pod) == name and "nodeName" in pod["spec"] for pod in pods))
        self._cluster.request("DELETE", path_of(barrier))

    def _settle(self, daemon_sets):
        """A DaemonSet reports a new generation only after a full pass. Then the scheduler has its say."""
        for path in map(path_of, daemon_sets):
            patch = {"spec": {"revisionHistoryLimit": 100 + next(self._serial)}}
            self._cluster.request("PATCH", path, patch, _MERGE)
        wait_until(self._daemon_sets_are_current, "the DaemonSet controller", _PATIENCE)
        return self._wait(lambda pods: all(map(_is_decided, pods)))

    def _daemon_sets_are_current(self):
        found = self._cluster.request("GET", f"/apis/apps/v1/namespaces/{self.namespace}/daemonsets")["items"]
        return all(one["status"].get("observedGeneration") == one["metadata"]["generation"] for one in found)

    def _wait(self, condition):
        def pods_if_met():
            pods = pods_in(self._cluster, self.namespace)
            return condition(pods) and pods

        return wait_until(pods_if_met, "the pods", _PATIENCE)
