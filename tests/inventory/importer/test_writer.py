import json
import os

import pytest
import yaml

from nodeplan.cluster.backend.protocol import Target
from nodeplan.errors import NodeplanError
from nodeplan.inventory.importer import writer
from nodeplan.inventory.importer.writer import import_inventory
from nodeplan.inventory.load import load_inventory
from tests.support.commands import SAMPLES, nodeplan
from tests.support.objects import live_node, node_object

TARGET = Target("prod", "https://127.0.0.1:1", live=True)


def test_the_file_reads_as_if_written_by_hand(imported):
    nodes = [
        live_node("cp", {"node-role.kubernetes.io/control-plane": ""}),
        live_node("ip-1", {"karpenter.sh/nodepool": "spot"}, ["spot:NoSchedule"]),
        *(live_node(f"web-{n}", {"x.io/tier": "web", "x.io/rack": f"r{n}", "ssd": "true"}) for n in (2, 10)),
    ]
    lines = imported(nodes, label_prefix="x.io").file.read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == [
        "cluster: prod",
        "context: prod",
        "",
        "label_prefix: x.io",
        "prune: owned",
        "",
        "profiles:",
        "  spot:",
        "    taints:",
        "      - spot:NoSchedule",
        "  web:",
        "    labels:",
        "      /ssd: 'true'",
        "      tier: web",
        "",
        "pools:",
        "  - {name: spot, selector: karpenter.sh/nodepool=spot, profile: spot}",
        "",
        "nodes:",
        "  - {name: cp, role: controller}",
        "",
        "  - {name: web-2, profile: web, labels: {rack: r2}}",
        "  - {name: web-10, profile: web, labels: {rack: r10}}",
    ]


def test_other_yaml_readers_see_text_too(imported):
    labels = {"1.10": "1.10", "no": "no", "empty": "", "day": "2024-01-02", "null": "True"}
    file = imported([live_node("0123", labels)]).file
    assert yaml.safe_load(file.read_text())["nodes"] == [{"name": "0123", "labels": labels}]


@pytest.mark.parametrize(
    ("context", "cluster"),
    [
        ("arn:aws:eks:eu-west-1:123456789012:cluster/shop", "shop"),
        ("gke_project_europe-west1_shop", "shop"),
        ("kubernetes-admin@shop", "shop"),
        ("me@acme.io@shop.eu-west-1.eksctl.io", "shop"),
        ("kind-kind", "kind-kind"),
        ("a: b\n#\x1b", "a: b\n#\x1b"),
    ],
)
def test_the_context_is_kept_and_names_the_cluster(imported, context, cluster):
    inventory = imported([], context)
    assert (inventory.context, inventory.cluster) == (context, cluster)


@pytest.mark.parametrize("name", ["cluster.yaml", "cluster.yml", "clusters/prod/cluster.yaml"])
def test_an_inventory_is_neither_overwritten_nor_hidden(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(NodeplanError, match=r"overwrites nothing|project's root"):
        import_inventory([], tmp_path, TARGET)
    assert [file.read_text() for file in tmp_path.rglob("*.y*ml")] == ["mine"]


@pytest.mark.parametrize("name", ["cluster.yaml", "cluster.yml"])
def test_nor_is_one_that_appears_meanwhile(tmp_path, monkeypatch, name):
    monkeypatch.setattr(writer, "lay_out", lambda *_: str((tmp_path / name).write_text("mine")))
    with pytest.raises(NodeplanError, match="overwrites nothing"):
        import_inventory([], tmp_path, TARGET)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_link_is_not_written_through(tmp_path):
    (tmp_path / "cluster.yaml").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(NodeplanError, match="overwrites nothing"):
        import_inventory([], tmp_path, TARGET)
    assert not os.path.lexists(tmp_path / "elsewhere")


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("file", "not a folder"),
        ("new.yaml", "not a folder"),
        ("file/a", "cannot be"),
        ("a" * 300, "cannot be"),
    ],
)
def test_a_bad_folder_is_named(tmp_path, folder, cause):
    (tmp_path / "file").touch()
    with pytest.raises(NodeplanError, match=cause):
        import_inventory([], tmp_path / folder, TARGET)


@pytest.mark.parametrize("sample", ["kind", "homelab", "gpu-fleet"])
def test_the_command_imports_a_dump_without_binding_a_context(tmp_path, sample):
    mock = ["--mock", SAMPLES / sample / "state.yaml"]
    ran = nodeplan("import", tmp_path / "shop", *mock, "--read-only", "-o", "json")
    inventory = load_inventory(ran.json["file"])
    assert (inventory.cluster, inventory.context, len(inventory.nodes)) == ("shop", "", ran.json["nodes"])
    assert nodeplan("plan", tmp_path / "shop", *mock).code == 0
    again = nodeplan("import", tmp_path / "shop", *mock)
    assert (again.code, again.out) == (2, "")


def test_the_command_takes_a_name_and_a_prefix(tmp_path):
    mock = ["--mock", SAMPLES / "kind/state.yaml"]
    ran = nodeplan("import", tmp_path, *mock, "--cluster", "lab", "--label-prefix", "x.io")
    assert ran.out.startswith("Imported 4 nodes into ")
    inventory = load_inventory(tmp_path)
    assert (inventory.cluster, inventory.label_prefix) == ("lab", "x.io")


def dump(folder, *objects):
    (folder / "dump.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return ["--mock", folder / "dump.json"]


def test_each_key_left_out_is_named_with_its_reason(tmp_path):
    node = node_object("a", {"kubernetes.io/os": "linux", "team": "web"}, ["x.io/not-ready:NoSchedule"])
    mock = dump(tmp_path, node)
    assert nodeplan("import", tmp_path / "text", *mock).out.splitlines()[3:] == [
        "  its name tells of a passing state:",
        "    taint       x.io/not-ready:NoSchedule",
        "  a key of Kubernetes itself:",
        "    label       kubernetes.io/os",
    ]
    assert nodeplan("import", tmp_path / "json", *mock, "-o", "json").json["left_out"][0] == {
        "field": "taint",
        "key": "x.io/not-ready:NoSchedule",
        "reason": "its name tells of a passing state",
        "rule": "passing_state",
        "nodes": 1,
    }


@pytest.mark.parametrize("uid", ["0b5c1f7e-3a52-4c0e-9d53-6f0d2a9e7c41", "", None])
def test_a_dump_gives_a_cluster_id_only_if_it_holds_one(tmp_path, uid):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": uid}}
    ran = nodeplan("import", tmp_path, *dump(tmp_path, node_object("a"), *[namespace] * (uid is not None)))
    assert load_inventory(tmp_path).cluster_id == (uid or "")
    assert ("cluster_id is left out" in ran.err) == (not uid)


def test_a_folder_whose_name_is_not_utf_8_gets_a_file_that_loads(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    assert nodeplan("import", folder, *dump(tmp_path, node_object("a"))).code == 0
    assert load_inventory(folder).cluster == "caf?"
