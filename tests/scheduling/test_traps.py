"""Twenty rules of kube-scheduler 1.34 that are easy to get wrong."""

import pytest

from nodeplan.scheduling.simulator.scenario import Loss
from tests.scheduling.clusters import HOST, ZONE, node, pod, reasons, room_of, state_of, verdict
from tests.support.workloads import (
    claim_object,
    container,
    controller_object,
    pod_affinity,
    spread,
    toleration,
    volume_object,
)

NO_PORTS = "node(s) didn't have free ports for the requested pod ports"
NO_MATCH = "node(s) didn't match Pod's node affinity/selector"


def requests(**spec):
    (found,) = state_of(pod("web", **spec)).pods
    return dict(found.requests)


def sidecar(**requests):
    return container("sidecar", **requests) | {"restartPolicy": "Always"}


def with_port(number, name="main", **more):
    return container(name) | {"ports": [{"containerPort": 8080, "hostPort": number, **more}]}


def test_1_a_sidecar_counts_beside_the_init_containers_after_it():
    init = [sidecar(cpu="2"), container("init", cpu="3")]
    assert requests(cpu="1", initContainers=init) == {"cpu": 5000}
    assert requests(cpu="1", initContainers=init[::-1]) == {"cpu": 3000}


@pytest.mark.parametrize(("asked", "expected"), [({}, "no_room"), ({"cpu": "0"}, "fits")])
def test_2_a_templates_limit_is_its_request_unless_it_asks_for_zero(asked, expected):
    limited = container() | {"resources": {"limits": {"cpu": "3"}, "requests": asked}}
    owner = controller_object("ReplicaSet", "web", containers=[limited])
    assert verdict(node("a"), node("b", "2"), owner, pod("web", "a", owner="ReplicaSet/web")) == expected


def test_3_a_pod_level_request_replaces_the_containers_and_overhead_is_added():
    assert requests(cpu="1", resources={"requests": {"cpu": "4"}}, overhead={"cpu": "500m"}) == {"cpu": 4500}


def test_4_quantities_are_exact_and_rounded_once():
    assert reasons(node("a", memory="1G"), pod("web", containers=[container(memory="1Gi")])) == {
        "Insufficient memory": 1
    }
    assert not reasons(node("a", memory="1Gi"), pod("web", containers=[container(memory="1G")]))
    assert requests(containers=[container(name, memory="400m") for name in "xy"]) == {"memory": 1}


def test_5_a_pod_with_no_requests_fits_an_overfull_node_but_not_one_at_its_pod_limit():
    pods = pod("hog", "b", "9"), pod("web", "a")
    assert verdict(node("a"), node("b"), *pods) == "fits"
    assert room_of(node("a"), node("b", pods="1"), *pods).workloads[0].reasons["Too many pods"] == 1


def test_6_a_finished_pod_frees_all_and_a_terminating_one_only_its_place_in_a_spread():
    def beside(old, new):
        return reasons(
            node("a"), node("b", taints=["x:NoSchedule"]), pod("web-1", "a", **old), pod("web-2", **new)
        ).keys()

    going = {"terminating": True}
    port, apart = {"containers": [with_port(80)]}, {"pod_rules": pod_affinity(apart=[("web", HOST)])}
    spreading = {"topologySpreadConstraints": [spread("web", HOST)]}
    assert not beside({"cpu": "3", "phase": "Succeeded"}, {"cpu": "3"})
    assert "Insufficient cpu" in beside({"cpu": "3"} | going, {"cpu": "3"})
    assert NO_PORTS in beside(port | going, port)
    assert "node(s) didn't satisfy existing pods anti-affinity rules" in beside(apart | going, {})
    assert "node(s) didn't match pod topology spread constraints" in beside({}, spreading)
    assert not beside(going, spreading)


def test_7_a_shrinking_pod_holds_its_old_size_and_its_replacement_takes_the_templates():
    def shrinking(on):
        content = pod("db", on, "1", owner="ReplicaSet/db")
        status = {"name": "main", "resources": {"requests": {"cpu": "3"}}, "allocatedResources": {"cpu": "3"}}
        content["status"]["containerStatuses"] = [status]
        return content

    assert verdict(node("a"), node("b"), shrinking("b"), pod("web", "a", "2")) == "no_room"
    owner = controller_object("ReplicaSet", "db", containers=[container(cpu="2")])
    assert verdict(node("a"), node("b", "2"), shrinking("a"), owner) == "fits"
    assert verdict(node("a"), node("b", "1500m"), shrinking("a"), owner) == "no_room"


def test_8_a_pod_that_tolerates_everything_may_come_back():
    room = room_of(node("a"), pod("web", "a", "3", tolerations=[toleration()]))
    assert room.verdict == "fits"
    assert [note.reason for note in room.returning] == [
        "it tolerates the cordon, so its replacement may come back to a"
    ]


def test_9_a_timed_toleration_passes_the_filter_and_the_later_eviction_is_named():
    timed = [toleration("out", effect="NoExecute", seconds=60)]
    room = room_of(node("a"), node("b", taints=["out:NoExecute"]), pod("web", "a", tolerations=timed))
    assert room.verdict == "fits"
    assert (
        "may go to b and be evicted again: taint out:NoExecute is tolerated for 60 s"
        in room.returning[0].reason
    )


def test_10_an_empty_term_matches_nothing_and_not_in_matches_an_absent_label():
    assert reasons(node("a"), pod("web", affinity=[""])) == {NO_MATCH: 1}
    assert not reasons(node("a"), pod("web", affinity=["disk notin (hdd)"]))


