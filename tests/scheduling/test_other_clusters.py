"""What admission, other schedulers and newer releases do to a replacement, through the command."""

import json
from copy import deepcopy

import pytest

from tests.scheduling.clusters import HOST, node, pod, state_of
from tests.support.commands import nodeplan
from tests.support.objects import whole_cluster
from tests.support.workloads import (
    claim_object,
    container,
    controller_object,
    pod_affinity,
    toleration,
    volume_object,
)

A, B = node("a"), node("b", "2")
SMALL, LARGE = [container(cpu="1")], [container(cpu="3")]
DRIVER, GPU, GKE = "disks.example.com", "example.com/gpu", "gke.io/optimize-utilization-scheduler"
HARDENED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "seccompProfile": {"type": "RuntimeDefault"},
    "capabilities": {"drop": ["ALL"]},
}


@pytest.fixture
def run(tmp_path):
    def run(command, *objects):
        (file := tmp_path / "state.json").write_text(whole_cluster(objects))
        return nodeplan(*command.split(), "--mock", file)

    return run


@pytest.fixture
def answer(run):
    return lambda *objects: run("whatif a -o json", *objects).json


@pytest.fixture
def room(answer):
    return lambda *objects: answer(*objects)["room"]


def having(content, **parts):
    """A copy, with these fields added to its `metadata`, `spec` or `status`."""
    return deepcopy(content | {part: content.get(part, {}) | fields for part, fields in parts.items()})


def plain(api_version, kind, name, **parts):
    return having({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}, **parts)


def replica_set(label="pod-template-hash", **spec):
    content = controller_object("ReplicaSet", "web-5d9c7", **spec)
    content["spec"]["template"]["metadata"]["labels"] = {"app": "web", label: "5d9c7"}
    return content


def at(version, *nodes):
    return [having(each, status={"nodeInfo": {"kubeletVersion": version}}) for each in nodes]


def test_raised_requests_are_raised_again_also_in_a_rollout(room):
    cluster = A, B, pod("web", "a", "3"), replica_set(containers=SMALL)
    assert room(*cluster) == "no_room"
    assert (
        room(*cluster, controller_object("Deployment", "web", containers=[container(cpu="500m")]))
        == "no_room"
    )


def test_requests_that_an_autoscaler_lowered_may_be_lowered_again(room):
    running = pod("web", "a", "1")
    assert room(A, B, running, replica_set(containers=LARGE)) == "no_room"
    marked = having(running, metadata={"annotations": {"vpaUpdates": "cpu request"}})
    assert room(A, B, marked, replica_set(containers=LARGE)) == "tight"


def test_a_choice_of_nodes_is_added_again_whatever_the_owner(room):
    steered = pod("web", "a", owner="ReplicaSet/web-5d9c7", selector={"pool": "x"})
    assert room(A, B, steered, replica_set("rollouts-pod-template-hash")) == "no_room"
    member = pod("db-0", "a", owner="StatefulSet/db", selector={"pool": "x"})
    member["metadata"]["labels"]["controller-revision-hash"] = "one"
    owner = controller_object("StatefulSet", "db")
    assert room(A, B, member, having(owner, status={"updateRevision": "one"})) == "no_room"
    assert room(A, B, member, having(owner, status={"updateRevision": "two"})) == "tight"


def test_a_rollout_drops_the_old_templates_choice_and_keeps_that_of_admission(room):
    nodes = node("a", labels={"pool": "x", "disk": "ssd"}), node("b", labels={"pool": "x", "disk": "ssd"})
    cluster = pod("web", "a", affinity=["disk=ssd,pool=x"]), replica_set(affinity=["disk=ssd"])
    cluster += (controller_object("Deployment", "web", affinity=["disk=hdd"]),)
    assert room(*nodes, node("c", labels={"pool": "x", "disk": "hdd"}), *cluster) == "fits"
    assert room(*nodes, node("c", labels={"disk": "hdd"}), *cluster) == "tight"


def test_a_second_rule_on_the_same_key_is_added_again(room):
    running = pod("web", "a", pod_rules=pod_affinity(apart=[("web", HOST), ("db", HOST)]))
    written = replica_set(pod_rules=pod_affinity(apart=[("web", HOST)]))
    assert room(A, B, running, written, pod("db", "b")) == "no_room"


