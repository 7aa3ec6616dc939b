import random

import msgspec
import pytest
from msgspec.structs import replace

from nodeplan.cluster.state import ClusterState
from nodeplan.kube import resources
from nodeplan.kube.node import Field
from nodeplan.scheduling.simulator.replay import Replay
from nodeplan.scheduling.simulator.room import Room
from nodeplan.scheduling.simulator.scenario import Loss, Scenario
from nodeplan.scheduling.simulator.shortcut import always_ends_alike, has_plenty
from nodeplan.scheduling.simulator.simulation import Simulation
from tests.scheduling.clusters import HOST, ZONE, explained, node, pod, reasons, room_of, state_of, verdict
from tests.support.workloads import claim_object, container, pod_affinity, spread, volume_object

A, B = node("a"), node("b")
DRIVER = "disks.example.com"


def plain(kind, name, api="v1", namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata | fields.pop("metadata", {}), **fields}


def disk(name, needs=HOST, driver=""):
    return volume_object(name, needs, claim=name, driver=driver), claim_object(name, name)


def storage(kind, name, **fields):
    return plain(kind, name, "storage.k8s.io/v1", **fields)


def test_what_is_short_is_said_of_the_nodes_that_suit_the_pod():
    room = room_of(
        A, B, node("big", "64", taints=["x:NoSchedule"]), pod("db", "b", "2800m"), pod("web", "a", "2")
    )
    assert list(map(str, room.workloads[0].short)) == [
        "needs 2 cpu; the most free on a node that suits it is 1.2"
    ]
    assert msgspec.json.decode(msgspec.json.encode(room), type=Room) == room


def test_two_resources_that_are_free_on_different_nodes_are_named_together():
    both = pod("web", "a", containers=[container(cpu="2", memory="8Gi")])
    (web,) = room_of(A, node("b", "1"), node("c", memory="4Gi"), both).workloads
    assert list(map(str, web.short)) == [
        "needs 2 cpu and 8Gi memory; no node that suits it has all of that free"
    ]


def test_it_is_tight_where_the_order_decides():
    room = room_of(A, node("b", "3"), node("c", "1"), pod("large", "a", "3"), pod("small", "a", "1"))
    assert room.verdict == "tight"
    assert 0 < room.failed_replays < room.replays
    assert room == room_of(A, node("b", "3"), node("c", "1"), pod("large", "a", "3"), pod("small", "a", "1"))


def test_a_pending_pod_competes_but_is_no_harm_of_the_drain():
    assert verdict(A, B, pod("web", "a", "3"), pod("waiting", "", "3")) == "no_room"
    assert verdict(A, B, pod("web", "a", "3"), pod("waiting", "", "3", priority=-1)) == "fits"
    assert verdict(A, B, pod("web", "a", "3"), pod("huge", "", "9")) == "fits"


@pytest.mark.parametrize(("priority", "expected"), [(0, "no_room"), (5, "no_room"), (-5, "fits")])
def test_a_nominated_pod_holds_room_against_those_that_are_not_above_it(priority, expected):
    waiting = pod("waiting", "", "3", priority=priority)
    waiting["status"]["nominatedNodeName"] = "b"
    assert verdict(A, B, pod("web", "a", "3"), waiting) == expected


def test_preemption_takes_only_what_it_must_and_the_victim_moves_on():
    held = pod("keep", "b", "1", priority=5), pod("batch", "b", "2", priority=1)
    room = room_of(A, B, node("c", "2"), *held, pod("web", "a", "3", priority=9))
    assert (room.verdict, [it.pod for it in room.preempted]) == ("fits", ["default/batch"])
    assert verdict(A, B, *held, pod("web", "a", "3", priority=9, preemptionPolicy="Never")) == "no_room"


