"""What a roll and a drain go on with and wait for, under the real scheduler and controllers."""

import pytest

from tests.live.test_roll import HOLD, NOTE, desk, ending  # noqa: F401
from tests.live.test_roll_safety import settle_on_a
from tests.support.commands import start_nodeplan
from tests.support.objects import node_object
from tests.support.onlooker import Onlooker
from tests.support.operators import CloudNativePG, Longhorn, Strimzi, drain_cleaner, owned_pod, playing
from tests.support.waiting import wait_until
from tests.support.workloads import (
    budget_object,
    controller_object,
    create,
    deployment_object,
    path_of,
    pods_in,
    set_status,
)

# ruff: noqa: F811

MERGE = "application/merge-patch+json"


def name_hosts(cluster):
    for name in cluster.nodes():
        cluster.patch_node(name, {"metadata": {"labels": {"kubernetes.io/hostname": name}}})


def test_a_roll_finishes_with_cloudnativepg_longhorn_and_strimzi(desk):
    cluster = desk.cluster
    cluster.add_nodes(node_object("c"))
    name_hosts(cluster)
    database, storage, kafka = CloudNativePG(cluster, "abc"), Longhorn(cluster, "abc"), Strimzi(cluster)
    with (
        drain_cleaner(cluster, desk.folder),
        playing(cluster, database, storage, kafka),
        Onlooker(cluster) as seen,
    ):
        ran = desk.roll(
            "--all",
            "--max-unavailable",
            3,
            "--run",
            NOTE,
            "--delete-emptydir-data",
            "--timeout",
            90,
            "-o",
            "json",
        )
    assert (sorted(desk.serviced), desk.cordoned, seen.fewest) == (["a", "b", "c"], [], {"pg": 2, "kafka": 2})
    assert (database.switchovers > 0, storage.released, kafka.restarts >= 3) == (True, {"a", "b", "c"}, True)
    assert "rolled by the Strimzi Cluster Operator" in ran.err
    assert [(each["workload"], each["effect"], each["cause"]) for each in ran.json["findings"]] == [
        ("Cluster default/pg", "degraded", "pinned")
    ]


def test_a_database_of_one_instance_is_refused_and_its_node_can_be_skipped(desk):
    name_hosts(desk.cluster)
    with playing(desk.cluster, CloudNativePG(desk.cluster, "a")):
        refused = desk.roll("--all", "--run", NOTE, "--delete-emptydir-data", "--allow-disruption", code=2)
        assert "Cluster default/pg: blocked. CloudNativePG has no other instance" in refused.err
        assert refused.err.endswith(
            "--run COMMAND --delete-emptydir-data --allow-disruption --wait ready --yes "
            f"--kubeconfig {desk.kubeconfig} --skip-blocked\n"
        )
        assert (desk.serviced, desk.cordoned) == ([], [])
        assert "a: skipped: it is blocked" in desk.roll("--all", "--run", NOTE, "--skip-blocked").out
    assert (desk.serviced, desk.cordoned) == (["b"], [])


def test_the_members_of_a_stateful_set_on_one_node_move_one_at_a_time(desk):
    settle_on_a(desk.cluster, controller_object("StatefulSet", "quorum", 3))
    desk.cluster.kubelets.start_delay = 0.3
    with Onlooker(desk.cluster) as seen:
        desk.roll("a", "--run", NOTE)
    assert seen.fewest == {"quorum": 2}


def test_a_worse_finding_stops_the_roll_but_pods_that_came_together_move_in_turn(desk):
    cluster = desk.cluster
    with desk.rolling("a", "b", "--run", HOLD) as process:
        wait_until(lambda: desk.serviced)
        create(cluster, deployment_object("single"))
        cluster.kubelets.settle()
        (desk.folder / "go").touch()
        code, err = ending(process)
    assert (code, "Deployment default/single is interrupted" in err, desk.cordoned) == (2, True, []), err
    desk.roll("--abort")
    (desk.folder / "go").unlink()
    with desk.rolling("a", "b", "--run", HOLD) as process:
        wait_until(lambda: len(desk.serviced) == 2)
        create(cluster, deployment_object("pair", 2))
        cluster.kubelets.settle()
        with Onlooker(cluster) as seen:
            (desk.folder / "go").touch()
            code, err = ending(process)
    assert (code, seen.fewest["pair"]) == (0, 1), err


def test_an_owner_that_makes_no_new_pod_and_an_expendable_pod_do_not_hold_a_roll(desk):
    cluster = desk.cluster
    spare = {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": "spare"},
        "value": -100,
    }
    cluster.patch_node("a", {"metadata": {"labels": {"size": "large"}}})
    create(cluster, spare, owned_pod("step", "example.com/v1", "Pipeline", "build", "a"))
    create(cluster, deployment_object("spare", selector={"size": "large"}, priorityClassName="spare"))
    cluster.kubelets.settle()
    ran = desk.roll("a", "b", "--run", NOTE, "--pending-timeout", 1)
    assert ("Pipeline default/build made no new pod" in ran.err, desk.serviced) == (True, ["a", "b"])


def test_a_budget_that_heals_is_waited_for_with_the_next_node_open(desk):
    cluster = desk.cluster
    cluster.add_nodes(node_object("c"))
    name_hosts(cluster)
    search = controller_object("StatefulSet", "search", selector={"kubernetes.io/hostname": "b"})
    search["spec"]["template"]["metadata"]["labels"] = {
        "app": "search",
        "elasticsearch.k8s.elastic.co/cluster-name": "search",
    }
    budget = budget_object("search", {"app": "search"})
    del budget["status"]
    create(cluster, search, budget)
    cluster.kubelets.settle()
    with desk.rolling("b", "a", "--run", NOTE, "--accept", "default/search") as process:
        assert any("Waiting for budget default/search" in line for line in process.stderr)
        assert (desk.serviced, desk.cordoned) == (["a"], [])
        cluster.request("PATCH", path_of(budget), {"spec": {"minAvailable": 0}}, MERGE)
        code, err = ending(process)
    assert (code, desk.serviced) == (0, ["a", "b"]), err


@pytest.mark.parametrize("finishes", [True, False])
def test_a_job_that_an_eviction_would_fail_is_left_to_finish(desk, finishes):
    cluster, job = desk.cluster, controller_object("Job", "train")
    job["spec"]["backoffLimit"] = 0
    create(cluster, job)
    (pod,) = wait_until(lambda: cluster.kubelets.settle(), "the Job's pod")
    drain = "drain", pod["spec"]["nodeName"], "--yes"
    assert desk.run(*drain, code=2).err.endswith("--wait-for-jobs 1h\n")
    with start_nodeplan(
        *drain, "--wait-for-jobs", 60 if finishes else 1, "--kubeconfig", desk.kubeconfig
    ) as process:
        assert any("left to finish" in line for line in process.stderr)
        if finishes:
            set_status(cluster, pod | {"apiVersion": "v1", "kind": "Pod"}, {"phase": "Succeeded"})
        code, err = ending(process)
    assert code == (0 if finishes else 2), err
    assert ["deletionTimestamp" in each["metadata"] for each in pods_in(cluster)] == [False]
