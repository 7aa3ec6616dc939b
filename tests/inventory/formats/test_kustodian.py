import pytest

from nodeplan.errors import InputError
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field
from tests.inventory.formats.resolved import values_of


def document(kind, metadata, spec):
    return f"apiVersion: kustodian.io/v1\nkind: {kind}\nmetadata: {metadata}\nspec: {spec}\n"


def node(name, spec="{}", cluster="prod"):
    return document("Node", f"{{name: {name}, cluster: {cluster}}}", spec)


@pytest.fixture
def project(write):
    def write_project(spec="{}"):
        write("kustodian.yaml", "apiVersion: kustodian.io/v1\nkind: Project\n")
        write("clusters/prod/cluster.yaml", document("Cluster", "{name: prod}", spec))

    return write_project


@pytest.mark.parametrize("profiles", ["profiles/gpu.yaml", "node-profiles/gpu.yml"])
@pytest.mark.parametrize("opened", [("clusters/prod",), (".", "prod"), ("kustodian.yaml", "prod")])
def test_a_project_opens_unchanged(project, write, profiles, opened):
    project("{domain: example.com, git: {owner: ops}, node_defaults: {label_prefix: a.com, ssh: {user: x}}}")
    write("clusters/dev/cluster.yaml", document("Cluster", "{name: dev}", "{}"))
    gpu = "{name: GPU worker, labels: {card: a100, spot: true}, taints: [{key: gpu, effect: NoSchedule}]}"
    write(profiles, document("NodeProfile", "{name: gpu}", gpu))
    first = node("a", "{role: controller+worker, profile: gpu, ssh: {disable_multiplexing: true}}")
    write("clusters/prod/nodes/both.yml", f"{first}---\n{node('b', '{labels: {rack: 07}}')}")

    inventory = load_inventory(*opened)
    assert (inventory.cluster, inventory.warnings, inventory.problems) == ("prod", (), ())
    assert inventory.profiles["gpu"].display_name == "GPU worker"
    assert inventory.primary_controller.name == "a"
    assert values_of(inventory, "a") == {"a.com/card": "a100", "a.com/spot": "true"}
    assert values_of(inventory, "a", Field.TAINT) == {"gpu:NoSchedule": ""}
    assert inventory.resolve("a").ssh["disable_multiplexing"].value == "true"
    rack = inventory.resolve("b").values[Field.LABEL]["a.com/rack"]
    assert (rack.value, str(rack.source.location)) == ("07", "clusters/prod/nodes/both.yml:9")


def test_spec_nodes_names_files_and_folders_in_place_of_the_default(project, write):
    project("{nodes: [one.yaml, racks/]}")
    for name, path in {"a": "one.yaml", "b": "racks/deep/b.yaml", "c": "nodes/c.yaml"}.items():
        write(f"clusters/prod/{path}", node(name, "{labels: {x: y}}"))
    inventory = load_inventory(".")
    assert list(inventory.nodes) == ["a", "b"]
    assert values_of(inventory, "a") == {"kustodian.io/x": "y"}


def test_other_kinds_and_other_clusters_nodes_are_skipped_with_a_warning(project, write):
    project()
    write("clusters/prod/nodes/a.yaml", node("a", cluster="dev"))
    write("clusters/prod/nodes/b.yaml", "kind: ConfigMap\n")
    inventory = load_inventory(".")
    assert inventory.nodes == {}
    assert [warning.message for warning in inventory.warnings] == [
        "skipped: this node belongs to 'dev', not to 'prod'.",
        "skipped: not 'kind: Node'.",
    ]


@pytest.mark.parametrize(
    ("spec", "node_file", "cause"),
    [
        ("{label_prefix: a.com}", node("a"), "Did you mean spec.node_defaults.label_prefix?"),
        ("{node_defaults: {label_prefx: a.com}}", node("a"), "Did you mean spec.node_defaults.label_prefix?"),
        ("{nodes: [gone/]}", node("a"), "spec.nodes: 'gone/' is not there"),
        ("{}\ncontext: prod", node("a"), "cannot be tied to a context"),
        (
            "{}",
            node("a", "{}\nlabels: {x: y}"),
            "a.yaml:5: labels would not be read. Did you mean spec.labels?",
        ),
        ("{}", node("a", "{lables: {}}"), "a.yaml:4: unknown field 'lables'."),
        ("{}", f"{node('a')}---\n{node('a')}", "a.yaml:8: the node 'a' is already declared"),
    ],
)
def test_our_fields_misplaced_or_misspelled_are_not_taken_for_kustodians_own(
    project, write, spec, node_file, cause
):
    project(spec)
    write("clusters/prod/nodes/a.yaml", node_file)
    with pytest.raises(InputError) as refused:
        load_inventory(".")
    [problem] = refused.value.problems
    assert cause in str(problem)