def test_preemption_also_frees_a_host_port():
    port = [container() | {"ports": [{"containerPort": 1, "hostPort": 80}]}]
    others = pod("old", "b", owner="", containers=port), pod("bystander", "b")
    room = room_of(A, B, *others, pod("web", "a", priority=1, containers=port))
    assert [str(it) for it in room.preempted] == [
        "default/old on b: Deployment default/web has a higher priority, and nothing creates it again"
    ]


def test_only_pods_that_are_replaced_need_room():
    staying = pod("agent", "a", "3", owner="DaemonSet/agent"), pod("static", "a", "3", owner="", mirror=True)
    over = pod("done", "a", "3", phase="Succeeded"), pod("going", "a", "3", terminating=True)
    for loss in Loss:
        room = room_of(A, node("b", "1"), *staying, *over, pod("bare", "a", "3", owner=""), loss=loss)
        assert (room.verdict, room.moving, [it.pod for it in room.lost]) == ("fits", 0, ["default/bare"])


@pytest.mark.parametrize(("limit", "expected"), [(1, "no_room"), (2, "fits")])
def test_a_node_attaches_only_so_many_volumes(limit, expected):
    limits = storage("CSINode", "b", spec={"drivers": [{"name": DRIVER, "allocatable": {"count": limit}}]})
    cluster = (
        A,
        B,
        limits,
        *disk("x", driver=DRIVER),
        *disk("y", driver=DRIVER),
        pod("held", "b", claims=["x"]),
    )
    assert verdict(*cluster, pod("db", "a", claims=["y"])) == expected
    cluster[4]["spec"]["accessModes"] = cluster[3]["spec"]["accessModes"] = ["ReadWriteMany"]
    assert verdict(*cluster, pod("sharing", "a", claims=["x"])) == "fits"


def test_anti_affinity_reaches_the_namespaces_that_it_selects():
    rule = pod_affinity(apart=[("db", HOST)], namespaceSelector={"matchLabels": {"team": "x"}})
    cluster = A, B, pod("web", "a", pod_rules=rule), pod("other/db", "b")
    assert verdict(*cluster, plain("Namespace", "other", metadata={"labels": {"team": "x"}})) == "no_room"
    assert verdict(*cluster) == "fits"
    assert verdict(*cluster, unreadable=[resources.NAMESPACES]) == "unknown"


def test_a_toleration_can_compare():
    at_least = [{"key": "sla", "operator": "Gt", "value": "900"}]
    assert not reasons(node("a", taints=["sla=950:NoSchedule"]), pod("web", tolerations=at_least))
    assert reasons(node("a", taints=["sla=900:NoSchedule"]), pod("web", tolerations=at_least))


def waiting_claim(provisioner, *more):
    claim = plain("PersistentVolumeClaim", "data", namespace="default", spec={"storageClassName": "fast"})
    fast = storage("StorageClass", "fast", provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer")
    return [pod("web", "a", claims=["data"]), claim, fast, *more]


def free_volume():
    volume = volume_object("free", HOST)
    volume["spec"]["storageClassName"] = "fast"
    return volume


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([pod("web", "a", schedulerName="volcano")], "the scheduler volcano"),
        ([pod("web", "a", schedulingGates=[{"name": "x"}])], "scheduling gates"),
        ([pod("web", "a", owner="Cluster/db")], "owner, a Cluster"),
        (
            [pod("web", "a", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}])],
            "claims devices",
        ),
        ([pod("web", "a", containers=[container(**{"example.com/x": "1"})])], "an extender"),
        (
            waiting_claim(DRIVER, storage("CSIDriver", DRIVER, spec={"storageCapacity": True})),
            "free capacity",
        ),
        (waiting_claim("kubernetes.io/no-provisioner", free_volume()), "which volumes are free"),
        ([pod("web", "a", "lots")], "default/web cannot be read: 'lots' is not a quantity"),
        ([pod("web", "a"), pod("db", "b", "-1")], "default/db cannot be read"),
        ([pod("web", "a", selector={"disk": ["ssd"]})], "default/web cannot be read"),
        ([pod("web", "a", containers=[container(cpu={"x": 1})])], "default/web cannot be read"),
        (
            [
                pod(
                    "web",
                    "a",
                    topologySpreadConstraints=[
                        spread(
                            "web",
                            HOST,
                            labelSelector={"matchExpressions": [{"key": "x", "operator": "Near"}]},
                        )
                    ],
                )
            ],
            "default/web cannot be read: 'Near'",
        ),
        ([pod("web", "a"), node("c", "many")], "node c cannot be read"),
        (
            [
                pod("web", "a"),
                plain(
                    "ResourceQuota",
                    "q",
                    namespace="default",
                    status={"hard": {"pods": "1"}, "used": {"pods": "2"}},
                ),
            ],
            "over the quota q",
        ),
    ],
)
def test_what_cannot_be_known_is_unknown_and_says_why(objects, words):
    room = room_of(A, B, *objects)
    assert room.verdict == "unknown"
    assert words in " ".join(room.unknown)