def test_a_toleration_with_no_selector_is_added_again(room):
    running = pod("web", "a", tolerations=[toleration("spot")])
    assert room(A, node("b", taints=["spot:NoSchedule"]), running, replica_set()) == "fits"


def enforcing(level, version="latest"):
    key = "pod-security.kubernetes.io/enforce"
    return plain("v1", "Namespace", "default", metadata={"labels": {key: level, f"{key}-version": version}})


def secured(**context):
    return {"containers": [container() | {"securityContext": context}]}


@pytest.mark.parametrize(
    ("namespace", "spec", "broken"),
    [
        (enforcing("restricted"), {}, "runAsNonRoot"),
        (enforcing("restricted"), secured(**HARDENED), ""),
        (enforcing("restricted"), secured(**HARDENED) | {"volumes": [{"name": "v", "nfs": {}}]}, "volumes"),
        (enforcing("restricted"), secured(**HARDENED | {"capabilities": {}}), "capabilities"),
        (enforcing("restricted", "v1.21"), secured(**HARDENED | {"capabilities": {}}), ""),
        (enforcing("baseline"), {}, ""),
        (enforcing("baseline"), {"volumes": [{"name": "v", "hostPath": {"path": "/"}}]}, "hostPath"),
        (enforcing("baseline"), secured(privileged=True), "privileged"),
        (enforcing("privileged"), secured(privileged=True), ""),
    ],
)
def test_pod_security_can_refuse_the_replacement(answer, namespace, spec, broken):
    found = answer(A, B, namespace, pod("web", "a", **spec), replica_set(**spec))
    assert found["room"] == ("unknown" if broken else "fits")
    assert broken in " ".join(found["room_details"]["unknown"])


def test_what_admission_hardened_passes_pod_security_again(room):
    assert (
        room(A, B, enforcing("restricted"), pod("web", "a", **secured(**HARDENED)), replica_set()) == "fits"
    )


def disk(name, **source):
    volume = volume_object(name, HOST, claim=name, driver=DRIVER)
    if source:
        del volume["spec"]["csi"]
    return having(volume, spec=source), claim_object(name, name)


def drivers(name, *installed):
    return plain("storage.k8s.io/v1", "CSINode", name, spec={"drivers": list(installed)})


def test_a_claim_template_takes_the_place_of_the_volume_of_its_name(room):
    owner = controller_object("StatefulSet", "db", claims=["data"])
    owner["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]
    member = pod("db-0", "a", owner="StatefulSet/db", claims=["data-db-0"])
    assert room(A, B, owner, member, *disk("data-db-0")) == "fits"


@pytest.mark.parametrize(
    ("source", "handle", "driver"),
    [
        ("azureDisk", "diskURI", "disk.csi.azure.com"),
        ("cinder", "volumeID", "cinder.csi.openstack.org"),
        ("vsphereVolume", "volumePath", "csi.vsphere.vmware.com"),
    ],
)
@pytest.mark.parametrize(("limit", "expected"), [(1, "no_room"), (2, "fits")])
def test_a_migrated_disk_counts_against_its_driver(room, source, handle, driver, limit, expected):
    resident = pod("held", "b", volumes=[{"name": "x", source: {handle: "x"}}])
    limits = drivers("b", {"name": driver, "allocatable": {"count": limit}})
    moving = pod("db", "a", claims=["y"]), *disk("y", **{source: {handle: "y"}})
    assert room(A, B, limits, resident, *moving) == expected


def test_pods_that_share_a_disk_may_be_parted(room):
    def sharing(**spec):
        return A, B, node("c"), *disk("x"), *(pod(f"web-{n}", "a", claims=["x"], **spec) for n in (1, 2))

    assert room(*sharing()) == "unknown"
    assert room(*sharing(pod_rules=pod_affinity(together=[("web", HOST)]))) == "fits"
    assert (
        room(*sharing(), plain("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={"attachRequired": False}))
        == "fits"
    )


def test_a_node_without_the_driver_cannot_mount_the_volume(room):
    cluster = A, B, *disk("x"), pod("db", "a", claims=["x"]), drivers("a", {"name": DRIVER})
    opted_in = plain("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={"preventPodSchedulingIfMissing": True})
    assert room(*cluster, drivers("b"), opted_in) == room(*cluster, opted_in) == "no_room"
    assert room(*cluster, drivers("b")) == "unknown"
    assert room(*cluster, drivers("b", {"name": DRIVER}), opted_in) == "fits"


def test_the_partition_counts_from_the_first_ordinal(room):
    owner = controller_object("StatefulSet", "db", containers=LARGE)
    owner["spec"] |= {"updateStrategy": {"rollingUpdate": {"partition": 1}}, "ordinals": {"start": 5}}
    found = [room(A, B, owner, pod(name, "a", "1", owner="StatefulSet/db")) for name in ("db-5", "db-6")]
    assert found == ["fits", "no_room"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, "fits"),
        ({"podReplacementPolicy": "Failed"}, "no_room"),
        ({"podFailurePolicy": {"rules": [{"action": "Count"}]}}, "no_room"),
    ],
)
def test_a_job_may_replace_its_pod_only_once_that_has_ended(room, spec, expected):
    job = having(controller_object("Job", "etl", containers=LARGE), spec=spec)
    assert room(A, B, job, pod("etl", "a", "3", owner="Job/etl", terminating=True)) == expected


def test_a_device_class_may_offer_an_extended_resource(room):
    cluster = node("a", more={GPU: "1"}), B, pod("web", "a", containers=[container(**{GPU: "1"})])
    offer = plain("resource.k8s.io/v1", "DeviceClass", "gpu", spec={"extendedResourceName": GPU})
    assert (room(*cluster), room(*cluster, offer)) == ("no_room", "unknown")


def test_a_claim_is_released_when_all_its_users_leave(room):
    on_a = {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "In", "values": ["a"]}]}]}
    status = {"allocation": {"nodeSelector": on_a}, "reservedFor": [{"name": "web-1"}, {"name": "other"}]}
    claim = plain(
        "resource.k8s.io/v1", "ResourceClaim", "gpu", metadata={"namespace": "default"}, status=status
    )
    uses = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
    cluster = A, B, claim, pod("web-1", "a", **uses)
    assert room(*cluster, pod("other", "a", **uses)) == "unknown"
    assert room(*cluster, pod("other", "a", owner="DaemonSet/other", **uses)) == "no_room"


