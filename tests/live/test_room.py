"""`whatif`, `why` and a drain's room on the real API server."""

import asyncio
import json
from pathlib import Path

import pytest
import yaml

from nodeplan.cluster.backend.live.backend import LiveBackend
from nodeplan.cluster.live_state import LiveState
from nodeplan.cluster.watch import follow_nodes
from nodeplan.kube.resources import CUSTOM_KINDS
from tests.scheduling.clusters import HOST, ZONE, node, pod
from tests.support.commands import nodeplan
from tests.support.control_plane import ignoring
from tests.support.room_trial import counts_in
from tests.support.waiting import wait_until
from tests.support.workloads import (
    claim_object,
    container,
    controller_object,
    create,
    deployment_object,
    pod_affinity,
    pods_in,
    spread,
    volume_object,
)

_SAFETY = (Path(__file__).parents[2] / "docs" / "safety.md").read_text()
_ROLES = {
    role["metadata"]["name"]: role
    for role in yaml.safe_load_all(
        _SAFETY.partition("## The least RBAC")[2].partition("```yaml")[2].partition("```")[0]
    )
}
_RBAC = "/apis/rbac.authorization.k8s.io/v1"
DRIVER = "disks.example.com"


@pytest.fixture
def as_role(busy_cluster):
    """Gives the options with which a command runs with those roles of docs/safety.md alone."""

    def grant(*names):
        rules = [rule for name in names for rule in _ROLES[name]["rules"]]
        role = {"metadata": {"name": "room-test"}, "rules": rules}
        binding = {
            "metadata": {"name": "room-test"},
            "roleRef": {"kind": "ClusterRole", "name": "room-test"},
            "subjects": [{"kind": "User", "name": "reader"}],
        }
        busy_cluster.request("POST", f"{_RBAC}/clusterroles", role)
        busy_cluster.request("POST", f"{_RBAC}/clusterrolebindings", binding)
        options = "--kubeconfig", busy_cluster.kubeconfig_for("reader")
        wait_until(lambda: nodeplan("why", *options).code == 0, "the role to take effect")
        busy_cluster.forget_requests()
        return options

    yield grant
    for plural in ("clusterrolebindings", "clusterroles"):
        with ignoring(404):
            busy_cluster.request("DELETE", f"{_RBAC}/{plural}/room-test")


def web_and_db(cluster):
    """web could move from a to b. db, on b, has a volume that both can reach."""
    cluster.add_nodes(node("a"), node("b", cordoned=True))
    create(cluster, controller_object("Deployment", "web", containers=[container(cpu="1")]))
    wait_until(lambda: cluster.kubelets.settle(), "web")
    cluster.patch_node("b", {"spec": {"unschedulable": False}})
    storage = volume_object("disk", HOST, claim="data"), claim_object("data", "disk")
    create(cluster, *storage, pod("db", "b", "2", owner="ReplicaSet/db", claims=["data"]))
    wait_until(lambda: not cluster.node("b")["spec"].get("taints"), "b to open")


async def watch_all(cluster, wanted):
    """As the app does. Gives the kinds that were watched."""

    def watched():
        return {it["objectRef"]["resource"] for it in cluster.requests() if it["verb"] == "watch"}

    async def follow_the_nodes():
        async for _ in follow_nodes(backend):
            pass

    async with LiveBackend.open(cluster.kubeconfig_for("reader")) as backend, asyncio.TaskGroup() as group:
        live = LiveState(backend, relist_seconds=None)
        tasks = [group.create_task(live.run()), group.create_task(follow_the_nodes())]
        await asyncio.to_thread(wait_until, lambda: watched() >= wanted, "the watches")
        await asyncio.to_thread(create, cluster, pod("late", "a", owner=""))
        await asyncio.to_thread(wait_until, lambda: live.load("a").requests.get("pods") == 2, "the new pod")
        assert not live.unread
        for task in tasks:
            task.cancel()
    return watched()


def test_the_room_role_suffices_and_all_of_it_is_used(busy_cluster, as_role):
    web_and_db(busy_cluster)
    ran = nodeplan("whatif", "--each", "node", *as_role("nodeplan-room", "nodeplan-findings"), "-o", "json")
    assert (ran.code, [it["room"] for it in ran.json["scenarios"]]) == (0, ["fits", "fits"])
    used = {
        (it["objectRef"].get("apiGroup", ""), it["objectRef"]["resource"], it["verb"])
        for it in busy_cluster.requests()
        if "objectRef" in it
    }
    rules = _ROLES["nodeplan-room"]["rules"] + _ROLES["nodeplan-findings"]["rules"]
    assert ran.json["not_checked"] == []
    assert all(it["verbs"] == (["get"] if "resourceNames" in it else ["list", "watch"]) for it in rules)
    assert used == {(it["apiGroups"][0], name, it["verbs"][0]) for it in rules for name in it["resources"]}
    # This server has no operator's kinds to watch.
    absent = {(it.group, it.plural) for it in CUSTOM_KINDS}
    served = {name for group, name, verb in used if verb == "list" and (group, name) not in absent}
    assert asyncio.run(watch_all(busy_cluster, served)) == served


