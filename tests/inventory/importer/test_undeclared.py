from nodeplan.inventory.importer.undeclared import undeclared
from nodeplan.inventory.load import load_inventory
from nodeplan.kube.node import Field
from tests.inventory.importer.fleets import written_by
from tests.support.objects import node_object

INVENTORY = """
cluster: lab
label_prefix: acme.io
strict_ignore: [known]
profiles:
  web:
    labels: {/declared: wanted}
    absent: {labels: [/banned], taints: [banned]}
pools:
  - {name: web, selector: pool=web, profile: web}
"""


def test_only_what_import_would_take_and_the_plan_does_not_deal_with_is_undeclared(tmp_path):
    (tmp_path / "cluster.yaml").write_text(INVENTORY)
    labels = ["declared", "banned", "owned", "known", "acme.io/pruned", "kubernetes.io/os", "agents", "extra"]
    taints = ["banned:NoSchedule", "known:NoExecute", "x.io/not-ready:NoSchedule", "debug=1:NoSchedule"]
    notes = {
        "acme.io/nodeplan-owned": '{"version":1,"labels":["owned"]}',
        "nodeplan-cordoned": "1",
        "note": "hi",
    }
    odd = written_by(
        node_object("a", dict.fromkeys(labels, "x") | {"pool": "web"}, taints, notes), "agent", ["agents"]
    )
    nodes = [odd, node_object("b", {"pool": "web"}), node_object("uncovered", {"extra": "x"})]
    assert undeclared(load_inventory(tmp_path), nodes) == [
        ("a", Field.ANNOTATION, "note", "hi"),
        ("a", Field.LABEL, "extra", "x"),
        ("a", Field.TAINT, "debug:NoSchedule", "1"),
    ]


def test_a_taint_on_one_node_of_a_providers_pool_counts_if_a_person_added_it_since_the_import(imported):
    def pool(manager, *taints):
        odd = written_by(node_object("a", {"karpenter.sh/nodepool": "web"}, taints), manager, taints=True)
        return [odd, node_object("b", {"karpenter.sh/nodepool": "web"})]

    inventory = imported(pool("kubectl-taint", "before:NoSchedule"))
    taints = ["before:NoSchedule", "since:NoSchedule"]
    assert undeclared(inventory, pool("kubectl-taint", *taints)) == [("a", Field.TAINT, taints[1], "")]
    assert undeclared(inventory, pool("some-controller", *taints)) == []
