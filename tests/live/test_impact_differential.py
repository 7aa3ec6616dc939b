"""Predictions against the real kube-controller-manager and kube-scheduler.

NODEPLAN_SCENARIOS=200 runs seeds 0 to 199 in place of the default few. Add `-s` to see the totals.
"""

import asyncio
import os
from collections import Counter

import msgspec
import pytest

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.state import read_state
from nodeplan.kube.node import Node
from nodeplan.scheduling.analysis.assessment import assess
from tests.support.scenarios import scenario
from tests.support.trial import API_SERVER_FLAGS, Trial

# Wherever the scheduler puts their pods, the default seeds show everything in MUST_BE_SEEN.
SEEDS = range(int(os.environ["NODEPLAN_SCENARIOS"])) if "NODEPLAN_SCENARIOS" in os.environ else (4, 9, 15, 20)
MUST_BE_SEEN = {
    "evicted",
    "evicted after a time",
    "evicted with nowhere to go",
    "daemon_removed",
    "stranded",
    "misplaced",
    "unharmed",
    "had no room before",
    "gain",
}


def by_name(objects):
    return {node.name: node for node in msgspec.convert(list(objects), list[Node])}


async def predict(cluster, planned):
    async with LiveBackend.open(cluster.kubeconfig) as backend:
        state = await read_state(backend)
    assert not state.unread
    return assess(state, by_name(planned))


def what_happened(name, deletions, before, after, in_service):
    if name in deletions:
        return "evicted" if deletions[name][0] else "daemon_removed"
    had_node = before.replaced[name] or (
        in_service[0].replaced.get(name) and not in_service[1].replaced[name]
    )
    if had_node and not after.replaced[name]:
        return "stranded"
    return "misplaced" if before.selected[name] and not after.selected[name] else "unharmed"


def disagreements(cluster, trial, seen):
    placed = trial.set_up()
    before, daemons_before = trial.room(placed), trial.daemon_nodes()
    shut_out = [pod for pod in placed if not before.replaced[pod.name]]
    in_service = [trial.room(shut_out, in_service=True)]
    impact = asyncio.run(predict(cluster, trial.planned_nodes()))
    trial.apply_plan()
    after, deletions = trial.room(placed), trial.deletions()
    in_service.append(trial.room(shut_out, in_service=True))

    predicted = {found.pod: found for found in impact.pods}
    for pod in placed:
        said = predicted.get(f"{trial.namespace}/{pod.name}")
        real = what_happened(pod.name, deletions, before, after, in_service)
        seen.update(["pods", real] + ["had no room before"] * (not before.replaced[pod.name]))
        if real != (said.outcome if said else "unharmed"):
            yield f"{pod} was {real}, but the prediction was: {said}"
        elif real == "evicted":
            nowhere = not after.replaced[pod.name]
            seen.update(
                ["evicted with nowhere to go"] * nowhere + ["evicted after a time"] * bool(said.after_seconds)
            )
            if nowhere != ("it cannot start again" in said.reason and "on its node" not in said.reason):
                yield f"{pod}: a replacement was {'not ' * nowhere}scheduled, but the prediction was: {said}"
            if deletions[pod.name][1] < said.after_seconds:
                yield f"{pod} went sooner than predicted: {said}"

    gained = trial.daemon_nodes() - daemons_before
    seen.update(["gain"] * len(gained))
    said_gained = {(gain.workload.rpartition("/")[2], node) for gain in impact.gains for node in gain.nodes}
    # A node that is not ready gets its pod later.
    waiting = {name for name, node in cluster.nodes().items() if "not-ready" in str(node["spec"])}
    if not gained <= said_gained or any(node not in waiting for _, node in said_gained - gained):
        yield f"DaemonSets gained {gained}, but the prediction was {said_gained}"


@pytest.mark.timeout(300 + 60 * len(SEEDS))
def test_predictions_are_what_kubernetes_does(new_control_plane):
    seen, faults = Counter(), []
    with new_control_plane(audit=False, extra_flags=API_SERVER_FLAGS) as cluster:
        cluster.start_controllers()
        for seed in SEEDS:
            trial, here = Trial(cluster, scenario(seed)), Counter()
            found = [f"seed {seed}: {fault}" for fault in disagreements(cluster, trial, here)]
            trial.tear_down()
            print(f"seed {seed}: {dict(here)}", *found, sep="\n", flush=True)
            seen += here
            faults += found
    print(f"{len(SEEDS)} scenarios, {len(faults)} disagreements: {dict(seen)}")
    assert not faults
    assert seen.keys() >= MUST_BE_SEEN
