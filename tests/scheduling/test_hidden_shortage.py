"""A pod that can go nowhere must not hide that another finds room only in some orders."""

from nodeplan.scheduling.analysis.check import check_cluster
from nodeplan.scheduling.analysis.whatif import WhatIf
from nodeplan.scheduling.capacity.shrink import Shrinker, Survive
from nodeplan.scheduling.findings.model import FindingCause
from nodeplan.scheduling.simulator.scenario import Loss
from tests.operations.roll.test_waves import preview
from tests.scheduling.clusters import HOST, node, pod, state_of

CLUSTER = (
    node("a"),
    node("b", "2"),
    node("c", "1"),
    pod("pinned", "a", "100m", selector={HOST: "a"}),
    pod("big", "a", "2"),
    pod("small", "a", "1"),
)
"""If `small` leaves first it takes b, and `big` fits nowhere."""
TINY_NODES = [node(f"tiny{number}", "100m") for number in range(30)]


def short_of_room(findings):
    return {each.workload.name for each in findings if each.cause is FindingCause.NO_ROOM}


def test_shrink_keeps_the_node_that_the_other_pod_would_need():
    state = state_of(*CLUSTER, node("spare"))
    *_, answer = Shrinker(state, ["spare"], Survive.NODE).improvements()
    assert answer.remove == ()


def test_check_names_both_in_a_cluster_of_many_nodes():
    weaknesses = check_cluster(state_of(*CLUSTER, *TINY_NODES)).weaknesses
    assert short_of_room(each.finding for each in weaknesses) == {"big"}


def test_each_node_in_turn_says_what_that_node_alone_says():
    state = state_of(*CLUSTER, *TINY_NODES)
    worst, *_ = WhatIf(state).each({name: [name] for name in state.nodes}, Loss.DRAINED)
    assert short_of_room(worst.findings) == short_of_room(WhatIf(state).lose(["a"], Loss.DRAINED).findings)
    assert short_of_room(worst.findings) == {"big"}


async def test_the_preview_of_a_roll_names_both():
    assert short_of_room((await preview(CLUSTER, "a")).findings) == {"big"}
