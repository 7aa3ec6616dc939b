"""A roll opens a node only when it works, and does only what it showed. Kubelets and reboots are played."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodeplan.operations.roll import lease
from tests.inventory.diff.inventories import write_inventory
from tests.live.test_roll import HOLD, NOTE, desk, ending  # noqa: F401
from tests.support.control_plane import ignoring
from tests.support.fault_proxy import FaultProxy, answer
from tests.support.kubelets import is_ready
from tests.support.objects import node_object
from tests.support.onlooker import Onlooker
from tests.support.rolling import LEASE, RECORD, expire_lease, traces
from tests.support.waiting import wait_until
from tests.support.workloads import (
    claim_object,
    controller_object,
    create,
    daemon_set_object,
    deployment_object,
    path_of,
    pod_object,
    pods_in,
    volume_object,
)

# ruff: noqa: F811

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
MEMBERS = ["cp1", "cp2", "cp3"]
NO_SCALE_DOWN = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
NO_DISRUPTION = "karpenter.sh/do-not-disrupt"


def pod_on(cluster, node):
    return next(pod for pod in pods_in(cluster) if pod["spec"].get("nodeName") == node)


def set_node_status(cluster, name, status):
    cluster.request("PATCH", f"/api/v1/nodes/{name}/status", {"status": status}, STRATEGIC)


def annotations(cluster, name):
    return cluster.node(name)["metadata"].get("annotations", {})


def add_etcd(cluster):
    for name in MEMBERS:
        cluster.add_nodes(node_object(name, CONTROL_PLANE))
        create(cluster, pod_object(f"etcd-{name}", name, mirror=True, labels={"app": "etcd"}))


def settle_on_a(cluster, *objects):
    cluster.patch_node("b", {"spec": {"unschedulable": True}})
    create(cluster, *objects)
    cluster.kubelets.settle()
    cluster.patch_node("b", {"spec": {"unschedulable": None}})
    wait_until(lambda: not cluster.node("b")["spec"].get("taints"), "b to open")


@pytest.mark.parametrize("etcd", ["slow", "broken"])
def test_two_etcd_pods_are_never_unready_at_once(desk, etcd):
    cluster = desk.cluster
    add_etcd(cluster)

    def reboot(name):
        """As with a real kubelet, the node is Ready before its pods' status is brought up to date."""
        set_node_status(cluster, name, {"nodeInfo": {"bootID": "second"}})
        time.sleep(0.7)
        cluster.kubelets.set_ready(pod_on(cluster, name), False)
        if etcd == "slow":
            time.sleep(1.5)
            cluster.kubelets.set_ready(pod_on(cluster, name), True)

    flags = "--wait", "reboot", "--ready-timeout", 60 if etcd == "slow" else 4
    with (
        Onlooker(cluster) as onlooker,
        ThreadPoolExecutor(3) as machines,
        desk.rolling(*MEMBERS, "--run", NOTE, *flags) as process,
    ):
        reboots = {}

        def has_ended():
            for name in set(desk.serviced) - reboots.keys():
                reboots[name] = machines.submit(reboot, name)
            return process.poll() is not None

        wait_until(has_ended, "the roll to end", 120)
        code, err = ending(process)
        for each in reboots.values():
            each.result()
    assert onlooker.fewest["etcd"] == 2
    if etcd == "slow":
        assert (code, desk.serviced, desk.cordoned) == (0, MEMBERS, []), err
    else:
        assert (code, desk.serviced, desk.cordoned) == (2, ["cp1"], ["cp1"]), err
        assert "waiting for static pod default/etcd (not ready) to be ready on cp1." in err
        desk.roll("--abort")
        assert "default/etcd-cp1" in desk.roll("cp2", "--run", NOTE, code=2).err