def test_a_claim_that_waits_for_its_pod_fits_where_volumes_are_made_on_demand():
    assert verdict(A, B, *waiting_claim(DRIVER)) == "fits"
    assert verdict(A, B, *waiting_claim("kubernetes.io/no-provisioner")) == "no_room"


@pytest.mark.parametrize("kind", [resources.CLAIMS, resources.VOLUMES, resources.CSI_NODES, resources.PODS])
def test_what_cannot_be_read_is_unknown_only_for_pods_that_depend_on_it(kind):
    cluster = A, B, *disk("data", driver=DRIVER), *disk("logs", driver=DRIVER)
    assert verdict(*cluster, pod("db", "a", claims=["data"]), unreadable=[kind]) == "unknown"
    assert verdict(*cluster, pod("web", "a"), unreadable=[kind]) == (
        "unknown" if kind == resources.PODS else "fits"
    )


def test_no_room_is_certain_whatever_else_is_unknown():
    room = room_of(A, B, pod("web", "a", "9"), pod("odd", "a", schedulerName="volcano"))
    assert [room.verdict, *(it.verdict for it in room.workloads)] == ["no_room", "no_room", "unknown"]


def test_a_simulation_goes_on_from_where_a_drain_left_it():
    first = Simulation.of(state_of(A, B, node("c"), pod("web", "a", "3"), pod("db", "b", "3")))

    def where(simulation):
        return [[each.name for each in simulation.pods_on(name)] for name in "abc"]

    assert [first.run(Scenario.losing(names)).verdict for names in ("ab", "a")] == ["no_room", "fits"]
    second = first.after(Scenario.losing("a"))
    assert (where(first), where(second)) == ([["web"], ["db"], []], [[], ["db"], ["web"]])
    assert second.run(Scenario.losing("b")).verdict == "no_room"
    third = second.reopened("a").after(Scenario.losing("b"))
    assert where(third) == [["db"], [], ["web"]]


def test_scenarios_combine():
    state = state_of(A, B, node("c"), pod("web", "a", "3"), pod("db", "b", "3"))
    simulation, tainted = (
        Simulation.of(state),
        state.nodes["c"].with_values(Field.TAINT, {"x:NoSchedule": ""}),
    )
    both = Scenario.losing("a", Loss.REMOVED) | Scenario.losing("b", Loss.FAILED)
    one_more = Scenario.adding(1, state.nodes["c"], state.nodes)
    scenarios = both, both | one_more, both | one_more | Scenario(changed={"c": tainted})
    assert [simulation.run(scenario).verdict for scenario in scenarios] == ["no_room", "fits", "no_room"]


