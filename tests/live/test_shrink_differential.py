"""`shrink` against the real scheduler and controllers. docs/shrink.md has the method and the figures."""

import asyncio
import os
import random
import time
from collections import Counter

import pytest

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.state import read_state
from nodeplan.scheduling.capacity.shrink import Shrinker, Survive
from tests.scheduling.clusters import HOST, ZONE, node
from tests.support.kubelets import Kubelets
from tests.support.room_trial import drain
from tests.support.trial_runner import run_each
from tests.support.waiting import wait_until
from tests.support.workloads import container, create, deployment_object, pod_affinity, pods_in, spread

SEEDS = range(int(os.environ.get("NODEPLAN_SCENARIOS", "2")))
_QUIET_SECONDS = 1.5


def cluster_of(seed):
    """6 to 9 nodes of two sizes in three zones, with 25% to 40% of their cpu requested."""
    dice = random.Random(seed)
    sizes = [dice.choice([4, 4, 8]) for _ in range(dice.randint(6, 9))]
    nodes = [node(f"n{number}", str(size), zone="abc"[number % 3]) for number, size in enumerate(sizes)]
    left, apps = dice.uniform(250, 400) * sum(sizes), []
    while left > 0:
        app, milli, replicas = f"app{len(apps)}", dice.choice([250, 500, 1000, 1500]), dice.randint(1, 4)
        rules = [
            {},
            {},
            {"pod_rules": pod_affinity(apart=[(app, HOST)])},
            {
                "topologySpreadConstraints": [
                    spread(app, ZONE, nodeTaintsPolicy=dice.choice(["Honor", "Ignore"]))
                ]
            },
        ]
        apps.append(
            deployment_object(app, replicas, containers=[container(cpu=f"{milli}m")], **dice.choice(rules))
        )
        left -= milli * replicas
    return nodes, apps


def at_rest(cluster, apps, away=()):
    """The pods that are not terminating, once all exist, none is on those nodes, and nothing moves."""
    wanted, seen = sum(app["spec"]["replicas"] for app in apps), {"since": 0}

    def look():
        pods = [pod for pod in pods_in(cluster) if "deletionTimestamp" not in pod["metadata"]]
        places = {pod["metadata"]["uid"]: pod["spec"].get("nodeName") for pod in pods}
        is_decided = all(
            pod["status"]["phase"] == "Running" or "Unschedulable" in str(pod["status"]) for pod in pods
        )
        if (
            places != seen.get("places")
            or len(pods) != wanted
            or not is_decided
            or set(away) & set(places.values())
        ):
            seen.update(places=places, since=time.monotonic())
        return pods if time.monotonic() - seen["since"] > _QUIET_SECONDS else time.sleep(0.3)

    return wait_until(look, "the cluster to come to rest", 180)


def pending(pods):
    return {pod["metadata"]["labels"]["app"] for pod in pods if "nodeName" not in pod["spec"]}


async def advice(cluster, survive):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        state = await read_state(backend)
    return list(Shrinker(state, state.nodes, survive).improvements())[-1]


def worst_place(cluster, pods, survive):
    """The node or zone whose pods ask for most cpu."""
    key = ZONE if survive is Survive.ZONE else HOST
    places, load = (
        {name: each["metadata"]["labels"][key] for name, each in cluster.nodes().items()},
        Counter(),
    )
    for pod in (pod for pod in pods if "nodeName" in pod["spec"]):
        cpu = pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]
        load[places[pod["spec"]["nodeName"]]] += int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu)
    return [name for name, place in places.items() if place == load.most_common(1)[0][0]]


def shrink_then_lose(cluster, seed):
    """How many nodes went, and the workloads with Pending pods: those that were named, and the others."""
    (nodes, apps), survive = cluster_of(seed), (Survive.NODE, Survive.ZONE)[seed % 2]
    cluster.empty()
    with Kubelets(cluster) as kubelets:
        cluster.add_nodes(*nodes)
        create(cluster, *apps)
        before = pending(at_rest(cluster, apps))
        answer = asyncio.run(advice(cluster, survive))
        drain(cluster, answer.remove)
        pods = at_rest(cluster, apps, answer.remove)
        after_drain = pending(pods) - before
        for name in answer.remove:
            cluster.delete_node(name)
        for name in (failed := worst_place(cluster, pods, survive)):
            kubelets.kill(name)
        after_loss = pending(at_rest(cluster, apps, failed)) - before
    named = {each.workload.name for each in answer.weaknesses if each.ready_after < each.ready}
    return len(nodes), len(answer.remove), after_loss & named, after_drain | (after_loss - named)


@pytest.mark.timeout(300 + 60 * len(SEEDS))
def test_a_cluster_that_is_shrunk_as_advised_outlasts_its_worst_loss(program, tmp_path):
    for name in ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"):
        program(name)
    flags = ["--default-unreachable-toleration-seconds=1", "--default-not-ready-toleration-seconds=1"]
    totals, surprises = Counter(), {}
    trials = run_each(shrink_then_lose, tmp_path, SEEDS, 1 if len(SEEDS) < 10 else 2, server_flags=flags)
    for seed, (nodes, removed, named, unnamed) in trials:
        print(
            f"seed {seed}: {removed} of {nodes} went; Pending as named {named}, unnamed {unnamed}", flush=True
        )
        totals.update(clusters=1, nodes=nodes, removed=removed, named=len(named), unnamed=len(unnamed))
        surprises |= {seed: unnamed} if unnamed else {}
    print(dict(totals))
    assert totals["clusters"] == len(SEEDS), "some trials could not be run"
    assert totals["removed"] and not surprises