def test_a_member_that_fails_during_the_drain_holds_the_command_back(desk):
    cluster = desk.cluster
    add_etcd(cluster)
    create(cluster, pod_object("job", "cp1", owner="Job/once"))
    cluster.kubelets.stop_delay = 600
    with desk.rolling("cp1", "--run", NOTE, "--ready-timeout", 2) as process:
        wait_until(lambda: desk.cordoned)
        cluster.kubelets.set_ready(pod_on(cluster, "cp2"), False)
        cluster.kubelets.stop_delay = 0
        code, err = ending(process)
    assert (code, "default/etcd-cp2" in err, desk.serviced) == (2, True, []), err


def test_a_node_stays_closed_while_it_has_a_new_fault_or_lacks_a_daemon(desk):
    cluster = desk.cluster
    set_node_status(cluster, "a", {"conditions": [{"type": "DiskPressure", "status": "True"}]})
    create(cluster, daemon_set_object("cni"))
    wait_until(lambda: sum(map(is_ready, pods_in(cluster))) == 2, "the DaemonSet's pods")
    with desk.rolling("a", "b", "--run", HOLD, "--ready-timeout", 2) as process:
        wait_until(lambda: desk.serviced)
        set_node_status(cluster, "a", {"conditions": [{"type": "NetworkUnavailable", "status": "True"}]})
        cluster.kubelets.set_ready(pod_on(cluster, "a"), False)
        (desk.folder / "go").touch()
        code, err = ending(process)
    assert (code, "for NetworkUnavailable to clear on a" in err) == (2, True), err
    set_node_status(cluster, "a", {"conditions": [{"type": "NetworkUnavailable", "status": "False"}]})
    assert "DaemonSet default/cni (not ready)" in desk.roll("--resume", "--run", NOTE, code=2).err
    assert (desk.serviced, desk.cordoned) == (["a"], ["a"])
    cluster.request("DELETE", f"{path_of(daemon_set_object('cni'))}?propagationPolicy=Background")
    for pod in pods_in(cluster):
        cluster.request("DELETE", f"{path_of(pod)}?gracePeriodSeconds=0")
    desk.roll("--resume", "--run", NOTE, "--ready-timeout", 60)
    assert (desk.serviced, desk.cordoned) == (["a", "b"], [])


@pytest.mark.parametrize("surge", [False, True])
def test_a_pod_counts_only_after_its_min_ready_seconds(desk, surge):
    web = deployment_object("web")
    web["spec"]["minReadySeconds"] = 300
    settle_on_a(desk.cluster, web)
    old = pod_on(desk.cluster, "a")
    # When the surge is taken back, a ReplicaSet chooses by UID among pods of about the same age.
    ready = {"type": "Ready", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    desk.cluster.request("PATCH", f"{path_of(old)}/status", {"status": {"conditions": [ready]}}, STRATEGIC)
    flags = ("--surge", "--timeout", 3) if surge else ("--ready-timeout", 2)
    assert "minReadySeconds" in desk.roll("a", "--run", NOTE, *flags, code=2).err
    assert (path_of(old) in map(path_of, pods_in(desk.cluster))) is surge


def test_the_command_waits_until_the_evicted_pod_s_volume_is_detached(desk):
    cluster = desk.cluster
    volume = volume_object("disk", "!nowhere", claim="data", driver="disk.example.com")
    settle_on_a(cluster, volume, claim_object("data", "disk"), deployment_object("db", claims=["data"]))
    spec = {"attacher": "disk.example.com", "nodeName": "a", "source": {"persistentVolumeName": "disk"}}
    attachment = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "VolumeAttachment",
        "metadata": {"name": "a-disk"},
    }
    create(cluster, attachment | {"spec": spec})
    waited = "the volume disk to detach from a"
    assert waited in desk.roll("a", "--run", NOTE, "--ready-timeout", 2, code=2).err
    cluster.request("DELETE", path_of(attachment))
    set_node_status(cluster, "a", {"volumesInUse": ["kubernetes.io/csi/disk.example.com^disk"]})
    assert (waited in desk.roll("--resume", "--run", NOTE, code=2).err, desk.serviced) == (True, [])
    set_node_status(cluster, "a", {"volumesInUse": ["kubernetes.io/csi/disk.example.com^another"]})
    desk.roll("--resume", "--run", NOTE, "--ready-timeout", 60)
    assert desk.serviced == ["a"]


