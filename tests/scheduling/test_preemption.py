"""Who is pushed out, by whom, and what becomes of them."""

from random import Random

import pytest

from nodeplan.scheduling.plugins import default_preemption as preemption
from nodeplan.scheduling.simulator.scenario import Loss
from nodeplan.scheduling.simulator.simulation import Simulation
from tests.scheduling.clusters import HOST, ZONE, node, pod, reasons, room_of, state_of, verdict
from tests.support.workloads import container, daemon_set_object, pod_affinity, toleration

A, B = node("a"), node("b")


def victims(room):
    return [note.pod.removeprefix("default/") for note in room.preempted]


def started(content, hour):
    content["status"]["startTime"] = f"2026-01-01T{hour:02}:00:00Z"
    return content


def nominated(content, name):
    content["status"]["nominatedNodeName"] = name
    return content


@pytest.mark.parametrize("template", [[], [daemon_set_object("agent", containers=[container(cpu="1")])]])
def test_a_preempted_daemon_pod_can_go_only_to_its_own_node(template):
    agent = pod("agent", "b", "1", owner="DaemonSet/agent")
    room = room_of(A, B, node("c", "2"), agent, *template, pod("web", "a", "3500m", priority=9))
    assert (room.verdict, victims(room)) == ("no_room", ["agent"])
    assert room.workloads[0].workload == "DaemonSet default/agent"


def movable_and_pinned(movable_hour, pinned_hour, *, apart):
    """web needs the room of one of them. Only the first could go on to c."""
    nodes = [node("b", "3"), node("d", "3")] if apart else [node("b", "5")]
    on = "d" if apart else "b"
    pods = pod("movable", "b", "2"), pod("pinned", on, "2", selector={HOST: on})
    timed = (
        started(it, hour) if hour else it for it, hour in zip(pods, (movable_hour, pinned_hour), strict=True)
    )
    return room_of(A, node("c", "2"), *nodes, *timed, pod("web", "a", "3", priority=9))


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    ("hours", "expected"), [((2, 1), "fits"), ((1, 2), "no_room"), ((1, 1), "tight"), ((0, 0), "tight")]
)
def test_among_equals_the_last_to_start_goes_and_a_tie_is_chance(apart, hours, expected):
    assert movable_and_pinned(*hours, apart=apart).verdict == expected


@pytest.mark.parametrize("size", [90, 101])
def test_among_many_nodes_the_one_with_the_lowest_victim_is_found(size):
    cluster = [A, node("spare", "2"), pod("web", "a", "3", priority=9)]
    for number in range(size):
        name = f"n{number}"
        cluster += [node(name), pod(f"tiny-{number}", name, "10m", priority=-5)]
        cluster.append(
            pod(
                f"api-{number}",
                name,
                "2",
                priority=5 if number else 1,
                selector={} if number else {HOST: name},
            )
        )
    room = room_of(*cluster)
    assert "api-0" in victims(room)
    assert room.failed_replays >= 0.8 * room.replays


def test_a_pending_pod_that_the_drain_lets_preempt_does():
    nodes = node("a", zone="x"), node("b", zone="x"), node("c", "1", zone="y")
    waiting = pod("db", "", "3", priority=5, pod_rules=pod_affinity(apart=[("web", ZONE)]))
    room = room_of(*nodes, pod("batch", "b", "3500m"), pod("web", "a", "1", priority=9), waiting)
    assert (room.verdict, victims(room)) == ("no_room", ["batch"])


def test_a_pending_pod_that_can_preempt_already_is_no_harm_of_the_drain():
    cluster = A, B, node("c", "1"), pod("batch", "b", "3500m"), pod("web", "a", "1", priority=9)
    assert verdict(*cluster, pod("db", "", "4", priority=5)) == "fits"


@pytest.mark.parametrize("loss", Loss)
def test_a_pod_that_is_nominated_to_a_lost_node_competes_elsewhere(loss):
    waiting = nominated(pod("waiting", "", "3", priority=5), "a")
    leaving = pod("web", "a", "1500m"), pod("old", "a", "2", terminating=True)
    assert verdict(A, B, *leaving, waiting, loss=loss) == "no_room"


