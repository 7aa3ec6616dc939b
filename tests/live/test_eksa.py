"""EKS Anywhere node groups on the real API server, with nodes annotated as Cluster API does."""

from contextlib import suppress

import yaml

from nodeplan.inventory.formats.eksa.fields import canonical_size
from tests.addons.eksa.clusters import capi_machine, capi_node, load, machine_crd, write_cluster
from tests.support.commands import nodeplan
from tests.support.control_plane import ApiFailure
from tests.support.objects import node_object
from tests.support.waiting import wait_until

ROLE = "node-role.kubernetes.io/control-plane"
GPU_TAINT = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}


def test_a_label_removed_by_hand_is_drift_and_is_restored_on_its_own_group_only(cluster, tmp_path):
    groups = [
        {"name": "md-1", "labels": {"tier": "general"}},
        {"name": "md-1-gpu", "labels": {"accelerator": "l4"}, "taints": [GPU_TAINT]},
    ]
    arguments = (write_cluster(tmp_path, {"workers": groups}), "--kubeconfig", cluster.kubeconfig)
    cluster.add_nodes(
        capi_node("cp", "lab", {ROLE: ""}, [f"{ROLE}:NoSchedule"]),
        capi_node(
            "general", "lab-md-1-7kq2x", {"tier": "general", "by-hand": "x"}, ["node.cilium.io/x:NoSchedule"]
        ),
        capi_node("gpu", "lab-md-1-gpu-9zt4c", {"accelerator": "l4"}, [GPU_TAINT]),
    )
    assert nodeplan("plan", *arguments).code == 0
    before = cluster.nodes()

    cluster.patch_node("general", {"metadata": {"labels": {"tier": None}}})
    planned = nodeplan("plan", *arguments)
    assert planned.code == 1
    assert [line for line in planned.out.splitlines() if line.startswith("[")] == [
        "[+] general: tier=general"
    ]
    assert planned.out.startswith("group control-plane: 1 node, 3 expected\ngroup md-1: 1 node, 1 expected\n")
    assert "lost when its machine is replaced" in planned.err

    assert nodeplan("apply", *arguments, "--yes").code == 0
    after = cluster.nodes()
    assert after["general"]["metadata"]["labels"] == before["general"]["metadata"]["labels"]
    assert after["general"]["spec"] == before["general"]["spec"]
    assert [write["objectRef"]["name"] for write in cluster.writes()] == ["general"]
    assert after["gpu"] == before["gpu"]
    assert nodeplan("plan", *arguments).code == 0


def test_an_ambiguous_node_is_left_alone_and_a_machine_places_a_node_without_annotations(
    new_control_plane, tmp_path
):
    edits = {
        "workers": [{"name": name, "labels": {"group": name}} for name in ("web", "web-east")],
        "dc.failureDomains": [{"name": "east", "workerMachineGroups": ["web"]}],
    }
    path = write_cluster(tmp_path, edits)
    with new_control_plane() as cluster:
        cluster.add_nodes(capi_node("either", "lab-web-east-b5n8w"), node_object("bare"))
        ran = nodeplan("apply", path, "--yes", "--kubeconfig", cluster.kubeconfig)
        assert (ran.code, cluster.writes()) == (2, [])
        assert "either: ambiguous" in ran.err

        def add_machine():
            with suppress(ApiFailure):
                machines = "/apis/cluster.x-k8s.io/v1beta1/namespaces/eksa-system/machines"
                return cluster.request("POST", machines, capi_machine("bare", None, "v1beta1"))

        cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": "eksa-system"}})
        cluster.request(
            "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", machine_crd("v1beta1")
        )
        wait_until(add_machine, "the Machine kind")
        cluster.delete_node("either")
        assert nodeplan("apply", path, "--yes", "--kubeconfig", cluster.kubeconfig).code == 0
        assert cluster.node("bare")["spec"]["taints"] == [{"key": ROLE, "effect": "NoSchedule"}]


def test_sizes_are_spelled_as_the_api_server_spells_them(cluster):
    sizes = [
        "8192Mi",
        "1.5Gi",
        "1024Gi",
        "0.5Ki",
        "1000Ki",
        "8000M",
        "1.5G",
        "4294967296",
        "12e7",
        "1000",
        "0Gi",
    ]
    node = node_object("sized")
    node["status"] = {"capacity": {f"example.com/size-{index}": size for index, size in enumerate(sizes)}}
    (stored,) = cluster.add_nodes(node)
    spelled = [stored["status"]["capacity"][name] for name in node["status"]["capacity"]]
    assert list(map(canonical_size, sizes)) == spelled


def test_the_api_server_accepts_the_embedded_manifests(cluster, tmp_path):
    objects = load(tmp_path).objects()
    embedded = [
        objects[2]["spec"]["kubeadmConfigSpec"]["files"][0]["content"],
        objects[-3]["data"]["nutanix-ccm.yaml"],
        objects[-1]["stringData"]["nutanix-ccm-secret.yaml"],
    ]
    accepted = []
    for content in yaml.safe_load_all("---\n".join(embedded)):
        root = "/api/v1" if content["apiVersion"] == "v1" else f"/apis/{content['apiVersion']}"
        scope = "/namespaces/kube-system" if "namespace" in content["metadata"] else ""
        path = f"{root}{scope}/{content['kind'].lower()}s?dryRun=All&fieldValidation=Strict"
        accepted.append(cluster.request("POST", path, content)["kind"])
    assert accepted == [
        *("Pod", "ServiceAccount", "ConfigMap", "ClusterRole", "ClusterRoleBinding", "Deployment", "Secret")
    ]