def test_pods_that_cannot_be_created_again_stop_the_roll_before_the_command(desk):
    cluster = desk.cluster
    settle_on_a(cluster, deployment_object("web"), controller_object("StatefulSet", "db"))
    webhook = {
        "name": "policy.example.com",
        # No such Service exists, as if its only pod had been evicted.
        "clientConfig": {"service": {"namespace": "default", "name": "policy"}},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        ],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    configuration = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "policy"},
        "webhooks": [webhook],
    }

    def refuses_pods():
        with ignoring(500):
            cluster.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod_object("probe"))
            return False
        return True

    create(cluster, configuration)
    try:
        wait_until(refuses_pods, "the webhook to take effect")
        err = desk.roll("a", "--run", NOTE, "--pending-timeout", 2, code=2).err
    finally:
        cluster.request("DELETE", path_of(configuration))
        wait_until(lambda: not refuses_pods(), "the webhook to go")
    assert (desk.serviced, err.count("has FailedCreate"), "policy.example.com" in err) == ([], 2, True), err


def test_only_a_node_of_the_same_pool_is_a_replacement(desk):
    cluster = desk.cluster
    cluster.patch_node("a", {"metadata": {"labels": {"pool": "web"}}})
    with desk.rolling("a", "--run", NOTE, "--wait", "replaced", "--ready-timeout", 3) as process:
        wait_until(lambda: desk.serviced)
        assert NO_SCALE_DOWN not in annotations(cluster, "a")
        cluster.delete_node("a")
        cluster.add_nodes(
            node_object("gpu", {"pool": "gpu"}), node_object("odd", {"pool": "web"}, ["x=y:NoSchedule"])
        )
        code, err = ending(process)
    assert (code, "is Ready and has pool=web and no taint" in err) == (2, True), err
    cluster.add_nodes(node_object("fresh", {"pool": "web"}))
    assert "fresh has taken its place" in desk.roll("--resume", "--run", NOTE).out


@pytest.mark.parametrize("status", [401, 503])
def test_a_lost_token_or_server_lets_the_command_end_and_then_stops_the_roll(desk, monkeypatch, status):
    monkeypatch.setattr(lease, "_GIVE_UP_SECONDS", 0)
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.1)
    monkeypatch.setattr(lease, "_PATIENCE", 1)

    def cut_off():
        try:
            wait_until(lambda: desk.serviced)
            away = proxy.on("*", "", answer(status, retry_after=0), times=None)
            wait_until(lambda: away.hits > 12, "several renewals to fail")
            away.cancel()
        finally:
            (desk.folder / "go").touch()

    with FaultProxy(desk.cluster) as proxy, ThreadPoolExecutor(1) as pool:
        desk.kubeconfig, cutting = proxy.kubeconfig, pool.submit(cut_off)
        err = desk.roll("a", "b", "--run", f"{HOLD}; echo ended >> serviced", code=2).err
        cutting.result()
        assert (desk.serviced, "could not be renewed" in err) == (["a", "ended"], True), err
        desk.roll("--resume", "--run", NOTE)
    assert desk.serviced == ["a", "ended", "b"]


def test_a_resume_never_runs_the_command_beside_an_earlier_one(desk):
    cluster = desk.cluster
    try:
        with desk.rolling("a", "--run", f"exec > /dev/null 2>&1; {HOLD}") as process:
            wait_until(lambda: desk.serviced)
            process.kill()
        expire_lease(cluster)
        refused = desk.roll("--resume", "--run", NOTE, "--command-ended", code=2)
        assert "is still running on this machine" in refused.err
    finally:
        (desk.folder / "go").touch()
    record = json.loads(cluster.request("GET", RECORD)["data"]["roll.json"])
    record["nodes"][0]["command"]["host"] = "laptop"
    cluster.request("PATCH", RECORD, {"data": {"roll.json": json.dumps(record)}}, MERGE)
    assert "may still be running on laptop" in desk.roll("--resume", "--run", NOTE, code=2).err
    assert desk.serviced == ["a"]
    desk.roll("--resume", "--run", NOTE, "--command-ended")
    assert desk.serviced == ["a", "a"]


