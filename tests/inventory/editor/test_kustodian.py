import pytest

from nodeplan.errors import NodeplanError
from nodeplan.inventory.editor.editor import edit_nodes, edit_profile
from nodeplan.inventory.editor.edits import SetValue
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field
from tests.inventory.editor.typed import typed


def document(kind, name, rest=""):
    return f"apiVersion: kustodian.io/v1\nkind: {kind}\nmetadata:\n  name: {name}\n{rest}"


ELSEWHERE = document("Node", "a", "  cluster: other\nspec:\n  role: worker\n")
NODES = f"---\n{ELSEWHERE}---\n# ours\n" + document("Node", "a", "spec:\n  role: worker\n")
PROFILE = document("NodeProfile", "web")
NEW = document("Node", "b", "  cluster: c\nspec:\n  profile: web\n")


@pytest.fixture
def project(opened):
    def write(files, spec=""):
        files = {f"clusters/c/{name}": text for name, text in files.items()}
        files |= {"kustodian.yaml": "", "profiles/web.yaml": PROFILE}
        return opened(document("Cluster", "c", spec), files, main="clusters/c/cluster.yaml")

    return write


def test_a_node_is_edited_in_its_document_with_taints_as_kustodian_reads_them(project):
    inventory = project({"nodes/all.yml": NODES})
    [file] = edit_nodes(inventory, {"a": typed(inventory, "taint gpu=true:NoSchedule")}).files
    taint = '  taints:\n    - key: gpu\n      value: "true"\n      effect: NoSchedule\n'
    assert file.read_text() == NODES + taint


def test_a_profile_without_a_spec_gets_one(project):
    inventory = project({})
    [file] = edit_profile(inventory, "web", typed(inventory, "tier=web")).files
    assert file.read_text() == PROFILE + "spec:\n  labels:\n    tier: web\n"


@pytest.mark.parametrize(
    ("files", "spec", "home", "text"),
    [
        ({}, "", "nodes/b.yaml", NEW),
        ({"nodes/b.yaml": NODES}, "", "nodes/b.yaml", f"{NODES}---\n{NEW}"),
        ({"all.yaml": NODES}, "spec: {nodes: [all.yaml]}", "all.yaml", f"{NODES}---\n{NEW}"),
        ({"all.yaml": "# none\n"}, "spec: {nodes: [all.yaml]}", "all.yaml", f"# none\n{NEW}"),
        ({"all.yaml": "", "hosts/a.yaml": NODES}, "spec: {nodes: [all.yaml, hosts/]}", "hosts/b.yaml", NEW),
    ],
)
def test_a_new_node_goes_where_the_cluster_reads_nodes(project, files, spec, home, text):
    inventory = project(files, spec)
    assert edit_nodes(inventory, {"b": typed(inventory, "profile web")}).files == (
        inventory.file.parent / home,
    )
    assert (inventory.file.parent / home).read_text() == text
    assert load_inventory(inventory.file).nodes["b"].profile == "web"


def test_a_new_node_needs_a_place_to_be_listed(project):
    inventory = project({}, "spec: {nodes: []}")
    with pytest.raises(NodeplanError, match="names no file or folder"):
        edit_nodes(inventory, {"b": typed(inventory, "profile web")})


def test_a_new_file_is_held_to_the_same_rules(project):
    inventory = project({})
    with pytest.raises(NodeplanError, match="these annotations hold"):
        edit_nodes(inventory, {"b": [SetValue(Field.ANNOTATION, key, "x" * 200_000) for key in "pq"]})
    assert not (inventory.file.parent / "nodes").exists()


def test_a_file_that_appeared_meanwhile_is_not_overwritten(project):
    inventory = project({"nodes/a.yaml": NODES})
    (file := inventory.file.parent / "nodes/b.yaml").write_text("# mine\n")
    with pytest.raises(NodeplanError, match="has appeared on disk"):
        edit_nodes(inventory, {"b": typed(inventory, "profile web")})
    assert file.read_text() == "# mine\n"