@pytest.mark.parametrize(
    ("held", "wanted", "clashes"),
    [
        ({"containers": [with_port(80, hostIP="0.0.0.0")]}, {"hostIP": "10.0.0.1"}, True),
        ({"containers": [with_port(80, hostIP="10.0.0.1")]}, {}, True),
        ({"containers": [with_port(80, hostIP="10.0.0.2")]}, {"hostIP": "10.0.0.1"}, False),
        ({"containers": [with_port(80, hostIP="::")]}, {"hostIP": "10.0.0.1"}, False),
        ({"containers": [with_port(80)]}, {"protocol": "UDP"}, False),
        ({"initContainers": [with_port(80, "side") | {"restartPolicy": "Always"}]}, {}, True),
        ({"initContainers": [with_port(80, "init")]}, {}, False),
        ({"containers": [container() | {"ports": [{"containerPort": 80}]}], "hostNetwork": True}, {}, True),
    ],
)
def test_11_host_ports_clash_by_number_protocol_and_address(held, wanted, clashes):
    found = reasons(node("a"), pod("old", "a", **held), pod("new", containers=[with_port(80, **wanted)]))
    assert found == ({NO_PORTS: 1} if clashes else {})


def one_in_each_zone(**more):
    rule = [spread("web", ZONE, **more)]
    return [
        it
        for name in "abc"
        for it in (node(name, zone=name), pod(f"web-{name}", name, topologySpreadConstraints=rule))
    ]


def test_12_a_drained_node_is_still_a_domain_and_a_removed_one_is_not():
    drained = room_of(*one_in_each_zone())
    assert drained.verdict == "no_room"
    assert drained.workloads[0].reasons == {
        "node(s) were unschedulable": 1,
        "node(s) didn't match pod topology spread constraints": 2,
    }
    assert verdict(*one_in_each_zone(), loss=Loss.REMOVED) == "fits"
    assert verdict(*one_in_each_zone(), loss=Loss.FAILED) == "no_room"


def test_13_honoring_taints_drops_the_drained_domain_and_min_domains_brings_it_back():
    assert verdict(*one_in_each_zone(nodeTaintsPolicy="Honor")) == "fits"
    assert verdict(*one_in_each_zone(minDomains=3), loss=Loss.REMOVED) == "no_room"


def test_14_an_existing_pods_anti_affinity_closes_its_zone_to_a_pod_with_no_rules():
    nodes = node("a", zone="x"), node("b", zone="y"), node("c", zone="y")
    room = room_of(*nodes, pod("web", "a"), pod("db", "b", pod_rules=pod_affinity(apart=[("web", ZONE)])))
    assert room.verdict == "no_room"
    assert room.workloads[0].reasons["node(s) didn't satisfy existing pods anti-affinity rules"] == 2


def test_15_a_lone_pod_with_affinity_to_itself_is_tied_until_the_old_one_is_gone():
    lone = node("a", zone="x"), node("b", zone="y"), pod("web", "a", pod_rules=pod_affinity([("web", ZONE)]))
    assert verdict(*lone) == "fits"
    assert verdict(*lone, loss=Loss.FAILED) == "no_room"


def test_16_two_affinity_terms_need_one_pod_that_meets_both():
    both = pod("web", pod_rules=pod_affinity([("db", HOST), ("cache", HOST)]))
    found = reasons(node("a"), pod("db", "a"), pod("cache", "a"), both)
    assert found == {"node(s) didn't match pod affinity rules": 1}


@pytest.mark.parametrize(
    ("needs", "other_zone", "expected"),
    [(f"{HOST}=a", "x", "no_room"), (f"{ZONE}=x", "y", "no_room"), (f"{ZONE}=x", "x", "fits")],
)
def test_17_a_volume_pins_its_pod_to_a_node_or_a_zone(needs, other_zone, expected):
    storage = volume_object("disk", needs, claim="data"), claim_object("data", "disk")
    assert (
        verdict(node("a", zone="x"), node("b", zone=other_zone), *storage, pod("db", "a", claims=["data"]))
        == expected
    )


@pytest.mark.parametrize(("mode", "blocks"), [("ReadWriteOncePod", True), ("ReadWriteOnce", False)])
def test_18_a_claim_for_one_pod_blocks_only_until_the_old_pod_is_gone(mode, blocks):
    claim = claim_object("data", "disk")
    claim["spec"]["accessModes"] = [mode]
    cluster = (
        node("a"),
        node("b"),
        volume_object("disk", HOST, claim="data"),
        claim,
        pod("db-1", "a", claims=["data"]),
    )
    assert verdict(*cluster) == "fits"
    assert bool(reasons(*cluster, pod("db-2", claims=["data"]))) is blocks
    assert verdict(*cluster, loss=Loss.FAILED) == ("no_room" if blocks else "fits")


def test_19_two_pods_compete_for_the_last_gap_and_a_higher_priority_pushes_out_a_third():
    cluster = node("a"), node("b"), pod("batch", "b", "2"), pod("web", "a", "2")
    room = room_of(*cluster, pod("api", "a", "2", preemptionPolicy="Never", priority=0))
    assert (room.verdict, room.pending, room.preempted) == ("no_room", (1, 1), ())
    assert [it.verdict for it in room.workloads] == ["tight", "tight"]
    pushing = room_of(*cluster[:3], pod("api", "a", "3", priority=1000))
    assert [note.pod for note in pushing.preempted] == ["default/batch"]
    assert [(it.workload, it.verdict) for it in pushing.workloads] == [
        ("Deployment default/batch", "no_room"),
        ("Deployment default/api", "fits"),
    ]


def test_20_a_node_reports_its_first_filter_only_but_every_short_resource():
    big = pod("web", containers=[container(cpu="8", memory="32Gi")])
    assert reasons(node("a", cordoned=True), node("b"), big) == {
        "node(s) were unschedulable": 1,
        "Insufficient cpu": 1,
        "Insufficient memory": 1,
    }