def test_a_lease_is_waited_out_in_full_whatever_its_holder_s_clock_says(desk):
    desk.roll("a", "--run", "false", code=2)
    spec = {"holderIdentity": "slow", "leaseDurationSeconds": 30, "renewTime": "2020-01-01T00:00:00.000000Z"}
    desk.cluster.request(
        "POST", LEASE.rpartition("/")[0], {"metadata": {"name": "nodeplan-roll"}, "spec": spec}
    )
    with desk.rolling("--resume", "--run", NOTE) as process:
        assert "up to 30 s" in next(line for line in process.stderr if "for the Lease" in line)
        # A clock that is set back still shows that its holder lives.
        desk.cluster.request("PATCH", LEASE, {"spec": {"renewTime": "2019-01-01T00:00:00.000000Z"}}, MERGE)
        code, err = ending(process)
    assert (code, "a roll is running on slow" in err, desk.serviced) == (2, True, [])


@pytest.mark.parametrize("end", ["--resume", "--abort"])
def test_nodes_are_held_against_autoscalers_until_the_roll_is_over(desk, end):
    cluster = desk.cluster
    own = {"labels": {"karpenter.sh/nodepool": "web"}, "annotations": {NO_SCALE_DOWN: "true"}}
    cluster.patch_node("a", {"metadata": own})
    cluster.patch_node("b", {"metadata": {"annotations": {NO_SCALE_DOWN: "false"}}})
    cluster.add_nodes(node_object("going", taints=["ToBeDeletedByClusterAutoscaler=1:NoSchedule"]))
    with FaultProxy(cluster) as proxy:
        desk.kubeconfig = proxy.kubeconfig
        desk.roll("a", "going", "b", "--run", f'{NOTE}; [ "$NODEPLAN_NODE" = a ]', code=2)
        cordon = json.loads(proxy.requests("PATCH", "/nodes/a")[0].body)
    desk.kubeconfig = cluster.kubeconfig
    assert (cordon["spec"]["unschedulable"], cordon["metadata"]["annotations"][NO_DISRUPTION]) == (
        True,
        "true",
    )
    assert (annotations(cluster, "a")[NO_DISRUPTION], annotations(cluster, "b")[NO_SCALE_DOWN]) == (
        "true",
        "true",
    )
    assert desk.serviced == ["a", "b"]
    desk.roll(end, *(("--run", "true") if end == "--resume" else ()))
    assert (annotations(cluster, "a"), annotations(cluster, "b")[NO_SCALE_DOWN]) == (
        own["annotations"],
        "false",
    )
    assert traces(cluster) == ([] if end == "--resume" else ["b"])


def test_a_loss_that_was_not_shown_stops_the_roll(desk):
    create(desk.cluster, pod_object("shown", "b", empty_dir=True))
    with desk.rolling("a", "b", "--run", HOLD, "--force", "--delete-emptydir-data") as process:
        wait_until(lambda: desk.serviced)
        create(desk.cluster, pod_object("late", "b", empty_dir=True))
        (desk.folder / "go").touch()
        code, err = ending(process)
    assert (code, "default/late is lost" in err, len(pods_in(desk.cluster))) == (2, True, 2), err
    assert "default/late" in desk.roll("--resume", "--run", NOTE).err
    assert not pods_in(desk.cluster)


