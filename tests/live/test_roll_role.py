from tests.inventory.diff.inventories import write_inventory
from tests.live.test_apply_admission import granted, used
from tests.live.test_room import as_role  # noqa: F401
from tests.support.commands import nodeplan
from tests.support.objects import node_object
from tests.support.workloads import create, deployment_object


def test_the_documented_role_for_a_roll_is_enough_and_all_used(busy_cluster, as_role, tmp_path):  # noqa: F811
    busy_cluster.add_nodes(node_object("a"), node_object("b"))
    create(busy_cluster, deployment_object("web"))
    busy_cluster.kubelets.settle()
    access = *as_role("nodeplan-roll", "nodeplan-findings"), "--yes"
    inventory = "--inventory", write_inventory(tmp_path, {"a": {"labels": {"x": "1"}}})
    for arguments, code in [
        (("a", "b", "--surge", "--wait", "ready", "--run", "false", *inventory), 2),
        (("--status",), 0),
        (("--resume", "--run", "true", *inventory), 0),
        (("a", "--wait", "ready", "--run", "false"), 2),
        (("--abort",), 0),
    ]:
        ran = nodeplan("roll", *arguments, *access)
        assert (ran.code, "could not be read" in ran.out + ran.err) == (code, False), ran.err
    assert used(busy_cluster) == granted("nodeplan-roll") | {
        each for each in granted("nodeplan-findings") if each[0] == "list"
    }


def test_without_the_role_for_findings_a_roll_runs_and_names_what_it_could_not_check(busy_cluster, as_role):  # noqa: F811
    busy_cluster.add_nodes(node_object("a"), node_object("b"))
    create(busy_cluster, deployment_object("web"))
    busy_cluster.kubelets.settle()
    ran = nodeplan(
        "roll",
        "--all",
        "--surge",
        "--wait",
        "ready",
        "--run",
        "true",
        "--yes",
        "-o",
        "json",
        *as_role("nodeplan-roll"),
    )
    assert (ran.code, ran.json["finished"]) == (0, True), ran.err
    assert "webhook" in " ".join(ran.json["not_checked"]).lower()
