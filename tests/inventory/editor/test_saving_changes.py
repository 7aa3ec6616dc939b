"""Changes made on nodes, written into the files so that a plan keeps them; and taking an edit back."""

import os
import random

import pytest

from nodeplan.errors import NodeplanError
from nodeplan.inventory.diff.change import Change
from nodeplan.inventory.diff.differ import Differ
from nodeplan.inventory.editor.editor import edit_nodes, edit_profile, save_changes, undo_edit
from nodeplan.inventory.editor.edits import AssignProfile, MakeAbsent, RemoveValue, SetValue, parse_edits
from nodeplan.inventory.load import load_inventory
from nodeplan.inventory.project import clusters_sharing
from nodeplan.kube.node import Field
from tests.inventory.editor.test_properties import KEYS, Writer, some_values
from tests.inventory.editor.typed import typed
from tests.support.objects import live_node

MAIN = """\
cluster: c
label_prefix: x.io
profiles:
  base: {labels: {tier: web}, taints: [gpu=a:NoSchedule]}
  child: {extends: base}
pools:
  - {name: web, names: web-*, profile: child}
nodes:
  - name: a
    profile: child
"""
KUSTODIAN = {
    "kustodian.yaml": "kind: Project\n",
    "profiles/p.yaml": "kind: NodeProfile\nmetadata: {name: p}\nspec: {labels: {tier: web}}\n",
    "nodes/a.yaml": "kind: Node\nmetadata: {name: a}\nspec: {profile: p}\n",
}
KUSTODIAN_CLUSTER = "apiVersion: kustodian.io/v1\nkind: Cluster\nmetadata: {name: c}\n"


def change(node, key, value, field=Field.LABEL):
    return Change.between(node, field, key, "old", value, "")


def test_a_node_of_a_pool_gets_an_entry_and_a_bare_key_stays_bare(opened):
    inventory = opened(MAIN)
    changes = [change("web-1", "disktype", "ssd"), change("web-1", "x.io/tier", None)]
    save_changes(inventory, changes, {"web-1": live_node("web-1")})
    entry = load_inventory(inventory.file).nodes["web-1"]
    assert [[*entry.values[Field.LABEL]], [*entry.absent[Field.LABEL]]] == [["disktype"], ["x.io/tier"]]


def test_a_dry_run_names_the_file_and_writes_nothing(opened):
    inventory = opened(MAIN)
    result = save_changes(inventory, [change("a", "k", "v")], {"a": live_node("a")}, dry_run=True)
    assert (result.files, inventory.file.read_text()) == ((inventory.file,), MAIN)


def test_it_says_what_else_a_first_entry_brings(opened):
    live = {"other": live_node("other", {"x.io/stray": "1"})}
    result = save_changes(opened(MAIN), [change("other", "k", "v")], live)
    assert "the next plan has 1 more change: [-] other: x.io/stray." in result.note


def test_opting_out_and_in_again_gives_the_same_bytes(opened):
    inventory = opened(MAIN)
    edit_nodes(inventory, {"a": typed(inventory, "tier-", "taint gpu:NoSchedule-")})
    added = inventory.file.read_text().removeprefix(MAIN)
    assert added.split() == ["absent:", "labels:", "-", "tier", "taints:", "-", "gpu:NoSchedule"]
    edit_nodes(load_inventory(inventory.file), {"a": typed(inventory, "tier=web", "taint gpu=a:NoSchedule")})
    assert inventory.file.read_text() == MAIN


def test_a_profile_opts_out_of_an_inherited_key_and_its_parent_is_left_alone(opened):
    inventory = opened(MAIN)
    edit_profile(inventory, "child", [RemoveValue(Field.LABEL, "x.io/tier"), MakeAbsent(Field.TAINT, "gpu")])
    child = "{extends: base, absent: {labels: [tier], taints: [gpu]}}"
    assert inventory.file.read_text() == MAIN.replace("{extends: base}", child)


def test_kustodians_files_cannot_say_absent(opened):
    inventory = opened(KUSTODIAN_CLUSTER, KUSTODIAN)
    with pytest.raises(NodeplanError, match=r"cannot say that a must not have the label kustodian\.io/tier"):
        save_changes(inventory, [change("a", "kustodian.io/tier", None)], {"a": live_node("a")})


