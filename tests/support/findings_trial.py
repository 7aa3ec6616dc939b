"""Draining and failing the nodes of fragile clusters, side by side, and noting what each workload suffers."""

import asyncio
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.state import ClusterState, read_state
from tests.support.control_plane import ApiFailure
from tests.support.fragile import App, Fragile, fragile
from tests.support.kubelets import is_ready
from tests.support.trial_runner import run_each
from tests.support.waiting import wait_until
from tests.support.watched_pods import WatchedPods, is_terminating
from tests.support.webhook import SERVER_FLAGS, serving_webhook
from tests.support.workloads import create, path_of, pods_in

FIRST_FAILURE = 10_000
"""From this seed on, nodes fail. Below it they are drained."""
_QUIET_SECONDS, _LONGEST_BACKOFF = 5, 65
_WEBHOOK_FIELDS = {
    "judges itself": {},
    "exempts itself": {
        "objectSelector": {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["hook"]}]}
    },
    "fails open": {"failurePolicy": "Ignore"},
}


@dataclass
class Seen:
    """What the watcher saw of one workload."""

    app: App
    ready: list
    """Its ready count at the start, and after each change."""
    has_ended: bool
    """Whether its Job failed, or its ownerless pod was deleted."""
    is_blocked: bool

    @property
    def harms(self):
        """docs/findings.md defines them."""
        has_quorum = self.app.kind == "StatefulSet" and self.app.replicas >= 3
        majority = self.app.replicas // 2 + 1
        needed = majority if has_quorum and self.ready[0] >= majority else 1
        found = {
            "lost": self.has_ended,
            "down": self.ready[-1] < needed <= self.ready[0],
            "blocked": self.is_blocked,
            "interrupted": min(self.ready) < needed <= self.ready[0] and self.app.kind != "Job",
        }
        return [harm for harm, is_so in found.items() if is_so]


@dataclass
class Trial:
    wanted: Fragile
    seen: list
    log: list


@dataclass
class Batch:
    """The trials that shared a control plane, and what nodeplan read of it before any node was taken."""

    state: ClusterState
    read_at: float
    trials: list


def run_batches(folder, batches, side_by_side):
    """Each batch is a tuple of seeds. Where no node fails, the kubelets are spared their heartbeats."""
    for fails in (False, True):
        chosen = [seeds for seeds in batches if fails == (max(seeds) >= FIRST_FAILURE)]
        # The larger a batch, the later its heartbeats.
        grace = f"{max([10, *(2 * len(seeds) for seeds in chosen)])}s" if fails else "1h"
        controller_flags = (
            "--controllers=nodelifecycle",
            "--node-monitor-period=1s",
            f"--node-monitor-grace-period={grace}",
            f"--node-startup-grace-period={grace}",
            "--node-eviction-rate=10",
        )
        yield from run_each(
            _run_batch,
            folder,
            chosen,
            side_by_side,
            server_flags=(*SERVER_FLAGS, "--default-unreachable-toleration-seconds=2"),
            controller_flags=controller_flags,
            reuses=False,
        )


def _run_batch(cluster, seeds):
    wanted = [fragile(seed, fails=seed >= FIRST_FAILURE) for seed in seeds]
    names = [node["metadata"]["name"] for each in wanted for node in each.nodes]
    beating = names if any(each.fails for each in wanted) else ()
    with WatchedPods(cluster, beating) as pods, ThreadPoolExecutor(8) as pool, ExitStack() as webhooks:
        run = _Run(cluster, wanted, pods, pool)
        run.build(webhooks)
        state, read_at = asyncio.run(_read(cluster)), time.time()
        return Batch(state, read_at, run.take_nodes())


async def _read(cluster):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        return await read_state(backend)