def test_a_nominated_pod_whose_room_a_higher_pod_takes_preempts_elsewhere():
    on_b = pod("old", "b", "1", terminating=True), nominated(pod("waiting", "", "3", priority=5), "b")
    others = node("c"), pod("batch", "c", "3500m"), pod("web", "a", "2", priority=9)
    room = room_of(A, B, *on_b, *others)
    assert (room.verdict, victims(room)) == ("no_room", ["batch"])


def test_a_pending_pod_competes_for_what_a_preemption_leaves_over():
    moving = pod("web", "a", "1", priority=9), pod("api", "a", "2")
    cluster = A, B, pod("batch", "b", "4", owner=""), *moving
    assert room_of(*cluster).failed_replays == 0 < room_of(*cluster, pod("waiting", "", "3")).failed_replays


def test_a_pod_that_is_not_replaced_can_free_a_pending_pod_too():
    nodes = node("a", zone="x"), node("b", zone="x")
    waiting = pod("db", "", "3", priority=5, pod_rules=pod_affinity(apart=[("web", ZONE)]))
    room = room_of(*nodes, pod("batch", "b", "3500m"), pod("web", "a", "1", owner="", priority=9), waiting)
    assert (room.verdict, victims(room)) == ("no_room", ["batch"])
    assert room.summary.startswith("does not fit")


def test_preempting_a_mirror_pod_frees_nothing():
    static = pod("static", "b", "2", owner="", mirror=True)
    assert verdict(A, B, static, pod("web", "a", "3", priority=9)) == "no_room"


@pytest.mark.parametrize("template", [[], [daemon_set_object("agent", containers=[container(cpu="1")])]])
def test_a_daemon_pod_tolerates_a_cordon_even_if_its_dump_does_not_say_so(template):
    waiting = pod("agent", "", "1", owner="DaemonSet/agent", affinity=["metadata.name=a"])
    assert reasons(node("a", cordoned=True), waiting, *template) == {}


def test_a_preempted_daemon_pod_is_not_made_again_on_a_node_that_its_template_shuns():
    agent = pod("agent", "b", "1", owner="DaemonSet/agent")
    web = pod("web", "a", "3500m", priority=9, tolerations=[toleration("x")])
    room = room_of(A, node("b", taints=["x:NoSchedule"]), agent, daemon_set_object("agent"), web)
    assert (room.verdict, victims(room)) == ("fits", ["agent"])


@pytest.mark.parametrize("seed", range(20))
def test_the_estimate_finds_the_node_that_trying_every_node_finds(seed, monkeypatch):
    dice, cluster = Random(seed), [pod("web", "", "2500m", priority=3)]
    for number in range(60):
        cluster.append(node(f"n{number}"))
        for slot in range(4):
            held = pod(
                f"p-{number}-{slot}",
                f"n{number}",
                f"{dice.randint(600, 1000)}m",
                priority=dice.randint(-1, 4),
            )
            held["status"]["startTime"] = f"2026-01-01T0{slot}:{number:02}:00Z"
            cluster.append(held)
    simulation = Simulation.of(state_of(*cluster))
    candidate = simulation.view.to_place(simulation.state.pods_on("")[0], is_new=False)
    estimated = preemption.preempt(candidate, simulation.occupancy, dice)
    monkeypatch.setattr(preemption, "_MOST_TRIED", 60)
    assert estimated and estimated == preemption.preempt(candidate, simulation.occupancy, dice)


def test_a_victim_holds_its_room_while_the_other_pods_are_placed():
    """Once the victim has gone, b has room for `side`. Until then, `side` can take the victim's only gap."""
    nodes = node("a"), node("b", "3400m"), node("c", "1900m", taints=["soft:PreferNoSchedule"])
    victim = pod("db-0", "b", "1500m", owner="StatefulSet/db", priority=-10)
    assert room_of(*nodes, victim, pod("big", "a", "2"), pod("side", "a", "1")).verdict == "tight"
