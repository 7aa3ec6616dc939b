"""Building a crowded cluster under the real scheduler, draining it, and noting what happens."""

import asyncio
import re
import time
from collections import Counter
from dataclasses import dataclass

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.state import ClusterState, read_state
from nodeplan.kube.scope import Scope
from nodeplan.nodes.drain.preview import DrainOptions
from nodeplan.plan.build.inputs import read_node_listing
from nodeplan.plan.build.maintenance import build_drain
from nodeplan.scheduling.simulator.room import Verdict
from nodeplan.scheduling.simulator.scenario import Loss
from tests.support.control_plane import ignoring
from tests.support.crowded import PRIORITY_CLASSES, crowd
from tests.support.kubelets import Kubelets
from tests.support.mutating import mutating_webhook
from tests.support.trial_runner import run_each
from tests.support.waiting import wait_until
from tests.support.workloads import create, path_of, pods_in

_QUIET_SECONDS = 1.5
_OF_THE_NODES = re.compile(r"0/(\d+) nodes are available: (.*?)\.(?: |$)")


@dataclass
class Observation:
    """A cluster at rest, and the scheduler's reasons for each of its Pending pods."""

    state: ClusterState
    reasons: dict


@dataclass
class RoomTrial:
    drained: list
    loss: Loss
    said_by_drain: Verdict
    before: Observation
    after: Observation

    @property
    def newly_pending(self):
        waiting = {pod.uid for pod in self.before.state.pods if pod.is_unscheduled}
        return [pod for pod in self.after.state.pods if pod.is_unscheduled and pod.uid not in waiting]


def run_trials(folder, seeds, side_by_side):
    def run(cluster, seed):
        cluster.empty()
        with mutating_webhook(cluster), Kubelets(cluster) as cluster.kubelets:
            return run_trial(cluster, seed)

    return run_each(run, folder, seeds, side_by_side)


def run_trial(cluster, seed):
    wanted = crowd(seed)
    for name, value in PRIORITY_CLASSES.items():
        with ignoring(409):
            content = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": value}
            create(cluster, content | {"metadata": {"name": name}})
    cluster.add_nodes(*wanted.nodes)
    create(cluster, *wanted.objects)
    # Old pods go at once in half of the drains, and outlast the placing of their replacements in the rest.
    cluster.kubelets.stop_delay = 0
    before = observe(cluster)
    cluster.kubelets.stop_delay = seed % 2
    said = asyncio.run(_plan_drain(cluster, wanted.drained)).impact.verdict
    loss = Loss.REMOVED if seed % 3 == 2 else Loss.DRAINED
    (remove if loss is Loss.REMOVED else drain)(cluster, wanted.drained)
    return RoomTrial(wanted.drained, loss, said, before, observe(cluster))


async def _plan_drain(cluster, names):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        return await build_drain(Scope(tuple(names)), await read_node_listing(backend), DrainOptions())


def remove(cluster, names):
    """The pods go as the pod garbage collector would delete them, without its minute of patience."""
    for name in names:
        cluster.delete_node(name)
    for pod in pods_in(cluster):
        if pod["spec"].get("nodeName") in names:
            with ignoring(404):
                cluster.request("DELETE", f"{path_of(pod)}?gracePeriodSeconds=0")


def drain(cluster, names):
    """As kubectl does it."""
    for name in names:
        cluster.patch_node(name, {"spec": {"unschedulable": True}})
    for name in names:
        wait_until(lambda name=name: _has_cordon_taint(cluster.node(name)), "the cordon's taint")
    for pod in pods_in(cluster):
        if (
            pod["spec"].get("nodeName") in names
            and pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet"
        ):
            eviction = {
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": pod["metadata"]["name"]},
            }
            with ignoring(404):
                cluster.request("POST", f"{path_of(pod)}/eviction", eviction)


def _has_cordon_taint(node):
    return any(it["key"] == "node.kubernetes.io/unschedulable" for it in node["spec"].get("taints", ()))


def observe(cluster):
    def observation():
        pods = _at_rest(cluster)
        state = asyncio.run(_read(cluster))
        reasons = scheduler_reasons(cluster, [pod for pod in pods if "nodeName" not in pod["spec"]])
        if reasons is not None and _places(pods_in(cluster)) == _places(pods):
            return Observation(state, reasons)
        return None

    return wait_until(observation, "the scheduler to refuse every Pending pod again", 120)


async def _read(cluster):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        return await read_state(backend)


def _places(pods):
    return {pod["metadata"]["uid"]: pod["spec"].get("nodeName") for pod in pods}


def _at_rest(cluster):
    """The scheduler tries a refused pod again after a change, so one quiet moment is not yet the end."""
    places, since = None, 0

    def is_at_rest():
        nonlocal places, since
        pods = pods_in(cluster)
        if _places(pods) != places or any("deletionTimestamp" in pod["metadata"] for pod in pods):
            places, since = _places(pods), time.monotonic()
        if time.monotonic() - since < _QUIET_SECONDS or not _jobs_are_full(cluster, pods):
            return time.sleep(0.3)
        return _places(cluster.kubelets.settle()) == places and (pods,)

    return wait_until(is_at_rest, "the cluster to come to rest", 180)[0]


def _jobs_are_full(cluster, pods):
    owners = [it["uid"] for pod in pods for it in pod["metadata"].get("ownerReferences", ())]
    jobs = cluster.request("GET", "/apis/batch/v1/jobs")["items"]
    return all(owners.count(job["metadata"]["uid"]) >= job["spec"]["parallelism"] for job in jobs)


def scheduler_reasons(cluster, pending):
    """A pod's own message may date from a time when the cluster was emptier, so a twin asks afresh.

    None if a twin got a node, which is then deleted again.
    """
    twins = {f"default/{pod['metadata']['name']}": _twin(pod) for pod in pending}
    create(cluster, *twins.values())

    def verdict(twin):
        conditions = cluster.request("GET", path_of(twin))["status"].get("conditions", ())
        return next((it for it in conditions if it["type"] == "PodScheduled"), None)

    found = {name: wait_until(lambda it=twin: verdict(it), "the scheduler") for name, twin in twins.items()}
    for twin in twins.values():
        cluster.request("DELETE", f"{path_of(twin)}?gracePeriodSeconds=0")
    if any(condition["status"] == "True" for condition in found.values()):
        return None
    return {name: counts_in(condition["message"]) for name, condition in found.items()}


def _twin(pod):
    # An owner of its own keeps the pod's controller from adopting it.
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "twins", "uid": "twins", "controller": True}
    metadata = {"name": f"twin-{pod['metadata']['name']}", "namespace": "default", "ownerReferences": [owner]}
    # The server adds these keys to the selector once more, and refuses a key that is in both.
    for constraint in pod["spec"].get("topologySpreadConstraints", ()):
        constraint.pop("matchLabelKeys", None)
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"labels": pod["metadata"].get("labels")},
        "spec": pod["spec"],
    }


def counts_in(message):
    total, body = _OF_THE_NODES.match(message).groups()
    if not body[0].isdigit():
        return {body: int(total)}
    counts = Counter()
    for count, _, reason in (part.partition(" ") for part in body.split(", ")):
        # Before 1.34.2, the reason names the taint.
        counts[re.sub(r"taint \{.*\}", "taint(s)", reason)] += int(count)
    return dict(counts)