def test_before_1_34_a_claim_that_is_not_listed_may_exist(run):
    waiting = pod("web", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
    assert "does not exist" in run("why", *at("v1.34.0", A), waiting).out
    assert "read only from 1.34" in run("why", *at("v1.33.2", A), waiting).out


@pytest.mark.parametrize(
    "held",
    [
        {"nodeAllocatableResourceClaimStatuses": [{"resources": {"cpu": "1"}}]},
        {"nodeAllocatableResourceClaimStatuses": [{"mapping": [{"name": "cpu", "quantity": "1"}]}]},
        {
            "nodeAllocatableResourceClaimStatuses": [
                {"containers": ["x", "y"], "overhead": [{"name": "cpu", "perContainer": "400m"}]}
            ]
        },
    ],
)
def test_cpu_that_is_held_through_a_claim_is_taken(room, held):
    cluster, resident = (A, B, pod("web", "a", "1")), pod("db", "b", "500m")
    assert (room(*cluster, resident), room(*cluster, having(resident, status=held))) == ("fits", "no_room")


@pytest.mark.parametrize(
    "held", [{"allocatedResources": {"cpu": "2"}}, {"resources": {"requests": {"cpu": "2"}}}]
)
def test_a_pod_that_shrinks_as_a_whole_holds_its_old_size(room, held):
    cluster, resident = (A, B, pod("web", "a", "1")), pod("db", "b", resources={"requests": {"cpu": "1"}})
    assert (room(*cluster, resident), room(*cluster, having(resident, status=held))) == ("fits", "no_room")


def one_gap(version="v1.34.0", image=None, **spec):
    """A small pod that takes b leaves the large one no node. c, the smaller, suits only the small one."""
    gap = having(node("b", "40", memory="160Gi"), status={"images": [image] if image else []})
    resident = pod("held", "b", containers=[container(cpu="35", memory="140Gi")])
    moving = pod("small", "a", "1", **spec), pod("wide", "a", "4500m", **spec)
    return *at(version, node("a", "8"), gap, node("c", "4")), resident, *moving


def test_some_replays_pack_and_gke_packs_in_most(answer):
    usual, packing = (answer(*one_gap(**spec)) for spec in ({}, {"schedulerName": GKE}))
    assert usual["room"] == packing["room"] == "tight"
    assert usual["room_details"]["failed_replays"] <= 12 < packing["room_details"]["failed_replays"]


def test_a_pod_follows_its_cached_image(answer):
    image = {"names": ["example.invalid/pause:latest"], "sizeBytes": 4 * 10**9}
    assert answer(*one_gap(image=image))["room_details"]["failed_replays"] > 12


@pytest.mark.parametrize(("version", "expected"), [("v1.35.1", "fits"), ("v1.36.0-gke.1", "tight")])
def test_the_balance_is_scored_as_the_release_does(room, version, expected):
    nodes = at(version, node("a", "8"), node("b", "40", memory="160Gi"), node("c", "4"))
    residents = pod("x", "b", "35"), pod("y", "c", containers=[container(cpu="1500m", memory="10Gi")])
    assert room(*nodes, *residents, pod("small", "a", "1"), pod("wide", "a", "4500m")) == expected


@pytest.mark.parametrize(("scheduler", "with_room"), [(GKE, "fits"), ("volcano", "unknown")])
def test_a_shortage_holds_under_any_scheduler(run, room, scheduler, with_room):
    assert room(A, B, pod("web", "a", "1", schedulerName=scheduler)) == with_room
    assert room(A, B, pod("web", "a", "3", schedulerName=scheduler)) == "no_room"
    cluster = [each for name in "abc" for each in (node(name), pod(name, name, "2", schedulerName=scheduler))]
    roll = run(
        "roll a b c --max-unavailable 3 --accept-room unknown --dry-run --no-inventory -o json", *cluster
    )
    assert max(len(wave["nodes"]) for wave in roll.json["waves"]) == 1


def test_another_scheduler_may_ignore_a_rule_between_pods(room):
    shy = pod("web", "a", schedulerName="volcano", pod_rules=pod_affinity(apart=[("db", HOST)]))
    assert room(A, B, shy, pod("db", "b")) == "unknown"


def test_a_pod_goes_only_where_its_features_are_declared(room):
    running = pod(
        "web", "a", containers=[container() | {"restartPolicyRules": [{"action": "RestartAllContainers"}]}]
    )
    declared = {"declaredFeatures": ["RestartAllContainersOnContainerExits"]}
    assert room(having(A, status=declared), B, running) == "no_room"
    assert room(A, having(B, status=declared), running) == "fits"
    assert room(*at("v1.35.0", A, B), running) == "fits"


@pytest.mark.parametrize("field", ["schedulingGroup", "workloadRef"])
def test_a_pod_of_a_group_is_unknown(room, field):
    assert room(A, B, pod("web", "a", **{field: {"name": "train"}})) == "unknown"


@pytest.mark.parametrize(("value", "expected"), [("750", "fits"), ("0750", "no_room")])
def test_a_toleration_compares_only_plain_numbers(room, value, expected):
    above = [{"key": "sla", "operator": "Gt", "value": "700"}]
    assert (
        room(A, node("b", taints=[f"sla={value}:NoSchedule"]), pod("web", "a", tolerations=above)) == expected
    )


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"gravity": "low"}, "spec.gravity"),
        ({"containers": [container() | {"resources": {"wishes": {}}}]}, "spec.containers.resources.wishes"),
        ({"pod_rules": {"rackAffinity": {}}}, "spec.affinity.rackAffinity"),
        ({"tolerations": [toleration("x") | {"expression": "1"}]}, "spec.tolerations.expression"),
        ({"volumes": [{"name": "v", "tape": {}}]}, "spec.volumes.tape"),
    ],
)
def test_an_unheard_of_field_makes_only_its_pod_unknown_and_is_named(answer, spec, path):
    for objects in (
        [pod("web", "a", **spec)],
        [pod("web", "a", **spec), replica_set()],
        [pod("web", "a"), replica_set(**spec)],
    ):
        found = answer(A, B, *objects)
        assert found["room"] == "unknown"
        assert path in found["room_details"]["unknown"][0]
    assert answer(A, B, pod("web", "a"), pod("db", "b", overhead={"cpu": "1"}, **spec))["room"] == "fits"
    assert (
        answer(A, B, pod("web", "a", "2"), pod("db", "b", overhead={"cpu": "1"}, **spec))["room"] == "no_room"
    )