@pytest.mark.parametrize("text", [MAIN, "cluster: c\n", "cluster: c\nprofiles:\nnodes: []\n", "{cluster: c}"])
def test_a_profile_is_created_with_its_first_node_and_both_are_taken_back(opened, text):
    inventory = opened(text)
    result = edit_nodes(inventory, {"new": [AssignProfile("on: call", create=True)]})
    edited = load_inventory(inventory.file)
    assert (edited.resolve("new").profiles, edited.problems, edited.warnings) == (("on: call",), (), ())
    undo_edit(result)
    assert inventory.file.read_text() == text


def test_undo_removes_a_file_that_the_edit_made(opened):
    inventory = opened(KUSTODIAN_CLUSTER, KUSTODIAN)
    result = edit_nodes(inventory, {"b": typed(inventory, "rack=r1")})
    assert list(load_inventory(inventory.file).nodes) == ["a", "b"]
    undo_edit(result)
    assert not result.files[0].exists()


def test_undo_keeps_what_was_saved_since(opened):
    inventory = opened(MAIN)
    result = edit_nodes(inventory, {"a": typed(inventory, "rack=r1")})
    inventory.file.write_text(MAIN + "# mine\n")
    with pytest.raises(NodeplanError, match="has changed on disk"):
        undo_edit(result)
    assert inventory.file.read_text() == MAIN + "# mine\n"


def test_a_hard_link_survives(opened, tmp_path):
    inventory = opened(MAIN)
    (tmp_path / "twin").hardlink_to(inventory.file)
    edit_nodes(inventory, {"a": [AssignProfile("")]})
    assert (
        (tmp_path / "twin").read_text()
        == inventory.file.read_text()
        == MAIN.replace("    profile: child\n", "")
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_and_group_survive(opened):
    inventory = opened(MAIN)
    os.chown(inventory.file, 1234, 4321)
    edit_nodes(inventory, {"a": [AssignProfile("")]})
    assert (inventory.file.stat().st_uid, inventory.file.stat().st_gid) == (1234, 4321)


def test_the_other_clusters_that_read_a_file_are_named_even_if_faulty(opened):
    others = {
        "shared/p.yaml": "profiles: {p: {}}\n",
        "clusters/dev/cluster.yaml": "cluster: dev\ninclude: [../../shared]\ntypo: 1\n",
        "clusters/lab/cluster.yaml": "cluster: lab\n",
    }
    inventory = opened("cluster: a\ninclude: [../../shared/*.yaml]\n", others, main="clusters/a/cluster.yaml")
    assert clusters_sharing(inventory, inventory.profiles["p"].location.file) == ["dev"]
    assert clusters_sharing(inventory, inventory.file) == []


def test_several_edits_in_one_line(opened):
    assert parse_edits(Field.LABEL, "a = 1 b= c=3 d= e-", opened(MAIN)) == [
        *(
            SetValue(Field.LABEL, f"x.io/{key}", value)
            for key, value in zip("abcd", ["1", "", "3", ""], strict=True)
        ),
        RemoveValue(Field.LABEL, "x.io/e"),
    ]


@pytest.mark.parametrize("seed", range(60))
def test_whatever_the_layers_a_plan_keeps_what_was_saved(opened, seed):
    chance = random.Random(seed)
    writer = Writer(chance)

    def layer(**fields):
        values = some_values(chance)
        keys = [(field, key) for field in Field for key in KEYS[field]] + [(Field.TAINT, "gpu")]
        absent = {}
        for field, key in chance.sample(keys, 3):
            if (field, key) not in values:
                absent.setdefault(field.plural, []).append("/bare" if key == "bare" else key)
        return writer.entry(values, absent=absent, **fields) or {"labels": {"rack": "r"}}

    content = {"cluster": "c", "label_prefix": "x.io", "defaults": layer()}
    content["profiles"] = {"base": layer(), "own": layer(extends="base"), "pooled": layer()}
    content["pools"] = [{"name": "all", "names": "*", "profile": "pooled"}]
    content["nodes"] = [layer(name="a", profile="own"), layer(name="b")]
    inventory = opened(writer.block(content) + "prune: prefix\n")
    live = {name: Differ(inventory).diff_node(live_node(name)).after() for name in "abc"}
    changes = [
        change(name, key, value, field)
        for name in live
        for (field, key), value in some_values(chance, or_none=True).items()
    ]
    save_changes(inventory, changes, live)
    for each in changes:
        live[each.node] = live[each.node].with_values(each.field, {each.key: each.value})
    differ = Differ(load_inventory(inventory.file))
    assert [differ.diff_node(node).state for node in live.values()] == ["in sync"] * 3
