"""How a roll waits, stops and goes on, under the real scheduler and controllers."""

import os
import pty
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.inventory.diff.inventories import write_inventory
from tests.operations.roll.test_command import is_running
from tests.support.commands import installed, nodeplan, start_nodeplan
from tests.support.fault_proxy import FaultProxy, answer, drop_after
from tests.support.objects import node_object
from tests.support.rolling import LEASE, RECORD, expire_lease, traces
from tests.support.terminal import Terminal
from tests.support.waiting import wait_until
from tests.support.workloads import create, deployment_object, path_of, pod_object, pods_in, toleration

NOTE = 'echo "$NODEPLAN_NODE" >> serviced'
HOLD = f"{NOTE}; until [ -e go ]; do sleep 0.05; done"


def with_wait(arguments):
    """For the many tests whose command neither reboots nor replaces a node."""
    is_needed = "--run" in arguments and not {"--wait", "--resume"} & set(arguments)
    return (*arguments, "--wait", "ready") if is_needed else arguments


class Desk:
    """An admin's folder, beside a cluster of the nodes a and b."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.kubeconfig = cluster, folder, cluster.kubeconfig
        cluster.add_nodes(node_object("a"), node_object("b"))
        (folder / "serviced").touch()

    def run(self, *arguments, code=0):
        ran = nodeplan(*arguments, "--kubeconfig", self.kubeconfig)
        assert ran.code == code, ran.out + ran.err
        return ran

    def roll(self, *arguments, code=0):
        return self.run("roll", *with_wait(arguments), "--yes", code=code)

    @contextmanager
    def rolling(self, *arguments, **options):
        with start_nodeplan(
            "roll", *with_wait(arguments), "--yes", "--kubeconfig", self.kubeconfig, **options
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def wait_for_step(self, step):
        def reached():
            return step in [it["step"] for it in self.run("roll", "--status", "-o", "json").json["nodes"]]

        wait_until(reached, step)

    @property
    def serviced(self):
        return (self.folder / "serviced").read_text().split()

    @property
    def cordoned(self):
        return [name for name, node in self.cluster.nodes().items() if node["spec"].get("unschedulable")]


@pytest.fixture
def desk(busy_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Desk(busy_cluster, tmp_path)


def ending(process):
    _, err = process.communicate(timeout=90)
    return process.returncode, err


def test_a_failed_command_stops_the_roll_and_only_its_node_is_serviced_again(desk):
    desk.cluster.add_nodes(node_object("c"))
    failing = f'{NOTE}; echo s3cret; [ "$NODEPLAN_NODE" != b ]'
    ran = desk.roll("a", "b", "c", "--run", failing, "-o", "json", code=2)
    assert [it["step"] for it in ran.json["nodes"]] == ["done", "running", "waiting"]
    assert Path(ran.json["nodes"][1]["log"]).read_text() == "s3cret\n"
    assert ("s3cret" in ran.err, "--resume --run" in ran.err, desk.cordoned) == (True, True, ["b"])
    assert "s3cret" not in str(desk.cluster.request("GET", RECORD))
    assert "b: failed while being serviced: The command exited" in desk.run("roll", "--status").out
    rest = desk.run("roll", "--resume", "--dry-run", "-o", "json").json["waves"]
    assert [it["nodes"] for it in rest] == [["b"], ["c"]]
    assert "unfinished" in desk.roll("c", "--run", NOTE, code=2).err
    assert "give --run again" in desk.roll("--resume", code=2).err
    assert "also has c" in desk.roll("b", "--resume", "--run", NOTE, code=2).err
    desk.roll("--resume", "--run", NOTE)
    assert (desk.serviced, traces(desk.cluster)) == (["a", "b", "b", "c"], [])


def test_the_command_gets_the_cluster_s_text_only_as_variables(desk):
    addresses = [{"type": "InternalIP", "address": "$(touch made)"}]
    desk.cluster.request(
        "PATCH",
        "/api/v1/nodes/a/status",
        {"status": {"addresses": addresses}},
        "application/merge-patch+json",
    )
    write_inventory(
        desk.folder, {"b": {"address": "10.0.0.2", "ssh": {"port": 2222}}}, ssh={"user": "ops", "port": 22}
    )
    desk.roll(
        "a", "b", "--run", 'echo "$NODEPLAN_SSH_USER@$NODEPLAN_NODE_ADDRESS:$NODEPLAN_SSH_PORT" >> seen'
    )
    assert (desk.folder / "seen").read_text() == "ops@$(touch made):22\nops@10.0.0.2:2222\n"
    assert not (desk.folder / "made").exists()


def test_the_inventory_is_applied_before_the_node_opens_and_undo_skips_that(desk):
    desk.run("label", "b", "by=hand", "--yes")
    write_inventory(desk.folder, {name: {"labels": {"tier": "web"}} for name in "ab"})
    with FaultProxy(desk.cluster) as proxy:
        desk.kubeconfig = proxy.kubeconfig
        desk.roll("a", "--run", NOTE)
        cordon, label, uncordon, _ = (it.body for it in proxy.requests("PATCH", "/nodes/"))
    assert (b"unschedulable" in cordon, b"example.com/tier" in label, b"unschedulable" in uncordon) == (
        True,
    ) * 3
    desk.kubeconfig = desk.cluster.kubeconfig
    assert desk.run("history").out.count("-roll") == 1
    desk.run("undo", "--yes")
    labels = {name: node["metadata"].get("labels") for name, node in desk.cluster.nodes().items()}
    assert labels == {"a": {"example.com/tier": "web"}, "b": None}


def test_a_node_that_was_cordoned_before_stays_so_with_its_own_note(desk):
    desk.run("cordon", "b", "--reason", "bad disk", "--yes")
    before = desk.cluster.node("b")["metadata"]["annotations"]
    desk.roll("a", "b", "--run", NOTE, "--reason", "kernel")
    assert (desk.serviced, desk.cordoned) == (["b", "a"], ["b"])
    assert desk.cluster.node("b")["metadata"]["annotations"] == before


def test_a_reboot_is_waited_for(desk):
    assert (
        "a new boot ID on a"
        in desk.roll("a", "--run", NOTE, "--wait", "reboot", "--ready-timeout", 2, code=2).err
    )
    assert desk.cordoned == ["a"]
    desk.cluster.kubelets.revive("a")
    desk.roll("--resume", "--run", NOTE, "--ready-timeout", 60)
    assert (desk.serviced, desk.cordoned) == (["a"], [])


@pytest.mark.parametrize("new", ["a", "fresh"])
def test_a_replacement_is_waited_for_and_gets_the_inventory(desk, new):
    write_inventory(
        desk.folder,
        profiles={"web": {"labels": {"tier": "web"}}},
        pools=[{"name": "all", "names": ["*"], "profile": "web"}],
    )
    with desk.rolling("a", "--run", NOTE, "--wait", "replaced") as process:
        desk.wait_for_step("returning")
        desk.cluster.delete_node("a")
        desk.cluster.add_nodes(node_object(new))
        code, err = ending(process)
    assert (code, desk.cordoned) == (0, []), err
    assert desk.cluster.node(new)["metadata"]["labels"] == {"example.com/tier": "web"}


def test_a_node_that_is_down_needs_a_flag_and_is_serviced_without_its_stuck_pod(desk):
    create(desk.cluster, deployment_object("web"))
    node = desk.cluster.kubelets.settle()[0]["spec"]["nodeName"]
    desk.cluster.kubelets.kill(node)
    refused = desk.run("roll", node, "--dry-run", "-o", "json", code=2).json
    assert refused["go_on_with"] == ["--skip-wait-for-delete-timeout", "1s"]
    flags = "--grace-period", 1, "--skip-wait-for-delete-timeout", 1
    with desk.rolling(node, "--run", NOTE, *flags) as process:
        desk.wait_for_step("returning")
        desk.cluster.kubelets.revive(node)
        code, err = ending(process)
    assert (code, "warning" in err, desk.serviced, desk.cordoned) == (0, False, [node], []), err


def test_a_live_roll_keeps_others_out_and_stops_when_its_lease_is_taken(desk):
    with desk.rolling("a", "b", "--run", HOLD) as process:
        wait_until(lambda: desk.serviced)
        assert desk.cluster.request("GET", LEASE)["spec"]["leaseDurationSeconds"] == 30
        assert "a roll is running on" in desk.roll("--resume", "--run", NOTE, code=2).err
        assert "a roll is running on" in desk.roll("--abort", code=2).err
        desk.cluster.request(
            "PATCH", LEASE, {"spec": {"holderIdentity": "another"}}, "application/merge-patch+json"
        )
        code, err = ending(process)
    assert (code, "taken or removed the Lease" in err, desk.serviced, desk.cordoned) == (
        2,
        True,
        ["a"],
        ["a"],
    )
    patch = {"spec": {"leaseDurationSeconds": 2}}
    desk.cluster.request("PATCH", LEASE, patch, "application/merge-patch+json")
    assert "for the Lease of another to run out" in desk.roll("--resume", "--run", NOTE).err


@pytest.mark.parametrize("how", ["signal", "timeout"])
def test_stopping_ends_the_command_s_whole_process_group(desk, how):
    command = "sleep 600 & echo $! >> serviced; wait"
    with desk.rolling("a", "--run", command, "--run-timeout", 1 if how == "timeout" else 0) as process:
        (child,) = wait_until(lambda: desk.serviced)
        if how == "signal":
            process.send_signal(signal.SIGTERM)
        code, err = ending(process)
    assert (code, "--resume" in err, is_running(child), desk.cordoned) == (2, True, False, ["a"])
    assert desk.run("roll", "--status", "-o", "json").json["holder"] is None


def test_new_pending_pods_stop_the_roll_but_old_ones_do_not(desk):
    def add_pending(name):
        pod = pod_object(name, selector={"no": "such"})
        del pod["status"]
        create(desk.cluster, pod)

    add_pending("old")
    with desk.rolling("a", "b", "--run", HOLD, "--pending-timeout", 1) as process:
        wait_until(lambda: desk.serviced)
        add_pending("new")
        (desk.folder / "go").touch()
        code, err = ending(process)
    assert (code, "default/new" in err, "default/old" in err, desk.serviced) == (2, True, False, ["a"])
    desk.roll("--resume", "--run", NOTE)


def test_the_next_wave_waits_for_the_displaced_pods(desk):
    create(desk.cluster, deployment_object("web"))
    (pod,) = desk.cluster.kubelets.settle()
    desk.cluster.kubelets.start_delay = 600
    ran = desk.roll(pod["spec"]["nodeName"], "a", "b", "--run", NOTE, "--ready-timeout", 3, code=2)
    assert ("Deployment default/web (0 of 1)" in ran.err, len(desk.serviced)) == (True, 1)
    desk.cluster.kubelets.start_delay = 0
    # A pod that got ready after the preview would be a harm that it did not show.
    desk.cluster.kubelets.settle()
    desk.roll("--resume", "--run", NOTE, "--ready-timeout", 60)
    assert sorted(desk.serviced) == ["a", "b"]


def test_a_pod_that_is_tied_to_its_node_needs_consent_and_is_back_afterwards(desk):
    desk.cluster.patch_node("a", {"metadata": {"labels": {"kubernetes.io/hostname": "a"}}})
    create(desk.cluster, deployment_object("db", selector={"kubernetes.io/hostname": "a"}))
    desk.cluster.kubelets.settle()
    assert "--accept default/db" in desk.roll("a", "b", "--run", NOTE, code=2).err
    assert not desk.cluster.writes()
    desk.roll("a", "b", "--run", NOTE, "--accept", "default/db")
    assert [pod["status"]["phase"] for pod in pods_in(desk.cluster)] == ["Running"]


def test_the_command_never_runs_beside_a_pod_that_keeps_coming_back(desk):
    desk.cluster.delete_node("b")
    create(desk.cluster, deployment_object("operator", tolerations=[toleration()]))
    desk.cluster.kubelets.settle()
    assert "it came back" in desk.roll("a", "--run", NOTE, code=2).err
    assert not desk.serviced
    desk.roll("--resume", "--run", NOTE, "--pod-selector", "app!=operator")
    assert desk.serviced == ["a"]


def test_abort_restores_a_count_that_a_kill_left(desk):
    create(desk.cluster, deployment_object("web"))
    node = desk.cluster.kubelets.settle()[0]["spec"]["nodeName"]
    desk.cluster.kubelets.start_delay = 600
    with desk.rolling(node, "--run", NOTE, "--surge") as process:
        wait_until(lambda: len(pods_in(desk.cluster)) == 2, "the added replica")
        process.kill()
    expire_lease(desk.cluster)
    assert "Deployment default/web has a replica" in desk.run("roll", "--status").out
    assert f"nodeplan uncordon {node}" in desk.roll("--abort").out
    assert desk.cluster.request("GET", path_of(deployment_object("web")))["spec"]["replicas"] == 1
    assert traces(desk.cluster) == [node]


def test_lost_answers_and_a_server_that_is_away_are_waited_out(desk):
    with FaultProxy(desk.cluster) as proxy:
        desk.kubeconfig = proxy.kubeconfig
        lost = [
            proxy.on(verb, kind, drop_after)
            for verb in ("POST", "PATCH")
            for kind in ("configmaps", "leases")
        ]
        with desk.rolling("a", "--run", NOTE, "--wait", "reboot") as process:
            desk.wait_for_step("returning")
            away = proxy.on("GET", "/nodes/a", answer(503), times=None)
            wait_until(lambda: away.hits > 8, "more tries than one request makes", 120)
            desk.cluster.kubelets.revive("a")
            away.cancel()
            code, err = ending(process)
    assert (code, [rule.hits for rule in lost], traces(desk.cluster)) == (0, [1] * 4, []), err


def test_without_a_command_it_waits_for_a_key_or_a_line(desk):
    access = "--yes", "--kubeconfig", desk.kubeconfig
    with desk.rolling("a") as process:
        assert (ending(process)[0], desk.cluster.writes()) == (2, [])
    assert (installed("roll", "a", "b", *access, stdin="\n").code, desk.cordoned) == (2, ["b"])
    ours, theirs = pty.openpty()
    with desk.rolling("--resume", stdin=theirs, stderr=theirs) as process:
        terminal = Terminal(ours, process)
        wait_until(lambda: "b is cordoned and empty" in terminal.text)
        os.write(ours, b" ")
        assert (ending(process)[0], desk.cordoned) == (0, [])
    os.close(ours)
    os.close(theirs)