def test_what_a_pod_runs_with_is_not_kept():
    main = container() | {"env": [{"name": "KEY", "value": "hunter2"}], "args": ["hunter2"]}
    spec = {"containers": [main], "initContainers": [main], "hostname": "hunter2"}
    state = state_of(A, pod("web", "a", **spec), replica_set(**spec))
    kept = [each.needs for each in (*state.pods, *state.workloads.values())]
    assert len(kept) == 2
    assert not any(b"hunter2" in needs.source or needs.unheard_of for needs in kept)


def test_an_answer_says_when_the_cluster_is_newer_than_the_rules(run):
    assert "runs Kubernetes 1.38" in run("whatif a", *at("v1.38.0", A, B), pod("web", "a")).out
    assert "runs Kubernetes 1.38" in run("why", *at("v1.38.0", A), pod("web", "", "9")).out
    assert "runs Kubernetes" not in run("whatif a", *at("v1.37.4", A, B), pod("web", "a")).out


def test_a_condition_that_ends_in_ready_is_a_fault_when_false(run):
    conditions = [{"type": "NetworkingReady", "status": "False"}, {"type": "KernelReady", "status": "True"}]
    shown = run(
        "nodes", having(A, status={"conditions": [{"type": "Ready", "status": "True"}, *conditions]})
    ).out
    assert "Ready,NetworkingReady=False " in shown
    assert "KernelReady" not in shown