@pytest.mark.parametrize("seed", range(30))
def test_a_fork_answers_as_a_simulation_built_from_its_nodes_and_pods(seed):
    dice = random.Random(seed)
    state = state_of(*random_cluster(dice))
    fork = Simulation.of(state)
    fork = fork.after(
        Scenario.losing(["n0"], Loss.REMOVED) | Scenario.adding(2, state.nodes["n1"], state.nodes)
    )
    fork = fork.after(Scenario.losing(["n2"], Loss.REMOVED))
    nodes = {each.name: each for each in fork.occupancy.nodes.members(fork.out.present)}
    pods = [replace(each, node=name) for name in nodes for each in fork.pods_on(name)]
    objects = {**state.objects, resources.PODS: {each.full_name: each for each in (*pods, *fork.pending)}}
    built = Simulation.of(ClusterState(nodes, objects))
    for each in state.pods:
        answers = (side.view.to_place(each, is_new=True).reasons(side.occupancy) for side in (fork, built))
        assert next(answers) == next(answers)


def random_cluster(dice):
    names = [f"n{number}" for number in range(dice.randint(4, 12))]
    yield from (node(name, dice.choice("2468"), zone=dice.choice("xyz")) for name in names)
    for app in "pqrst":
        other, key = dice.choice("pqrst"), dice.choice([HOST, ZONE])
        rules = [
            {},
            {"topologySpreadConstraints": [spread(app, key, dice.randint(1, 2))]},
            {"pod_rules": pod_affinity(apart=[(other, key)])},
            {"pod_rules": pod_affinity(together=[(other, key)])},
            {"containers": [container() | {"ports": [{"containerPort": 1, "hostPort": 80}]}]},
        ]
        cpu, spec = dice.choice(["500m", "1", "2"]), dice.choice(rules)
        for replica in range(dice.randint(1, 4)):
            yield pod(f"{app}-{replica}", dice.choice([*names, "n0", "n0", ""]), cpu, **spec)


def test_where_there_is_plenty_of_room_no_replay_fails():
    def displacement(seed):
        simulation = Simulation.of(state_of(*random_cluster(random.Random(seed))))
        return simulation.run(Scenario.losing(["n0"], list(Loss)[seed % 3])).displacement

    proven = [each for each in map(displacement, range(150)) if each.moving and has_plenty(each)]
    assert 30 < len(proven) < 120
    for displacement in proven:
        for number in range(12):
            assert [
                move.pod.name for move, _ in Replay(displacement, number).unplaced if not move.is_waiting
            ] == []


def test_where_one_replay_is_said_to_be_enough_all_leave_out_the_same_pods():
    def displacement(seed):
        pinned = pod("pinned", "n0", selector={HOST: "n0"})
        simulation = Simulation.of(state_of(*random_cluster(random.Random(seed)), pinned))
        return simulation.run(Scenario.losing(["n0"], list(Loss)[seed % 3])).displacement

    def left_out(replay):
        return frozenset(move.pod.name for move, _ in replay.unplaced if not move.is_waiting)

    proven = [each for each in map(displacement, range(100)) if always_ends_alike(each)]
    assert 20 < len(proven) < 95
    for each in proven:
        replays = [Replay(each, number, is_contrary=number > 8) for number in range(12)]
        assert len(set(map(left_out, replays))) == 1
        assert not any(replay.preempted for replay in replays)


@pytest.mark.parametrize(
    ("spec", "fix"),
    [
        ({"cpu": "9"}, "add a node with 9 cpu; or else uncordon a; and request at most 4 cpu"),
        ({"containers": [container(**{"example.com/gpu": "1"})]}, "add a node with 1 example.com/gpu"),
        (
            {"selector": {ZONE: "y"}},
            f"add a node with {ZONE}=y; or else uncordon a; and change the pod's nodeSelector",
        ),
        (
            {"affinity": ["disk=ssd", "x=1,y=2"]},
            "uncordon a; and label a disk=ssd, or change the pod's node affinity",
        ),
    ],
)
def test_the_smallest_change_asks_of_a_node_only_what_it_can_be_given(spec, fix):
    assert explained(node("a", zone="x", cordoned=True), pod("web", **spec)).fix == fix