class _Run:
    def __init__(self, cluster, wanted, pods, pool):
        self._cluster, self._wanted, self._pods, self._pool = cluster, wanted, pods, pool
        self._apps = [(each, app, (each.namespace, app.name)) for each in wanted for app in each.apps]
        self._starting, self._to_evict = [], []

    def build(self, webhooks):
        def add(each):
            create(
                self._cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": each.namespace}}
            )
            self._cluster.add_nodes(*each.nodes)
            create(self._cluster, *each.objects)

        list(self._pool.map(add, self._wanted))
        self._come_to_rest(2)
        for each in (each for each in self._wanted if each.webhook):
            webhooks.enter_context(
                serving_webhook(
                    self._cluster,
                    each.namespace,
                    lambda each=each: self._hook_is_up(each),
                    **_WEBHOOK_FIELDS[each.webhook],
                )
            )
        for _, app, key in self._apps:
            self._pods.start_seconds[key] = app.start_seconds
            if app.ailment and (ready := list(filter(is_ready, self._pods.of(key)))):
                self._sicken(app, ready[app.ailing % len(ready)])
        self._come_to_rest(2)

    def _sicken(self, app, pod):
        self._pods.set_status(pod, ready=False, crashes=app.ailment != "starting")
        if app.ailment == "starting":
            self._starting.append(pod)
        elif app.ailment == "broken for good":
            self._pods.never_ready.add((pod["metadata"]["namespace"], pod["metadata"]["name"]))

    def _hook_is_up(self, each):
        """Asked of the server, since the watch may be a moment behind."""
        pods = pods_in(self._cluster, each.namespace)
        return any(pod["metadata"]["labels"]["app"] == "hook" and self._pods.serves(pod) for pod in pods)

    def take_nodes(self):
        dying = {name for each in self._wanted if each.fails for name in each.taken}
        drained = {name for each in self._wanted if not each.fails for name in each.taken}
        list(
            self._pool.map(
                lambda name: self._cluster.patch_node(name, {"spec": {"unschedulable": True}}), drained
            )
        )
        wait_until(
            lambda: drained <= self._nodes_with(lambda node: node["spec"].get("taints")), "the cordons"
        )
        bare = {key: self._pods.of(key) for _, app, key in self._apps if app.kind == "Pod"}
        for each in self._wanted:
            pods = [pod for app in each.apps for pod in self._pods.of((each.namespace, app.name))]
            leaving = [pod for pod in pods if pod["spec"].get("nodeName") in drained]
            self._to_evict += random.Random(each.seed).sample(leaving, len(leaving))
        self._pods.begin(dying)
        # A real pod takes longer to start than a drain takes to ask for every eviction.
        self._pods.is_holding = True
        self._evict()
        self._pods.is_holding = False
        for pod in self._starting:
            self._pods.later(2, self._pods.start, pod)
        self._come_to_rest(_QUIET_SECONDS, dying)
        blocked = {(pod["metadata"]["namespace"], pod["metadata"]["labels"]["app"]) for pod in self._to_evict}
        ended = self._failed_jobs() | {key for key in bare if all(map(is_terminating, self._pods.of(key)))}
        seen = {
            key: Seen(app, self._pods.history[key], key in ended, key in blocked)
            for _, app, key in self._apps
        }
        return [
            Trial(each, [seen[each.namespace, app.name] for app in each.apps], self._pods.log[each.namespace])
            for each in self._wanted
        ]

    def _nodes_with(self, condition):
        return {name for name, node in self._cluster.nodes().items() if condition(node)}

    def _evict(self):
        """All side by side, as kubectl does it. Those that are refused are left for the next round."""

        def is_refused(pod):
            metadata = pod["metadata"]
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": metadata["name"]}}
            eviction["deleteOptions"] = {"preconditions": {"uid": metadata["uid"]}}
            try:
                self._cluster.request("POST", f"{path_of(pod)}/eviction", eviction)
            except ApiFailure as failure:
                if failure.code not in (404, 409, 429, 500):
                    raise
                now = self._pods.of((metadata["namespace"], metadata["labels"]["app"]))
                return any(other["metadata"]["uid"] == metadata["uid"] for other in now)
            return False

        refusals = self._pool.map(is_refused, self._to_evict)
        self._to_evict = [pod for pod, refused in zip(self._to_evict, refusals, strict=True) if refused]

    def _come_to_rest(self, seconds, dying=frozenset()):
        began = time.monotonic()

        def is_at_rest():
            nonlocal began
            time.sleep(1 if self._to_evict else 0.3)
            assert self._pods.is_watching, "the watch or the kubelets stopped"
            quiet = min(self._pods.quiet_seconds(), time.monotonic() - began)
            self._evict()
            if dying and not dying <= self._nodes_with(lambda node: not is_ready(node)):
                began = time.monotonic()
                return False
            return min(quiet, self._pods.quiet_seconds()) >= seconds and (
                quiet >= _LONGEST_BACKOFF or not self._awaited()
            )

        wait_until(is_at_rest, "the cluster to come to rest", 400)
        assert self._nodes_with(lambda node: not is_ready(node)) == dying, "a heartbeat came too late"

    def _awaited(self):
        """Whether the scheduler or a controller still owes a pod, as it does while it backs off."""
        failed = self._failed_jobs()
        for each, app, key in self._apps:
            pods = self._pods.of(key)
            if any("nodeName" not in pod["spec"] and not pod["status"].get("conditions") for pod in pods):
                return True
            is_refused = each.webhook in ("judges itself", "exempts itself") and self._pods.start_seconds
            is_refused = is_refused and not any(
                map(self._pods.serves, self._pods.of((each.namespace, "hook")))
            )
            waits = app.is_ordered and not all(map(is_ready, pods))
            if app.kind == "Pod" and not self._pods.start_seconds and not pods:
                return True
            if app.kind == "Pod" or key in failed or is_refused or waits:
                continue
            if app.kind == "Deployment" or (app.kind == "Job" and not _waits_for_the_end(each, app)):
                pods = [pod for pod in pods if not is_terminating(pod)]
            if len(pods) < app.replicas:
                return True
        return False

    def _failed_jobs(self):
        return {
            (job["metadata"]["namespace"], job["metadata"]["name"])
            for job in self._cluster.request("GET", "/apis/batch/v1/jobs")["items"]
            if any(
                each["type"] in ("Failed", "FailureTarget") for each in job["status"].get("conditions", ())
            )
        }


def _waits_for_the_end(wanted, app):
    """A Job with a podFailurePolicy replaces no pod that is still terminating."""
    jobs = (each for each in wanted.objects if each["kind"] == "Job" and each["metadata"]["name"] == app.name)
    return "podFailurePolicy" in next(jobs)["spec"]
