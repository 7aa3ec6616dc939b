import pytest

from nodeplan.errors import InputError, NodeplanError
from nodeplan.inventory.diff.ownership import format_record, parse_record
from nodeplan.kube.managers import managers_of
from nodeplan.kube.node import Field
from nodeplan.kube.scope import Scope
from nodeplan.kube.selectors import Selector
from nodeplan.plan.build.node_steps import Planner
from tests.inventory.diff.inventories import RECORD, inventory, lines, record
from tests.support.objects import live_node

# Never edit: it stands for the records that are on people's nodes.
RECORD_OF_VERSION_1 = (
    '{"version":1,"labels":["disktype","example.com/tier"],"taints":["dedicated:NoSchedule"],'
    '"annotations":["example.com/owner"]}'
)


def plan_for(wanted, *nodes, **options):
    return Planner(wanted, **options).plan({node.name: node for node in nodes})


def test_changes_read_as_documented(tmp_path):
    entry = {
        "labels": {"accelerator": "a100", "tier": "batch"},
        "taints": ["nvidia.com/gpu=present:NoSchedule"],
    }
    node = live_node("gpu-01", {"example.com/tier": "web", "example.com/retired": "yes"})
    plan = plan_for(inventory(tmp_path, {"gpu-01": entry}), node)
    assert lines(plan) == [
        "[+] gpu-01: example.com/accelerator=a100",
        "[~] gpu-01: example.com/tier=batch (was web)",
        "[-] gpu-01: example.com/retired",
        "[+] gpu-01: taint nvidia.com/gpu=present:NoSchedule",
    ]
    assert plan.summary == "4 changes on 1 node: 2 to add, 1 to update, 1 to remove"


@pytest.mark.parametrize(
    ("fields", "removed"),
    [
        ({}, ["example.com/old"]),
        ({"prune": "owned"}, []),
        ({"label_prefix": ""}, []),
        ({"label_prefix": "node-role.kubernetes.io"}, []),
        ({"label_prefix": "team.k8s.io"}, []),
    ],
)
def test_only_labels_under_our_own_prefix_are_pruned(tmp_path, fields, removed):
    keys = ["example.com/old", "a.example.com/x", "example.com.au/x", "bare"]
    keys += ["node-role.kubernetes.io/worker", "team.k8s.io/x"]
    node = live_node("a", dict.fromkeys(keys, ""), ["example.com/t:NoSchedule"], {"example.com/note": "x"})
    assert [it.key for it in plan_for(inventory(tmp_path, {"a": {}}, **fields), node).changes] == removed


def test_a_record_of_version_1_is_still_read_and_written(tmp_path):
    labels = {"disktype": "ssd", "example.com/tier": "web", "theirs": "x"}
    taints = ["dedicated=ml:NoSchedule", "dedicated=ml:NoExecute"]
    node = live_node("a", labels, taints, {RECORD: RECORD_OF_VERSION_1, "example.com/owner": "ml"})
    assert lines(plan_for(inventory(tmp_path, {"a": {}}, prune="owned"), node)) == [
        "[-] a: disktype",
        "[-] a: example.com/tier",
        "[-] a: taint dedicated:NoSchedule",
        "[-] a: annotation example.com/owner",
    ]
    assert format_record(parse_record(RECORD_OF_VERSION_1)) == RECORD_OF_VERSION_1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version":3,"labels":{}}', "needs a newer nodeplan"),
        ('{"version":2,"inventories":{"a":{"labels":["x"]},"b":{"labels":["x"]}}}', "two inventories"),
        ("", "cannot be read"),
        ('{"labels":["a"]}', "cannot be read"),
        ('{"version":1,"labels":"a"}', "cannot be read"),
        ('{"version":1,"x":' + "[" * 100_000, "cannot be read"),
    ],
    ids=["newer", "twice", "empty", "no version", "wrong type", "deep"],
)
def test_a_record_that_is_not_understood_bars_its_node_only(tmp_path, text, cause):
    wanted = inventory(tmp_path, {name: {"labels": {"x": "1"}} for name in "ab"})
    plan = plan_for(wanted, live_node("a", annotations={RECORD: text}), live_node("b"))
    assert lines(plan) == ["[+] b: example.com/x=1"]
    assert plan.invalid == ("a",)
    assert cause in plan.problems[0]


def test_one_patch_carries_the_changes_the_record_and_the_version(tmp_path):
    node = live_node("a", {"old": "1"}, ["theirs:NoSchedule"], record(labels=["old", "long-gone"]))
    (pending,) = plan_for(inventory(tmp_path, {"a": {"labels": {"/new": ""}}}), node).nodes
    assert pending.merge_patch() == {
        "metadata": {
            "uid": "uid-a",
            "resourceVersion": "1",
            "labels": {"new": "", "old": None},
            "annotations": record(labels=["new"]),
        }
    }


def test_an_unknown_profile_never_looks_like_a_removal(tmp_path):
    node = live_node("a", {"example.com/x": "1"}, annotations=record(labels=["example.com/x"]))
    plan = plan_for(inventory(tmp_path, {"a": {"profile": "gone"}}), node, prune_orphans=True)
    assert (plan.nodes, plan.invalid) == ((), ("a",))


