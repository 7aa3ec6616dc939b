import random
from itertools import combinations

import pytest

from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.capacity.shrink import Shrinker, Survive
from nodeplan.scheduling.simulator.scenario import Loss
from tests.scheduling.clusters import HOST, node, pod, state_of
from tests.scheduling.test_findings import stateful
from tests.support.autoscalers import group_status, status_map
from tests.support.workloads import controller_object, pod_affinity


def shrunk(*objects, survive=Survive.NONE, chosen=None, **options):
    state = state_of(*objects)
    *_, final = Shrinker(state, chosen or state.nodes, survive, **options).improvements()
    return final


def kept(answer):
    return {name: str(keeper) for keeper, names in answer.keep.items() for name in names}


def quarter_full(names="abcdefgh"):
    return [
        *(node(name, zone="xy"[ord(name) % 2]) for name in names),
        *(pod(f"web-{name}", name, "1") for name in names),
    ]


def test_what_must_be_survived_decides_how_many_can_go():
    answers = [shrunk(*quarter_full(), survive=survive) for survive in Survive]
    assert [(len(answer.remove), answer.bound) for answer in answers] == [(6, 6), (5, 6), (4, 6)]
    assert set(kept(answers[0]).values()) == {"the room that the pods need"}
    assert (
        "Deployment default/web, which would suffer more if a node then failed" in kept(answers[1]).values()
    )


def test_a_zone_that_takes_a_quorum_now_does_not_excuse_a_node_that_would_take_it_afterwards():
    cluster = *(node(name, zone="x") for name in "abc"), *stateful("zk", "abc")
    assert len(shrunk(*cluster).remove) == 2
    assert shrunk(*cluster, survive=Survive.ZONE).remove == ()


def test_each_node_that_stays_says_what_keeps_it():
    held, marked = node("held"), pod("ml/notebook", "marked")
    held["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    marked["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    nodes = [
        *map(node, ("free", "marked", "bare", "cron", "other")),
        held,
        node("cp", labels={"node-role.kubernetes.io/control-plane": ""}),
    ]
    pods = (
        marked,
        pod("scratch", "bare", owner=""),
        controller_object("CronJob", "backup", selector={HOST: "cron"}),
    )
    answer = shrunk(*nodes, *pods, chosen=["free", "marked", "bare", "cron", "held", "cp"])
    assert answer.remove == ("free",)
    assert {name: words.partition(":")[0] for name, words in kept(answer).items()} == {
        "bare": "Pod default/scratch, which would be lost",
        "cp": "the control plane",
        "cron": "CronJob default/backup, which would be down",
        "held": "the annotation karpenter.sh/do-not-disrupt",
        "marked": "Deployment ml/notebook, which is marked do-not-disrupt",
        "other": "the selector, which leaves them out",
    }


def test_with_prices_the_most_money_is_freed():
    cluster = node("big", "8"), node("a"), node("b"), pod("web-1", "a", "3"), pod("web-2", "b", "3")
    assert shrunk(*cluster).remove == ("a", "b")
    assert shrunk(*cluster, prices={"big": 5, "a": 1, "b": 1}).remove == ("big",)


def test_a_minimum_size_is_kept():
    names = [f"gke-c-web-1a2b-{letter}" for letter in "abcdefgh"]
    nodes = [*map(node, names), pod("web", names[0])]
    answer = shrunk(*nodes, status_map(group_status("gke-c-web-1a2b-grp", 8, 6)))
    assert (len(answer.remove), answer.bound, answer.not_checked) == (2, 2, [])
    assert {keeper.cause for keeper in answer.keep} == {"minimum_size"}
    (sentence,) = shrunk(*nodes, status_map(group_status("self-managed", 8, 6))).not_checked
    assert "minimum size of node group self-managed may not be kept" in sentence


def small_cluster(dice):
    names = [f"n{number}" for number in range(dice.randint(3, 6))]
    yield from (node(name, dice.choice("248"), cordoned=dice.random() < 0.1) for name in names)
    for app in "pqrs":
        spec = dice.choice(
            [{}, {}, {"pod_rules": pod_affinity(apart=[(app, HOST)])}, {"owner": ""}, {"priority": 5}]
        )
        for name in dice.sample(names, dice.randint(1, 3)):
            yield pod(f"{app}-{name}", name, dice.choice(["250m", "500m"]), **spec)


@pytest.mark.parametrize("seed", range(20))
def test_the_bound_is_true_and_the_advice_holds_by_brute_force(seed):
    objects = list(small_cluster(random.Random(seed)))
    answer, state = shrunk(*objects), state_of(*objects)
    asked = WhatIf(state)

    def can_go(names):
        drained = asked.lose(names, Loss.DRAINED)
        return drained.room.verdict == "fits" and not drained.findings.is_grave

    assert can_go(answer.remove)
    assert len(answer.remove) <= answer.bound
    assert not any(map(can_go, combinations(state.nodes, answer.bound + 1)))