@pytest.mark.parametrize(("more", "room"), [((), "unknown"), (("nodeplan-proposals",), "fits")])
def test_a_proposal_is_unknown_without_its_role(busy_cluster, as_role, more, room):
    busy_cluster.add_nodes(node("a"))
    manifest = json.dumps(deployment_object("new")).encode()
    ran = nodeplan("whatif", "-f", "-", *as_role("nodeplan-room", *more), "-o", "json", stdin=manifest)
    assert ran.json["room"] == room


def test_with_the_drain_role_a_drain_runs_and_says_what_it_could_not_check(busy_cluster, as_role):
    web_and_db(busy_cluster)
    options = as_role("nodeplan-drain")
    assert nodeplan("whatif", "a", *options).code == 0
    refused = nodeplan("drain", "b", "--yes", "--require-room", *options)
    assert (refused.code, busy_cluster.writes()) == (2, [])
    assert "persistentvolumeclaims, which could not be read" in refused.out
    drained = nodeplan("drain", "b", "--yes", "-o", "json", *options)
    assert (drained.code, drained.json["room"], drained.json["drained"]) == (0, "unknown", True)


def plain(api, kind, name, namespace="", **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


def unbound(name, storage_class):
    spec = claim_object(name, "")["spec"] | {"storageClassName": storage_class}
    return plain("v1", "PersistentVolumeClaim", name, "default", spec=spec)


def test_why_has_the_schedulers_words_for_the_rarer_rules(busy_cluster):
    busy_cluster.add_nodes(
        node("a", zone="x"), node("b", zone="y", pods="0"), node("c", zone="y", taints=["t:NoSchedule"])
    )
    one_pod = claim_object("one-pod", "one-pod")
    one_pod["spec"]["accessModes"] = ["ReadWriteOncePod"]
    zonal = volume_object("zonal", HOST, claim="zonal")
    zonal["metadata"]["labels"] = {ZONE: "y__z"}
    limit = {"drivers": [{"name": DRIVER, "nodeID": "a", "allocatable": {"count": 0}}]}
    iscsi = [
        {"name": "disk", "iscsi": {"targetPortal": "192.0.2.1", "iqn": "iqn.2026-01.invalid:x", "lun": 0}}
    ]
    storage = "storage.k8s.io/v1"
    create(
        busy_cluster,
        *(one_pod, volume_object("one-pod", HOST, claim="one-pod"), zonal, claim_object("zonal", "zonal")),
        *(claim_object("gone", "gone"), unbound("immediate", ""), unbound("local", "local")),
        *(claim_object("csi", "csi"), volume_object("csi", HOST, claim="csi", driver=DRIVER)),
        plain(storage, "CSINode", "a", spec=limit),
        plain(
            storage,
            "StorageClass",
            "local",
            provisioner="kubernetes.io/no-provisioner",
            volumeBindingMode="WaitForFirstConsumer",
        ),
        pod("holder", "a", owner="", claims=["one-pod"], pod_rules=pod_affinity(apart=[("shunned", ZONE)])),
        pod("writer", "a", owner="", volumes=iscsi),
    )
    scratch = {"volumeClaimTemplate": {"spec": unbound("", "local")["spec"]}}
    specs = {
        name: {"claims": [name]}
        for name in ("one-pod", "zonal", "gone", "immediate", "local", "csi", "missing")
    } | {
        "shunned": {},
        "disk": {"volumes": iscsi},
        "ephemeral": {"volumes": [{"name": "scratch", "ephemeral": scratch}]},
        "named": {"affinity": ["metadata.name=b", "metadata.name=nowhere"]},
        "conflict": {"affinity": ["metadata.name=a,metadata.name=b"]},
        "unlabelled": {"topologySpreadConstraints": [spread("x", "rack")]},
        "pages": {
            "containers": [container() | {"resources": {"limits": {"hugepages-2Mi": "2Mi", "cpu": "9"}}}]
        },
    }
    pods = [pod(name, owner="", **spec) for name, spec in specs.items()]
    create(busy_cluster, *({key: it[key] for key in it if key != "status"} for it in pods))
    ours = nodeplan("why", "--kubeconfig", busy_cluster.kubeconfig, "-o", "json").json["pods"]
    busy_cluster.kubelets.settle()
    theirs = {
        f"default/{it['metadata']['name']}": counts_in(it["status"]["conditions"][0]["message"])
        for it in pods_in(busy_cluster)
        if "nodeName" not in it["spec"]
    }
    assert {it["pod"]: it["reasons"] for it in ours} == theirs
    assert len(theirs) == len(specs)