def test_an_orphan_whose_keys_are_gone_loses_only_its_record(tmp_path):
    node = live_node("a", {"example.com/theirs": "1"}, annotations=record(labels=["x"]))
    plan = plan_for(inventory(tmp_path, {}), node, prune_orphans=True)
    assert "1 leftover record to clear" in plan.summary
    assert plan.nodes[0].merge_patch()["metadata"] == {
        "uid": "uid-a",
        "resourceVersion": "1",
        "annotations": {RECORD: None},
    }


def pools(**selectors):
    profiles = {name: {"labels": {"kind": name}} for name in selectors}
    entries = [{"name": name, "selector": text, "profile": name} for name, text in selectors.items()]
    return {"profiles": profiles, "pools": entries}


def test_pools_that_disagree_bar_the_nodes_in_both(tmp_path):
    wanted = inventory(tmp_path, **pools(spot="spot", gpu="gpu"))
    plan = plan_for(wanted, live_node("both", {"spot": "", "gpu": ""}), live_node("one", {"gpu": ""}))
    assert lines(plan) == ["[+] one: example.com/kind=gpu"]
    assert plan.problems[0].startswith("both: ") and "narrow a selector" in plan.problems[0]


@pytest.mark.parametrize(
    ("selector", "cause"), [("example.com/kind", "sets"), ("example.com/x", "would prune")]
)
def test_a_pool_may_not_select_on_what_an_apply_changes(tmp_path, selector, cause):
    with pytest.raises(InputError, match=f"which this inventory {cause}"):
        inventory(tmp_path, **pools(spot=selector))


def test_a_pool_may_not_select_on_what_an_earlier_inventory_set(tmp_path):
    node = live_node("a", {"spot": ""}, annotations=record(labels=["spot"]))
    plan = plan_for(inventory(tmp_path, **pools(spot="spot")), node)
    assert not plan.nodes and "would now remove" in plan.problems[0]


@pytest.mark.parametrize(
    ("annotation", "text", "warning"),
    [
        ("cluster.x-k8s.io/labels-from-machine", "x,disk", "Cluster API also claims the label disk"),
        ("talos.dev/owned-labels", '["x","disk"]', "Talos also claims the label disk"),
        ("talos.dev/owned-taints", '["gpu"]', "Talos also claims the taint gpu:NoSchedule"),
        ("nfd.node.kubernetes.io/taints", "gpu=1:NoSchedule", "Discovery also claims the taint gpu"),
        ("nfd.node.kubernetes.io/feature-labels", "avx", "claims the label feature.node.kubernetes.io/avx"),
        ("b.example/nodeplan-owned", '{"version":1,"taints":["gpu:NoSchedule"]}', "another inventory (b.ex"),
        ("nodeplan-owned", '{"version":1,"labels":["disk"]}', "another inventory (nodeplan-owned)"),
        ("talos.dev/owned-labels", '["x"]', None),
        ("nfd.node.kubernetes.io/feature-labels", "disk", None),
        ("b.example/nodeplan-owned", '{"version":1,"taints":["gpu:NoExecute"]}', None),
        ("b.example/nodeplan-owned", "broken", None),
        (RECORD, '{"version":1,"labels":["disk"]}', None),
    ],
)
def test_a_key_in_another_record_is_a_warning(tmp_path, annotation, text, warning):
    entry = {"labels": {"/disk": "ssd", "feature.node.kubernetes.io/avx": "1"}, "taints": ["gpu:NoSchedule"]}
    plan = plan_for(inventory(tmp_path, {"a": entry}), live_node("a", annotations={annotation: text}))
    assert [warning in found for found in plan.warnings] == ([True] if warning else [])
    assert len(plan.changes) == 3


def test_a_scope_takes_names_and_selectors_together():
    nodes = {"a.lan": live_node("a.lan", {"gpu": "1"}), "b": live_node("b")}
    gpu = Selector.parse("gpu")
    assert Scope().choose(nodes, ["c"]) == ["a.lan", "b", "c"]
    assert Scope(selector=gpu).choose(nodes, ["c"]) == ["a.lan"]
    assert Scope(("b", "c"), gpu).choose(nodes, ["c"]) == ["c"]
    with pytest.raises(NodeplanError, match=r"no node 'a'. Did you mean a\.lan\?"):
        Scope(("a",)).choose(nodes)


def test_managers_come_from_managed_fields():
    entries = [
        {"manager": "kubelet", "fieldsV1": {"f:metadata": {"f:labels": {"f:os": {}}}}},
        {"manager": "kubectl-taint", "fieldsV1": {"f:spec": {"f:taints": {}}}},
    ]
    node = {"metadata": {"managedFields": entries}}
    assert managers_of(node, Field.LABEL, "os") == ["kubelet"]
    assert managers_of(node, Field.ANNOTATION, "os") == []
    assert managers_of(node, Field.TAINT, "any:NoSchedule") == ["kubectl-taint"]