def test_a_roll_does_not_take_back_what_was_applied_meanwhile(desk):
    write_inventory(desk.folder, {name: {"labels": {"tier": "web"}} for name in "ab"})
    (newer := desk.folder / "newer").mkdir()
    with desk.rolling("a", "b", "--run", HOLD) as process:
        wait_until(lambda: desk.serviced)
        write_inventory(newer, {name: {"labels": {"tier": "web", "pci": "yes"}} for name in "ab"})
        desk.run("apply", newer, "--yes")
        (desk.folder / "go").touch()
        code, err = ending(process)
    assert (code, "did not show: [-] a: example.com/pci" in err) == (2, True), err
    desk.roll("--resume", "--run", NOTE, "--inventory", newer)
    assert all("example.com/pci" in node["metadata"]["labels"] for node in desk.cluster.nodes().values())


def test_an_edit_to_the_inventory_neither_stops_nor_changes_a_running_roll(desk):
    write_inventory(desk.folder, {"a": {"labels": {"tier": "web"}}})
    with desk.rolling("a", "--run", HOLD) as process:
        wait_until(lambda: desk.serviced)
        write_inventory(desk.folder, {"a": {"labels": {"tier": "db"}}})
        (desk.folder / "go").touch()
        out, err = process.communicate(timeout=90)
    assert (process.returncode, desk.cluster.node("a")["metadata"]["labels"]) == (
        0,
        {"example.com/tier": "web"},
    )
    assert "[+] example.com/tier=web: a" in out
    assert ("a: applied [+] example.com/tier=web" in err, "--resume takes the files" in err) == (True, True)


def test_a_resume_keeps_the_inventory_that_the_roll_began_with_or_none(desk):
    nodes = {"a": {"labels": {"tier": "web"}}}
    write_inventory(desk.folder, nodes, cluster="staging")
    (prod := desk.folder / "prod").mkdir()
    write_inventory(prod, nodes, cluster="prod")
    desk.roll("a", "--run", "false", "--no-inventory", code=2)
    assert "began with no inventory" in desk.roll("--resume", "--run", NOTE, "--inventory", prod, code=2).err
    desk.roll("--resume", "--run", NOTE)
    assert "--inventory PATH" in desk.roll("a", "--run", "false", "--inventory", prod, code=2).err
    assert "prod, and this is staging" in desk.roll("--resume", "--run", NOTE, code=2).err
    desk.roll("--resume", "--run", NOTE, "--no-inventory")
    assert "labels" not in desk.cluster.node("a")["metadata"]


def test_a_roll_whose_inventory_needs_consent_does_not_begin_without_it(desk):
    desk.cluster.patch_node("a", {"metadata": {"labels": {"example.com/backup": "true"}}})
    create(desk.cluster, controller_object("CronJob", "backup", selector={"example.com/backup": "true"}))
    write_inventory(desk.folder, {"a": {"labels": {"tier": "web"}}})
    assert "--allow-disruption" in desk.roll("a", "--run", NOTE, code=2).err
    assert not desk.cluster.writes()
    desk.roll("a", "--run", NOTE, "--allow-disruption")
    assert desk.cluster.node("a")["metadata"]["labels"] == {"example.com/tier": "web"}


def test_a_roll_begun_by_hand_needs_a_wait_for_its_first_command(desk):
    with desk.rolling("a", stdin=subprocess.PIPE):
        desk.wait_for_step("running")
    assert "--run needs --wait" in desk.roll("--resume", "--run", NOTE, code=2).err
    desk.roll("--resume", "--run", NOTE, "--wait", "ready")


def test_a_value_of_the_inventory_that_the_command_wiped_is_put_back(desk):
    write_inventory(desk.folder, {"a": {"labels": {"tier": "web"}}})
    desk.run("apply", "--yes")
    with desk.rolling("a", "--run", HOLD) as process:
        wait_until(lambda: desk.serviced)
        desk.cluster.patch_node("a", {"metadata": {"labels": None}})
        (desk.folder / "go").touch()
        code, err = ending(process)
    assert (code, desk.cluster.node("a")["metadata"].get("labels")) == (0, {"example.com/tier": "web"}), err
