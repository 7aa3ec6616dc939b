import random

import pytest

from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.capacity.growth import fewest_nodes_to_add
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.simulation import Simulation
from tests.scheduling.clusters import HOST, ZONE, node, pod, state_of
from tests.scheduling.test_simulation import random_cluster
from tests.support.workloads import container, spread, toleration

GPU, POOL = "example.com/gpu", "karpenter.sh/nodepool"


def growth(*objects, lose="a", loss=Loss.DRAINED):
    found = fewest_nodes_to_add(Simulation.of(state_of(*objects)), Scenario.losing(lose, loss))
    return {each.like: each.count for each in found.add}, [key.name for key in found.beyond_help]


def test_a_scenario_that_fits_needs_nothing():
    assert growth(node("a"), node("b"), pod("web", "a", "1")) == ({}, [])


def test_the_largest_kind_that_helps_is_added():
    pods = [pod(f"web-{number}", "a", "3") for number in range(5)]
    full = pod("x", "small", "4"), pod("y", "large", "8")
    assert growth(node("a", "16"), node("small"), node("large", "8"), *pods, *full, loss=Loss.REMOVED) == (
        {"a": 1},
        [],
    )


def test_each_pod_gets_the_kind_that_suits_it_outside_the_zone_that_failed():
    nodes = [node(zone, zone=zone) for zone in "ab"]
    nodes += [node(f"{zone}-gpu", zone=zone, more={GPU: "1"}, taints=["gpu:NoSchedule"]) for zone in "ab"]
    spec = {"containers": [container(cpu="4", **{GPU: "1"})], "tolerations": [toleration("gpu")]}
    trainers = [pod(f"train-{zone}", f"{zone}-gpu", **spec) for zone in "ab"]
    web = [pod(f"web-{zone}", zone, "4") for zone in "ab"]
    assert growth(*nodes, *trainers, *web, lose=["a", "a-gpu"], loss=Loss.FAILED) == (
        {"b": 1, "b-gpu": 1},
        [],
    )


def test_a_workload_is_told_only_the_pool_that_cures_it():
    gpu = {"labels": {POOL: "gpu"}, "more": {GPU: "1"}, "taints": ["gpu:NoSchedule"]}
    spec = {"containers": [container(cpu="4", **{GPU: "1"})], "tolerations": [toleration("gpu")]}
    cluster = (
        node("a", labels={POOL: "web"}),
        node("g", **gpu),
        pod("web", "a", "4"),
        pod("train", "g", **spec),
    )
    answer = WhatIf(state_of(*cluster)).lose("ag", Loss.REMOVED)
    assert len(answer.growth.add) == 2
    assert {each.workload.name: str(each.fix) for each in answer.findings} == {
        "web": "Add 1 node like a (pool web)",
        "train": "Add 1 node like g (pool gpu)",
    }


def test_a_spread_decides_the_zone():
    rule = {"topologySpreadConstraints": [spread("web", ZONE)]}
    web = [pod(f"web-{name}", name, "3", **rule) for name in "abc"]
    assert growth(*(node(name, zone=name) for name in "cba"), *web) == ({"a": 1}, [])


def test_more_nodes_do_not_help_a_pod_that_is_tied_to_its_own_and_no_control_plane_is_copied():
    cluster = (
        node("a"),
        node("cp", "64", labels={"node-role.kubernetes.io/control-plane": ""}, taints=["cp:NoSchedule"]),
    )
    assert growth(*cluster, pod("db", "a", selector={HOST: "a"}), pod("web", "a")) == ({"a": 1}, ["db"])


@pytest.mark.parametrize("seed", range(25))
def test_the_nodes_that_are_named_suffice_and_one_fewer_does_not(seed):
    state = state_of(*random_cluster(random.Random(seed)))
    simulation, scenario = Simulation.of(state), Scenario.losing(["n0", "n1"], Loss.REMOVED)
    found = fewest_nodes_to_add(simulation, scenario)

    def short(fewer=None):
        grown = scenario
        for each in found.add:
            grown |= Scenario.adding(each.count - (each is fewer), state.nodes[each.like], state.nodes)
        return {key: len(pods) for key, (pods, _) in simulation.run(grown).tally.unplaced.items()}

    assert short().keys() <= set(found.beyond_help)
    assert all(short(each) != short() for each in found.add)