@pytest.fixture
def explained(run):
    return lambda *objects: run("why -o json", *objects).json["pods"][0]


def test_why_waits_for_a_terminating_pod_and_gives_no_worker_a_role(explained):
    role = {"node-role.kubernetes.io/control-plane": ""}
    spec = {"selector": role, "pod_rules": pod_affinity(apart=[("web", HOST)])}
    cluster = node("a", labels=role), B, pod("web-new", **spec)
    waiting = explained(*cluster, pod("web-old", "a", terminating=True, **spec))
    assert "waits for default/web-old on a to finish terminating" in waiting["message"]
    assert not waiting["fix"]
    stuck = explained(*cluster, pod("web-old", "a", **spec))
    assert stuck["fix"]
    assert "label b" not in json.dumps(stuck)


def test_why_sizes_its_fix_for_all_the_pending_pods(explained):
    def waiting(count, **spec):
        return [pod(f"web-{number}", "", "1", **spec) for number in range(count)]

    full = A, pod("db", "a", "3400m")
    assert explained(*full, *waiting(1))["fix"].startswith("free 400m cpu on a")
    fix = explained(*full, *waiting(3))["fix"]
    assert fix == "for all 3 pods, free 2.4 cpu on a; or else request at most 200m cpu"
    assert "add nodes for 2 more pods, with 2 cpu in all" in explained(*full, *waiting(6))["fix"]
    apart = waiting(2, selector={"disk": "ssd"}, pod_rules=pod_affinity(apart=[("web", HOST)]))
    fix = explained(A, B, *apart)["fix"]
    assert "label a disk=ssd" in fix
    assert "label b disk=ssd" in fix


def test_why_explains_replicas_that_were_never_created(run):
    refused = {"type": "ReplicaFailure", "reason": "FailedCreate", "message": "exceeded quota: small"}
    web = having(controller_object("Deployment", "web", 3), status={"replicas": 1, "conditions": [refused]})
    db = having(controller_object("StatefulSet", "db", 3), spec={"podManagementPolicy": "OrderedReady"})
    about = {"kind": "Job", "namespace": "default", "name": "etl"}
    event = plain("v1", "Event", "e", metadata={"namespace": "default"}, involvedObject=about)
    event |= {"reason": "FailedCreate", "message": "the webhook said no"}
    pods = pod("web", "a"), pod("db-0", "a", owner="StatefulSet/db", ready=False), pod("whole", "a")
    others = controller_object("Job", "etl"), event, controller_object("Deployment", "whole")
    lines = run("why", A, web, replica_set(), db, *pods, *others).out.splitlines()
    assert [" ".join(line.split()) for line in lines[-3:]] == [
        "Deployment default/web 2 of 3 The API server refused: exceeded quota: small",
        "Job default/etl 1 of 1 The API server refused: the webhook said no",
        "StatefulSet default/db 2 of 3 It creates its pods in order, and waits for db-0 to be ready.",
    ]
