import pytest

from nodeplan.kube.resources import REPLICA_SETS
from nodeplan.scheduling.simulator.scenario import Loss
from tests.scheduling.clusters import node, pod, room_of, verdict
from tests.support.workloads import container, controller_object, spread, toleration

A, B = node("a"), node("b", "2")
SMALL, LARGE = [container(cpu="1")], [container(cpu="3")]


def replica_set(**spec):
    """Of the Deployment web."""
    content = controller_object("ReplicaSet", "web-5d9c7", **spec)
    content["spec"]["template"]["metadata"]["labels"] = {"app": "web", "pod-template-hash": "5d9c7"}
    return content


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet", "Job"])
def test_the_template_counts_beside_the_pod(kind):
    def with_template(running, **spec):
        return verdict(
            A,
            B,
            pod("db-0", "a", owner=f"{kind}/db", containers=running),
            controller_object(kind, "db", **spec),
        )

    assert with_template(SMALL, containers=LARGE) == "no_room"
    # A Job has but one template. Of the others, the larger pod may be of admission or of an earlier one.
    assert with_template(LARGE, containers=SMALL) == ("no_room" if kind == "Job" else "tight")
    assert with_template(SMALL, selector={"disk": "ssd"}) == "no_room"


def test_without_the_right_to_read_templates_the_pod_stands_in_and_that_is_said():
    room = room_of(A, B, pod("web", "a", "1"), replica_set(containers=LARGE), unreadable=[REPLICA_SETS])
    assert room.verdict == "fits"
    assert "ReplicaSets could not be read" in room.assumptions[0]


@pytest.mark.parametrize(
    "admitted",
    [
        {"containers": LARGE},
        {"containers": [container(), container("proxy", cpu="3")]},
        {"overhead": {"cpu": "3"}},
        {"selector": {"pool": "x"}},
        {"affinity": ["pool=x"]},
        {"topologySpreadConstraints": [spread("web", "rack")]},
    ],
)
def test_what_admission_added_to_the_pod_is_added_again(admitted):
    assert verdict(A, B, pod("web", "a", **admitted), replica_set()) == "no_room"


def test_a_toleration_is_added_again_unless_the_pod_was_edited():
    running = pod("web", "a", tolerations=[toleration("x")])
    cluster = A, node("b", taints=["x:NoSchedule"]), running, replica_set()
    assert verdict(*cluster) == "fits"
    running["metadata"]["generation"] = 2
    assert verdict(*cluster) == "tight"


def test_during_a_rollout_either_template_may_make_the_replacement():
    cluster = A, B, pod("web", "a", "1"), replica_set(containers=SMALL)
    newer = controller_object("Deployment", "web", containers=LARGE)
    assert verdict(*cluster, newer) == "tight"
    newer["spec"]["paused"] = True
    assert verdict(*cluster, newer) == "fits"


def test_a_pod_below_the_partition_keeps_its_revision():
    owner = controller_object("StatefulSet", "db", containers=LARGE)
    owner["spec"]["updateStrategy"] = {"rollingUpdate": {"partition": 1}}
    found = [verdict(A, B, owner, pod(name, "a", "1", owner="StatefulSet/db")) for name in ("db-0", "db-1")]
    assert found == ["fits", "no_room"]


def test_a_template_that_names_its_node_comes_back_to_it_or_to_none():
    cluster = A, B, pod("web", "a"), replica_set(nodeName="a")
    assert "its template names a" in room_of(*cluster).returning[0].reason
    assert verdict(*cluster, loss=Loss.REMOVED) == "no_room"
